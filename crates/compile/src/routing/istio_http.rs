//! A VirtualService's `http` rules.

use lateen_api::{
    ResourceId,
    istio::{self, DerivePort, UnmatchedPreflights},
    mesh::MeshConfig,
};
use lateen_model::{
    Abort, Action, ClaimMatch, Cors, Delay, Fault, Forward, Fraction, HeaderEdits, HeaderMatch, Headers, Leg, Mirror,
    PathMatch, PathRewrite, Redirect, RedirectPort, RequestMatch, Retry, Route, Text, TextMatch, ValueMatch,
};
use smol_str::{StrExt, format_smolstr};

use super::{
    Destination, HttpRule, When, delegate,
    istio::{destination, parents, root, usable, weighted},
};
use crate::{
    Cx,
    proxy::selector,
    spot::Spot,
    store::{self, non_empty, non_zero},
};

pub(super) fn rules(cx: &Cx, id: &ResourceId) -> Vec<HttpRule> {
    let Some(object) = root(cx, id) else { return Vec::new() };
    let mut rules = Vec::new();
    for (spot, route) in usable(&object).iter().flat_map(|spot| spot.items("http", &object.spec.http)) {
        let Some(route) = readable(&spot, route) else { continue };
        if route.delegate.is_some() && spot.is_sound_except(&["match"]) {
            rules.extend(delegate::rules(cx, &spot, &route));
        } else {
            rules.extend(lower(cx, &spot, &route));
        }
    }
    rules
}

/// The route with only the matches that can be read, or nothing if it had some and none can.
pub(super) fn readable(spot: &Spot, route: &istio::HttpRoute) -> Option<istio::HttpRoute> {
    let matches: Vec<_> = spot.sound_items("match", &route.matches).map(|(_, matches)| matches.clone()).collect();
    let unconditional = route.matches.is_empty() && !spot.field("match").is_unreadable();
    (unconditional || !matches.is_empty()).then(|| istio::HttpRoute { matches, ..route.clone() })
}

/// One rule for each match. If the rest of the route has an error, they answer 500.
pub(super) fn lower(cx: &Cx, spot: &Spot, route: &istio::HttpRoute) -> Vec<HttpRule> {
    let sound = spot.is_sound_except(&["match"]).then(|| effects(cx, spot.namespace(), route)).flatten();
    let template = Route { origin: Some(spot.origin()), ..sound.unwrap_or(Route::new("", Action::status(500))) };
    let any = [istio::HttpMatch::default()];
    let matches = if route.matches.is_empty() { &any } else { &route.matches[..] };
    let rules = matches.iter().map(|matches| {
        let name = if matches.name.is_empty() {
            route.name.clone()
        } else {
            format_smolstr!("{}.{}", route.name, matches.name)
        };
        let stat_prefix = non_empty(&matches.stat_prefix);
        let route = Route { name, matches: request_match(matches), stat_prefix, ..template.clone() };
        HttpRule { when: when(spot.namespace(), matches), route }
    });
    rules.collect()
}

/// As in Istio, a match that names gateways does not look at the source.
fn when(namespace: &str, matches: &istio::HttpMatch) -> When {
    let by_source = matches.gateways.is_empty();
    When {
        port: non_zero(matches.port),
        parents: parents(namespace, &matches.gateways),
        labels: selector(by_source.then_some(&matches.source_labels)),
        namespace: non_empty(&matches.source_namespace).filter(|_| by_source),
    }
}

fn request_match(matches: &istio::HttpMatch) -> RequestMatch {
    let parts = [(":method", &matches.method), (":authority", &matches.authority), (":scheme", &matches.scheme)];
    let conditions = (matches.headers.iter().map(|(name, value)| (name.as_str(), value, false)))
        .chain(matches.without_headers.iter().map(|(name, value)| (name.as_str(), value, true)))
        .chain(parts.into_iter().filter_map(|(name, value)| Some((name, value.as_ref()?, false))));
    let (mut headers, mut claims) = (Vec::new(), Vec::new());
    for (name, value, negated) in conditions {
        let value = value_match(value);
        match istio::routed_claim(name) {
            Some(path) => claims.push(ClaimMatch { path, value, negated }),
            None => headers.push(HeaderMatch { name: name.to_ascii_lowercase_smolstr(), value, negated }),
        }
    }
    RequestMatch {
        path: matches.uri.as_ref().and_then(text_match).map(PathMatch::Text).unwrap_or_default(),
        ignore_path_case: matches.ignore_uri_case,
        headers,
        query: matches.query_params.iter().map(|(name, value)| (name.clone(), value_match(value))).collect(),
        claims,
    }
}

/// `None` stands for any value.
fn text_match(value: &istio::StringMatch) -> Option<TextMatch> {
    match (&value.exact, &value.prefix, &value.regex) {
        (Some(exact), ..) => Some(TextMatch::Exact(exact.clone())),
        (_, Some(prefix), _) => non_empty(prefix).map(TextMatch::Prefix),
        (.., Some(regex)) if regex.is_empty() => Some(TextMatch::Exact(Text::default())),
        (.., Some(regex)) if regex != "*" => Some(TextMatch::Regex(regex.clone())),
        _ => None,
    }
}

fn value_match(value: &istio::StringMatch) -> ValueMatch {
    text_match(value).map_or(ValueMatch::Present, ValueMatch::Text)
}

/// Everything but the match.
fn effects(cx: &Cx, namespace: &str, route: &istio::HttpRoute) -> Option<Route<Destination>> {
    let (headers, authority) = headers(route.headers.as_ref());
    let action = match (&route.redirect, &route.direct_response) {
        (Some(settings), _) => Action::Redirect(redirect(settings)),
        (_, Some(response)) => {
            let body = response.body.as_ref().and_then(|body| {
                body.string.as_ref().map(|text| text.as_bytes().to_vec()).or(body.bytes.as_deref().map(<[u8]>::to_vec))
            });
            Action::Respond { status: response.status, body }
        }
        _ => forward(cx, namespace, route, authority)?.into(),
    };
    let (fault, cors) = (route.fault.as_ref().and_then(fault), route.cors_policy.as_ref().map(cors));
    Some(Route { headers, fault, cors, ..Route::new("", action) })
}

fn forward(
    cx: &Cx,
    namespace: &str,
    route: &istio::HttpRoute,
    authority: Option<Text>,
) -> Option<Forward<Destination>> {
    let legs = weighted(&route.route, |leg| leg.weight).map(|(leg, weight)| {
        let (headers, authority) = headers(leg.headers.as_ref());
        Leg { target: destination(cx, namespace, &leg.destination), weight, headers, authority }
    });
    let legs = Some(legs.collect::<Vec<_>>()).filter(|legs| !legs.is_empty())?;

    let percent = route.mirror_percentage.as_ref().map(|it| it.value).or(route.mirror_percent.map(f64::from));
    let mirrors =
        route.mirrors.iter().map(|mirror| (&mirror.destination, mirror.percentage.as_ref().map(|it| it.value)));
    let mirrors = route.mirror.iter().map(|mirror| (mirror, percent)).chain(mirrors).map(|(to, percent)| Mirror {
        target: destination(cx, namespace, to),
        share: percent.map_or(Fraction::ALL, Fraction::percent),
    });

    let rewrite = route.rewrite.clone().unwrap_or_default();
    let by_regex =
        rewrite.uri_regex_rewrite.map(|it| PathRewrite::Regex { pattern: it.pattern, substitution: it.rewrite });
    Some(Forward {
        mirrors: mirrors.filter(|mirror| mirror.share > Fraction::NONE).collect(),
        path: by_regex.or(non_empty(&rewrite.uri).map(PathRewrite::Matched)),
        authority: non_empty(&rewrite.authority).or(authority),
        timeout: route.timeout.and_then(non_zero),
        retry: route.retries.as_ref().map_or_else(|| default_retry(&store::mesh(cx).spec), retry),
        ..Forward::new(legs)
    })
}

pub(crate) fn default_retry(mesh: &MeshConfig) -> Option<Retry> {
    retry(mesh.default_http_retry_policy.as_ref().unwrap_or(&istio::HttpRetry { attempts: 2, ..Default::default() }))
}

fn retry(settings: &istio::HttpRetry) -> Option<Retry> {
    const UNSENT_OR_REFUSED: &str = "connect-failure,refused-stream,unavailable,cancelled";
    let conditions = if settings.retry_on.is_empty() { UNSENT_OR_REFUSED } else { &settings.retry_on };
    let conditions = conditions.split(',').map(str::trim).filter(|condition| !condition.is_empty());
    Some(Retry {
        attempts: non_zero(settings.attempts)?,
        statuses: conditions.clone().filter_map(|condition| condition.parse().ok()).collect(),
        conditions: conditions.filter(|condition| condition.parse::<u16>().is_err()).map(Text::from).collect(),
        per_try_timeout: settings.per_try_timeout,
        backoff: settings.backoff.and_then(non_zero),
        other_endpoints: settings.retry_ignore_previous_hosts,
        other_localities: settings.retry_remote_localities == Some(true),
    })
}

fn redirect(redirect: &istio::HttpRedirect) -> Redirect {
    let by_prefix = non_empty(&redirect.prefix_rewrite).map(PathRewrite::Matched);
    Redirect {
        status: non_zero(redirect.redirect_code).unwrap_or(301),
        scheme: non_empty(&redirect.scheme),
        authority: non_empty(&redirect.authority),
        port: match (redirect.port.and_then(non_zero), redirect.derive_port) {
            (Some(port), _) => RedirectPort::Number(port),
            (_, Some(DerivePort::FromRequestPort)) => RedirectPort::OfRequest,
            _ => RedirectPort::Implied,
        },
        path: by_prefix.or(non_empty(&redirect.uri).map(PathRewrite::Whole)),
    }
}

fn headers(headers: Option<&istio::Headers>) -> (Headers, Option<Text>) {
    let edits = |operations: Option<&istio::HeaderOperations>| {
        let istio::HeaderOperations { set, add, remove } = operations.cloned().unwrap_or_default();
        header_edits(set, add, remove)
    };
    let (request, authority) = edits(headers.and_then(|headers| headers.request.as_ref()));
    let (response, _) = edits(headers.and_then(|headers| headers.response.as_ref()));
    (Headers { request, response }, authority)
}

/// The edits of ordinary headers, and the authority if one of them sets `host`.
pub(super) fn header_edits<Pairs: IntoIterator<Item = (Text, Text)>>(
    set: Pairs,
    add: Pairs,
    remove: Vec<Text>,
) -> (HeaderEdits, Option<Text>) {
    let is_authority = |name: &str| name.eq_ignore_ascii_case("host") || name.eq_ignore_ascii_case(":authority");
    let is_ordinary = |name: &str| !is_authority(name) && !name.starts_with(':');
    let mut edits = HeaderEdits { remove, set: set.into_iter().collect(), add: add.into_iter().collect() };
    let authority = edits.set.iter().chain(&edits.add).find(|(name, _)| is_authority(name));
    let authority = authority.and_then(|(_, value)| non_empty(value));
    edits.remove.retain(|name| is_ordinary(name));
    edits.set.retain(|(name, _)| is_ordinary(name));
    edits.add.retain(|(name, _)| is_ordinary(name));
    (edits, authority)
}

fn fault(fault: &istio::FaultInjection) -> Option<Fault> {
    let share = |percent: &Option<istio::Percent>| percent.as_ref().map(|it| Fraction::percent(it.value));
    let delay = fault.delay.as_ref().and_then(|delay| {
        let share = share(&delay.percentage).unwrap_or(Fraction::percent(delay.percent.into()));
        Some(Delay { time: delay.fixed_delay?, share })
    });
    let abort = fault.abort.as_ref().and_then(|abort| {
        let grpc = || u8::try_from(istio::grpc_status_code(abort.grpc_status.as_ref()?)?).ok().map(Abort::Grpc);
        Some((abort.http_status.map(Abort::Http).or_else(grpc)?, share(&abort.percentage)?))
    });
    non_zero(Fault { delay, abort })
}

fn cors(policy: &istio::CorsPolicy) -> Cors {
    let origins = match &policy.allow_origins[..] {
        [] => policy.allow_origin.iter().cloned().map(TextMatch::Exact).collect(),
        origins => origins.iter().map(|origin| text_match(origin).unwrap_or(TextMatch::Exact("*".into()))).collect(),
    };
    Cors {
        origins,
        methods: policy.allow_methods.clone(),
        headers: policy.allow_headers.clone(),
        exposed: policy.expose_headers.clone(),
        max_age: policy.max_age,
        credentials: policy.allow_credentials == Some(true),
        forward_unmatched: policy.unmatched_preflights != UnmatchedPreflights::Ignore,
    }
}
