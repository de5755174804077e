//! HTTPRoute and GRPCRoute.

mod attach;
mod filters;
mod grant;
mod matches;

pub(super) use attach::heading;
pub(crate) use attach::{parent_attachments, parent_gateway};
pub(super) use grant::grants_by_namespace;
pub(crate) use grant::is_granted;
use lateen_api::{
    Kind, Object, Resource, ResourceId,
    gateway_api::{BackendRef, Filter, HttpRule as ApiRule},
};
use lateen_model::{Action, Forward, Leg, RequestMatch, Retry, Route, Text};
use smol_str::format_smolstr;

use super::{Destination, HttpRule, When, default_retry};
use crate::{
    Cx,
    spot::Spot,
    store::{self, non_zero},
};

fn usable<S>(kind: Kind, object: &Object<S>) -> Option<Spot<'_>> {
    Spot::usable(kind, object, &["parentRefs", "hostnames", "rules"])
}

pub(super) fn rules(cx: &Cx, id: &ResourceId) -> Vec<HttpRule> {
    let mut rules = Vec::new();
    match store::resource(cx, id) {
        Some(Resource::HttpRoute(route)) => {
            for (index, (spot, rule)) in
                usable(id.kind, &route).iter().flat_map(|it| it.items("rules", &route.spec.rules)).enumerate()
            {
                let matches = readable(&spot, &rule.matches, matches::http);
                rules.extend(lower(cx, id, index, &spot, rule, matches));
            }
        }
        Some(Resource::GrpcRoute(route)) => {
            for (index, (spot, rule)) in
                usable(id.kind, &route).iter().flat_map(|it| it.items("rules", &route.spec.rules)).enumerate()
            {
                let (name, filters, backend_refs) =
                    (rule.name.clone(), rule.filters.clone(), rule.backend_refs.clone());
                let matches = readable(&spot, &rule.matches, matches::grpc);
                rules.extend(lower(
                    cx,
                    id,
                    index,
                    &spot,
                    &ApiRule { name, filters, backend_refs, ..ApiRule::default() },
                    matches,
                ));
            }
        }
        _ => {}
    }
    rules
}

fn readable<'a, M>(spot: &Spot<'a>, matches: &'a [M], lower: fn(&M) -> RequestMatch) -> Vec<RequestMatch> {
    match matches {
        _ if spot.field("matches").is_unreadable() => Vec::new(),
        [] => vec![RequestMatch::default()],
        _ => spot.sound_items("matches", matches).map(|(_, matches)| lower(matches)).collect(),
    }
}

/// One rule for each match. What cannot be carried out answers 500, as Gateway API asks.
fn lower(
    cx: &Cx,
    id: &ResourceId,
    index: usize,
    spot: &Spot,
    rule: &ApiRule,
    matches: Vec<RequestMatch>,
) -> Vec<HttpRule> {
    let sound = spot.is_sound_except(&["matches"]).then(|| effects(cx, id, rule)).flatten();
    let template = Route {
        name: rule.name.clone().unwrap_or_else(|| format_smolstr!("{}.{}.{index}", id.namespace, id.name)),
        origin: Some(spot.origin()),
        ..sound.unwrap_or(Route::new("", Action::status(500)))
    };
    matches
        .into_iter()
        .map(|matches| HttpRule { when: When::default(), route: Route { matches, ..template.clone() } })
        .collect()
}

fn effects(cx: &Cx, id: &ResourceId, rule: &ApiRule) -> Option<Route<Destination>> {
    let effects = filters::effects(cx, id, &rule.filters)?;
    let action = match effects.redirect {
        Some(redirect) => Action::Redirect(redirect),
        None => {
            let legs =
                rule.backend_refs.iter().filter(|backend| backend.weight > 0).map(|backend| leg(cx, id, backend));
            let timeouts = rule.timeouts.clone().unwrap_or_default();
            let per_try = timeouts.backend_request.and_then(non_zero);
            let retry =
                retry(cx, rule).map(|retry| Retry { per_try_timeout: per_try.or(retry.per_try_timeout), ..retry });
            // Without retries of its own, a rule's one try is the whole request.
            let whole = per_try.filter(|_| rule.retry.is_none());
            Action::from(Forward {
                mirrors: effects.mirrors,
                path: effects.path,
                authority: effects.authority,
                timeout: timeouts.request.and_then(non_zero).into_iter().chain(whole).min(),
                retry,
                missing_status: 500,
                ..Forward::new(non_zero(legs.collect())?)
            })
        }
    };
    Some(Route { headers: effects.headers, cors: effects.cors, ..Route::new("", action) })
}

fn retry(cx: &Cx, rule: &ApiRule) -> Option<Retry> {
    let Some(retry) = &rule.retry else { return default_retry(&store::mesh(cx).spec) };
    Some(Retry {
        attempts: non_zero(retry.attempts.unwrap_or(2))?,
        conditions: ["connect-failure", "refused-stream", "unavailable", "cancelled"].map(Text::new_static).into(),
        statuses: retry.codes.clone(),
        backoff: retry.backoff.and_then(non_zero),
        ..Retry::default()
    })
}

/// A backend's own filters can edit headers and the host. With any other, its share of the requests fails.
fn leg(cx: &Cx, route: &ResourceId, backend: &BackendRef) -> Leg<Destination> {
    let BackendRef { group, kind, namespace, name, port, weight, filters } = backend;
    let mut target = destination(cx, route, (group, kind), namespace.as_ref(), name, *port);
    let effects = filters::effects(cx, route, filters as &[Filter]).filter(filters::Effects::suit_a_backend);
    if effects.is_none() {
        target.host = None;
    }
    let filters::Effects { headers, authority, .. } = effects.unwrap_or_default();
    Leg { target, weight: *weight, headers, authority }
}

fn destination(
    cx: &Cx,
    route: &ResourceId,
    (group, kind): (&str, &str),
    namespace: Option<&Text>,
    name: &Text,
    port: Option<u16>,
) -> Destination {
    let namespace = namespace.unwrap_or(&route.namespace);
    let (host, ungranted) = match (group, kind) {
        ("" | "core", "Service") => {
            let granted = is_granted(cx, route, &store::id(Kind::Service, namespace, name));
            (Some(store::service_host(cx, namespace, name)), !granted)
        }
        ("networking.istio.io", "Hostname") => (Some(lateen_model::Host::new(name)), false),
        _ => (None, false),
    };
    Destination { host, subset: Text::default(), port, ungranted }
}
