//! What a route does with a request.

use lateen_model::{
    Action, Forward, HashKey, Leg, PathMatch, PathRewrite, Redirect, RedirectPort, RequestMatch, Retry, Route, Target,
};
use lateen_proto_envoy::envoy::{
    config::{
        core::v3::{
            DataSource, RuntimeFractionalPercent, SubstitutionFormatString, data_source,
            substitution_format_string::Format,
        },
        route::v3::{
            DirectResponseAction, RedirectAction, RetryPolicy, RouteAction, WeightedCluster,
            redirect_action::{PathRewriteSpecifier, RedirectResponseCode, SchemeRewriteSpecifier},
            retry_policy::{self, RetryBackOff, RetryHostPredicate, RetryPriority},
            route,
            route_action::{
                ClusterNotFoundResponseCode, ClusterSpecifier, HashPolicy, HostRewriteSpecifier, RequestMirrorPolicy,
                hash_policy::{self, PolicySpecifier},
            },
            weighted_cluster::{ClusterWeight, cluster_weight},
        },
    },
    extensions::{
        filters::{
            common::set_filter_state::v3::{FilterStateValue, filter_state_value},
            http::set_filter_state::v3::Config as SetFilterState,
        },
        retry::{
            host::previous_hosts::v3::PreviousHostsPredicate,
            priority::previous_priorities::v3::PreviousPrioritiesConfig,
        },
    },
    r#type::matcher::v3::RegexMatchAndSubstitute,
};
use lateen_xds::ResourceType;
use prost_types::Any;

use super::{http::filter_names, route::additions, tls::alpn};
use crate::wire::{FOREVER, Needs, any, duration, fraction, inline, regex, text, texts};

pub(super) fn action(route: &Route, needs: &mut Needs) -> route::Action {
    match &route.action {
        Action::Forward(settings) => route::Action::Route(forward(settings, &route.matches, needs)),
        Action::Redirect(settings) => route::Action::Redirect(redirect(settings, &route.matches)),
        Action::Respond { status, body } => route::Action::DirectResponse(DirectResponseAction {
            status: (*status).into(),
            body: body.as_deref().filter(|body| !body.is_empty()).and_then(inline),
            body_format: None,
        }),
    }
}

/// A route with one leg names its cluster directly, and takes on that leg's settings.
pub(super) fn only_leg(route: &Route) -> Option<&Leg> {
    match &route.action {
        Action::Forward(forward) if forward.legs.len() == 1 => forward.legs.first(),
        _ => None,
    }
}

/// Overrides the protocols that the request's TLS handshake offers, which is all that Istio's own ALPN filter does.
pub(super) fn announcement(target: &Target) -> Option<(String, Any)> {
    target.announce_http.then(|| {
        let protocols = DataSource {
            specifier: Some(data_source::Specifier::InlineString(alpn::ANY_MESH_HTTP.join(","))),
            ..Default::default()
        };
        let format =
            SubstitutionFormatString { format: Some(Format::TextFormatSource(protocols)), ..Default::default() };
        let state = FilterStateValue {
            key: Some(filter_state_value::Key::ObjectKey("envoy.network.application_protocols".into())),
            value: Some(filter_state_value::Value::FormatString(format)),
            ..Default::default()
        };
        (filter_names::SET_STATE.into(), any(&SetFilterState { on_request_headers: vec![state], ..Default::default() }))
    })
}

#[expect(
    deprecated,
    reason = "only `max_grpc_timeout` makes a caller's deadline cover the retries as a route's timeout does"
)]
fn forward(forward: &Forward, matches: &RequestMatch, needs: &mut Needs) -> RouteAction {
    let (clusters, authority) = match &forward.legs[..] {
        [leg] => {
            let name = needs.add(ResourceType::Cluster, &leg.target.upstream);
            (ClusterSpecifier::Cluster(name), forward.authority.as_ref().or(leg.authority.as_ref()))
        }
        legs => {
            let clusters = legs.iter().map(|leg| weighted(leg, needs)).collect();
            (
                ClusterSpecifier::WeightedClusters(WeightedCluster { clusters, ..Default::default() }),
                forward.authority.as_ref(),
            )
        }
    };
    let mut hash_keys: Vec<_> = forward.legs.iter().filter_map(|leg| leg.target.hash_key.as_ref()).collect();
    hash_keys.dedup();
    let mirrors = forward.mirrors.iter().map(|mirror| RequestMirrorPolicy {
        cluster: needs.add(ResourceType::Cluster, &mirror.target.upstream),
        runtime_fraction: Some(RuntimeFractionalPercent {
            default_value: fraction(mirror.share),
            ..Default::default()
        }),
        trace_sampled: Some(false),
        disable_shadow_host_suffix_append: true,
        ..Default::default()
    });
    let timeout = duration(forward.timeout.unwrap_or(FOREVER));
    let mut action = RouteAction {
        cluster_specifier: Some(clusters),
        host_rewrite_specifier: authority.map(|it| HostRewriteSpecifier::HostRewriteLiteral(it.to_string())),
        append_x_forwarded_host: forward.forwarded_host,
        request_mirror_policies: mirrors.collect(),
        retry_policy: forward.retry.as_ref().map(|it| retry(it, !hash_keys.is_empty())),
        hash_policy: hash_keys.into_iter().map(hash_policy).collect(),
        timeout,
        max_grpc_timeout: timeout,
        ..Default::default()
    };
    if forward.missing_status == 500 {
        action.set_cluster_not_found_response_code(ClusterNotFoundResponseCode::InternalServerError);
    }
    match forward.path.as_ref().map(|path| rewrite(path, matches)) {
        Some(Rewrite::Prefix(prefix)) => action.prefix_rewrite = prefix,
        Some(Rewrite::Regex(regex)) => action.regex_rewrite = Some(regex),
        None => {}
    }
    action
}

fn weighted(leg: &Leg, needs: &mut Needs) -> ClusterWeight {
    let authority =
        leg.authority.as_ref().map(|it| cluster_weight::HostRewriteSpecifier::HostRewriteLiteral(it.to_string()));
    ClusterWeight {
        name: needs.add(ResourceType::Cluster, &leg.target.upstream),
        weight: Some(leg.weight),
        request_headers_to_add: additions(&leg.headers.request),
        request_headers_to_remove: texts(&leg.headers.request.remove),
        response_headers_to_add: additions(&leg.headers.response),
        response_headers_to_remove: texts(&leg.headers.response.remove),
        host_rewrite_specifier: authority,
        typed_per_filter_config: announcement(&leg.target).into_iter().collect(),
        ..Default::default()
    }
}

enum Rewrite {
    Prefix(String),
    Regex(RegexMatchAndSubstitute),
}

fn rewrite(rewrite: &PathRewrite, matches: &RequestMatch) -> Rewrite {
    let by_regex = |pattern: &str, substitution| {
        Rewrite::Regex(RegexMatchAndSubstitute { pattern: Some(regex(pattern)), substitution })
    };
    match rewrite {
        PathRewrite::Matched(prefix) => Rewrite::Prefix(prefix.to_string()),
        PathRewrite::Whole(path) => by_regex("^.*$", path.replace('\\', "\\\\")),
        PathRewrite::Regex { pattern, substitution } => by_regex(pattern, substitution.to_string()),
        PathRewrite::Segments(new) => match (&matches.path, new.trim_end_matches('/')) {
            (PathMatch::Segments(old), "") => by_regex(&format!("^{}/?", regex_syntax::escape(old)), "/".into()),
            (PathMatch::Segments(_), new) => Rewrite::Prefix(new.into()),
            // What was matched is the lone slash that every path starts with.
            (PathMatch::Text(_), new) => Rewrite::Prefix(format!("{new}/")),
        },
    }
}

fn redirect(redirect: &Redirect, matches: &RequestMatch) -> RedirectAction {
    let code = match redirect.status {
        302 => RedirectResponseCode::Found,
        303 => RedirectResponseCode::SeeOther,
        307 => RedirectResponseCode::TemporaryRedirect,
        308 => RedirectResponseCode::PermanentRedirect,
        _ => RedirectResponseCode::MovedPermanently,
    };
    let path = redirect.path.as_ref().map(|path| match (path, rewrite(path, matches)) {
        (PathRewrite::Whole(path), _) => PathRewriteSpecifier::PathRedirect(path.to_string()),
        (_, Rewrite::Prefix(prefix)) => PathRewriteSpecifier::PrefixRewrite(prefix),
        (_, Rewrite::Regex(regex)) => PathRewriteSpecifier::RegexRewrite(regex),
    });
    RedirectAction {
        host_redirect: text(&redirect.authority),
        port_redirect: match redirect.port {
            RedirectPort::Number(port) => port.into(),
            RedirectPort::Implied | RedirectPort::OfRequest => 0,
        },
        response_code: code.into(),
        strip_query: false,
        scheme_rewrite_specifier: redirect
            .scheme
            .as_ref()
            .map(|it| SchemeRewriteSpecifier::SchemeRedirect(it.to_string())),
        path_rewrite_specifier: path,
    }
}

fn retry(retry: &Retry, hashed: bool) -> RetryPolicy {
    let by_status = (!retry.statuses.is_empty()).then_some("retriable-status-codes");
    let other_hosts = retry.other_endpoints.unwrap_or(!hashed).then(|| RetryHostPredicate {
        name: "envoy.retry_host_predicates.previous_hosts".into(),
        config_type: Some(retry_policy::retry_host_predicate::ConfigType::TypedConfig(any(&PreviousHostsPredicate {}))),
    });
    RetryPolicy {
        retry_on: retry
            .conditions
            .iter()
            .map(|condition| condition.as_str())
            .chain(by_status)
            .collect::<Vec<_>>()
            .join(","),
        num_retries: Some(retry.attempts),
        retriable_status_codes: retry.statuses.iter().map(|status| u32::from(*status)).collect(),
        per_try_timeout: retry.per_try_timeout.and_then(duration),
        retry_back_off: retry.backoff.map(|base| RetryBackOff { base_interval: duration(base), max_interval: None }),
        host_selection_retry_max_attempts: if other_hosts.is_some() { 5 } else { 0 },
        retry_host_predicate: other_hosts.into_iter().collect(),
        retry_priority: retry.other_localities.then(|| RetryPriority {
            name: "envoy.retry_priorities.previous_priorities".into(),
            config_type: Some(retry_policy::retry_priority::ConfigType::TypedConfig(any(&PreviousPrioritiesConfig {
                update_frequency: 2,
            }))),
        }),
        ..Default::default()
    }
}

fn hash_policy(key: &HashKey) -> HashPolicy {
    let specifier = match key {
        HashKey::Header(name) => {
            PolicySpecifier::Header(hash_policy::Header { header_name: name.to_string(), regex_rewrite: None })
        }
        HashKey::QueryParameter(name) => {
            PolicySpecifier::QueryParameter(hash_policy::QueryParameter { name: name.to_string() })
        }
        HashKey::SourceAddress => {
            PolicySpecifier::ConnectionProperties(hash_policy::ConnectionProperties { source_ip: true })
        }
        HashKey::Cookie { name, path, ttl, attributes } => PolicySpecifier::Cookie(hash_policy::Cookie {
            name: name.to_string(),
            path: path.to_string(),
            ttl: ttl.and_then(duration),
            attributes: (attributes.iter())
                .map(|(name, value)| hash_policy::CookieAttribute { name: name.to_string(), value: value.to_string() })
                .collect(),
        }),
    };
    HashPolicy { policy_specifier: Some(specifier), terminal: false }
}
