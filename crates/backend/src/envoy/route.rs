//! Virtual hosts, and the parts of a route other than its action.

use lateen_model::{
    Abort, Action, ClaimMatch, Cors, Fault, HeaderEdits, HeaderMatch, Headers, PathMatch, RequestMatch, Route,
    TextMatch, UpstreamId, ValueMatch, VirtualHost,
};
use lateen_proto_envoy::envoy::{
    config::{
        core::v3::{HeaderValue, HeaderValueOption, header_value_option::HeaderAppendAction},
        route::v3::{
            self as wire, Decorator, HeaderMatcher, QueryParameterMatcher, RouteConfiguration, RouteMatch,
            header_matcher::HeaderMatchSpecifier, query_parameter_matcher::QueryParameterMatchSpecifier,
            route_match::PathSpecifier, virtual_host::TlsRequirementType,
        },
    },
    extensions::filters::{
        common::fault::v3::{FaultDelay, fault_delay::FaultDelaySecifier},
        http::{
            cors::v3::CorsPolicy,
            fault::v3::{FaultAbort, HttpFault, fault_abort::ErrorType},
        },
    },
    r#type::matcher::v3::MetadataMatcher,
};

use super::{access::tokens::claim_matcher, action, http::filter_names};
use crate::wire::{Needs, any, duration, fraction, origin_metadata, regex, string_matcher, text, texts};

/// The largest body that validation lets a direct response have.
const MAX_DIRECT_RESPONSE: u32 = 1 << 20;

/// A table without its virtual hosts. A route to a missing cluster fails by itself, instead of the whole table.
pub(crate) fn table(name: &str) -> RouteConfiguration {
    RouteConfiguration {
        name: name.into(),
        validate_clusters: Some(false),
        max_direct_response_body_size_bytes: Some(MAX_DIRECT_RESPONSE),
        ..Default::default()
    }
}

pub(crate) fn virtual_host(host: &VirtualHost, needs: &mut Needs) -> wire::VirtualHost {
    wire::VirtualHost {
        name: host.name.to_string(),
        domains: texts(&host.domains),
        routes: host.routes.iter().map(|it| route(it, needs)).collect(),
        require_tls: if host.redirect_to_https { TlsRequirementType::All } else { TlsRequirementType::None }.into(),
        include_request_attempt_count: host.attempt_count,
        ..Default::default()
    }
}

fn route(route: &Route, needs: &mut Needs) -> wire::Route {
    let mut out = wire::Route {
        name: route.name.to_string(),
        r#match: Some(request_match(&route.matches)),
        metadata: origin_metadata(route.origin.as_ref()),
        decorator: operation(route).map(|operation| Decorator { operation, propagate: None }),
        stat_prefix: text(&route.stat_prefix),
        action: Some(action::action(route, needs)),
        ..Default::default()
    };
    let mut edit = |Headers { request, response }: &Headers| {
        out.request_headers_to_add.extend(additions(request));
        out.request_headers_to_remove.extend(texts(&request.remove));
        out.response_headers_to_add.extend(additions(response));
        out.response_headers_to_remove.extend(texts(&response.remove));
    };
    edit(&route.headers);
    if let Some(leg) = action::only_leg(route) {
        edit(&leg.headers);
        out.typed_per_filter_config.extend(action::announcement(&leg.target));
    }
    out.typed_per_filter_config.extend(route.fault.as_ref().map(|it| (filter_names::FAULT.into(), any(&fault(it)))));
    out.typed_per_filter_config.extend(route.cors.as_ref().map(|it| (filter_names::CORS.into(), any(&cors(it)))));
    out
}

/// The name of the route's spans in traces.
fn operation(route: &Route) -> Option<String> {
    let path = match &route.matches.path {
        PathMatch::Text(TextMatch::Prefix(prefix)) | PathMatch::Segments(prefix) => format!("{prefix}*"),
        PathMatch::Text(TextMatch::Exact(path) | TextMatch::Regex(path)) => path.to_string(),
    };
    match (action::only_leg(route).map(|leg| &leg.target.upstream), &route.origin, &route.action) {
        (Some(UpstreamId::Outbound { host, port, .. }), ..) => Some(format!("{host}:{port}{path}")),
        (_, Some(origin), Action::Forward(_)) => Some(format!("{}{path}", origin.name())),
        _ => None,
    }
}

fn request_match(matches: &RequestMatch) -> RouteMatch {
    let query = matches.query.iter().map(|(name, value)| QueryParameterMatcher {
        name: name.to_string(),
        query_parameter_match_specifier: Some(match value {
            ValueMatch::Present => QueryParameterMatchSpecifier::PresentMatch(true),
            ValueMatch::Text(value) => QueryParameterMatchSpecifier::StringMatch(string_matcher(value)),
        }),
    });
    RouteMatch {
        path_specifier: Some(match &matches.path {
            PathMatch::Text(TextMatch::Exact(path)) => PathSpecifier::Path(path.to_string()),
            PathMatch::Text(TextMatch::Prefix(prefix)) => PathSpecifier::Prefix(prefix.to_string()),
            PathMatch::Text(TextMatch::Regex(pattern)) => PathSpecifier::SafeRegex(regex(pattern)),
            PathMatch::Segments(prefix) => PathSpecifier::PathSeparatedPrefix(prefix.to_string()),
        }),
        case_sensitive: matches.ignore_path_case.then_some(false),
        headers: matches.headers.iter().map(header_match).collect(),
        query_parameters: query.collect(),
        dynamic_metadata: matches.claims.iter().map(claim_match).collect(),
        ..Default::default()
    }
}

fn claim_match(ClaimMatch { path, value, negated }: &ClaimMatch) -> MetadataMatcher {
    let value = match value {
        ValueMatch::Present => None,
        ValueMatch::Text(value) => Some(string_matcher(value)),
    };
    MetadataMatcher { invert: *negated, ..claim_matcher(path, value) }
}

fn header_match(HeaderMatch { name, value, negated }: &HeaderMatch) -> HeaderMatcher {
    HeaderMatcher {
        name: name.to_string(),
        invert_match: *negated,
        // Otherwise a request without the header would match neither the condition nor its opposite.
        treat_missing_header_as_empty: *negated && *value != ValueMatch::Present,
        header_match_specifier: Some(match value {
            ValueMatch::Present => HeaderMatchSpecifier::PresentMatch(true),
            ValueMatch::Text(value) => HeaderMatchSpecifier::StringMatch(string_matcher(value)),
        }),
    }
}

pub(super) fn additions(edits: &HeaderEdits) -> Vec<HeaderValueOption> {
    let set = edits.set.iter().map(|header| (header, HeaderAppendAction::OverwriteIfExistsOrAdd));
    let add = edits.add.iter().map(|header| (header, HeaderAppendAction::AppendIfExistsOrAdd));
    let options = set.chain(add).map(|((name, value), action)| HeaderValueOption {
        header: Some(HeaderValue { key: name.to_string(), value: value.to_string(), ..Default::default() }),
        append_action: action.into(),
        ..Default::default()
    });
    options.collect()
}

fn fault(fault: &Fault) -> HttpFault {
    HttpFault {
        delay: fault.delay.map(|delay| FaultDelay {
            percentage: fraction(delay.share),
            fault_delay_secifier: duration(delay.time).map(FaultDelaySecifier::FixedDelay),
        }),
        abort: fault.abort.map(|(abort, share)| FaultAbort {
            percentage: fraction(share),
            response_body: Default::default(),
            error_type: Some(match abort {
                Abort::Http(status) => ErrorType::HttpStatus(status.into()),
                Abort::Grpc(code) => ErrorType::GrpcStatus(code.into()),
            }),
        }),
        ..Default::default()
    }
}

fn cors(cors: &Cors) -> CorsPolicy {
    CorsPolicy {
        allow_origin_string_match: cors.origins.iter().map(string_matcher).collect(),
        allow_methods: cors.methods.join(","),
        allow_headers: cors.headers.join(","),
        expose_headers: cors.exposed.join(","),
        max_age: text(&cors.max_age.map(|age| age.as_secs())),
        allow_credentials: Some(cors.credentials),
        forward_not_matching_preflights: Some(cors.forward_unmatched),
        ..Default::default()
    }
}
