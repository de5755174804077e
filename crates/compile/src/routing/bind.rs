//! Turns rules into routes, for one proxy and one port.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use lateen_api::ResourceId;
use lateen_model::{
    Action, Forward, Handler, HashKey, Host, RedirectPort, Route, ServiceKey, Target, TcpForward, Text, UpstreamId,
};
use lateen_reactive::Hashed;

use super::{Destination, Family, Parent, RouteSet, default_retry, http_rules};
use crate::{
    Cx,
    proxy::FamiliesOf,
    registry::{Service, concrete},
    store,
    upstream::{Calling, Slot, calling},
};

/// Where rules are being applied.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Site {
    pub(crate) parent: Parent,
    /// The port that the caller dialled.
    pub(crate) port: u16,
    pub(crate) tls: bool,
}

impl Site {
    pub(crate) fn mesh(port: u16) -> Self {
        Self { parent: Parent::Mesh, port, tls: false }
    }
}

/// A route resource, with the service that each of its destinations means in one scope.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Bound {
    pub(crate) id: ResourceId,
    pub(crate) family: Family,
    pub(crate) targets: Targets,
}

pub(crate) type Targets = BTreeMap<Host, Meaning>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Meaning {
    pub(crate) service: ServiceKey,
    /// The port of a destination that names none.
    only_port: Option<u16>,
}

pub(crate) fn targets<'a>(
    hosts: impl IntoIterator<Item = &'a Host>,
    find: impl Fn(&Host) -> Option<Arc<Service>>,
) -> Targets {
    let meaning = |host: &Host| {
        let service = concrete(host, &find)?;
        let only_port = find(host).and_then(|alias| alias.only_port()).or(service.only_port());
        Some((host.clone(), Meaning { service: service.key.clone(), only_port }))
    };
    hosts.into_iter().filter_map(meaning).collect()
}

pub(crate) fn bind(set: &RouteSet, find: impl Fn(&Host) -> Option<Arc<Service>>) -> Hashed<Bound> {
    Hashed::new(Bound { id: set.age.id(), family: set.family, targets: targets(&set.destinations, find) })
}

/// The upstream that a destination names, whether or not there is one, and how to call it.
pub(crate) fn resolve(cx: &Cx, targets: &Targets, destination: &Destination, site: &Site) -> (UpstreamId, Calling) {
    let Some(host) = destination.host.as_ref().filter(|_| !destination.ungranted || site.parent == Parent::Mesh) else {
        return (UpstreamId::Unresolved, Calling::default());
    };
    let meaning = targets.get(host);
    let port = destination.port.or(meaning.and_then(|meaning| meaning.only_port)).unwrap_or(site.port);
    let subset = destination.subset.clone();
    match meaning {
        Some(meaning) => called(cx, &Slot { service: meaning.service.clone(), port, subset, relay: false }),
        None => (UpstreamId::Outbound { host: host.clone(), port, subset }, Calling::default()),
    }
}

fn called(cx: &Cx, slot: &Slot) -> (UpstreamId, Calling) {
    (slot.id(), cx.get(calling, slot).map(|calling| *calling).unwrap_or_default())
}

fn target((upstream, calling): (UpstreamId, Calling)) -> Target {
    Target { upstream, hash_key: calling.hash_key, announce_http: calling.announce_http }
}

/// The routes that apply to the proxy at `site`, in the order written.
pub(super) fn http_routes(cx: &Cx, bound: &Bound, site: &Site) -> Vec<Route> {
    let mut routes = Vec::new();
    for rule in cx.get(http_rules, &bound.id).iter().filter(|rule| rule.when.holds(cx, site)) {
        let mut route =
            rule.route.clone().map_targets(|destination| target(resolve(cx, &bound.targets, &destination, site)));
        match &mut route.action {
            Action::Forward(forward) => {
                forward.mirrors.retain(|mirror| mirror.target.upstream != UpstreamId::Unresolved)
            }
            Action::Redirect(redirect) => {
                let secure = redirect.scheme.as_ref().map_or(site.tls, |scheme| scheme == "https");
                let port = match redirect.port {
                    RedirectPort::Implied => None,
                    RedirectPort::Number(port) => Some(port),
                    RedirectPort::OfRequest => Some(site.port),
                };
                let port = port.filter(|port| *port != if secure { 443 } else { 80 });
                redirect.port = port.map_or(RedirectPort::Implied, RedirectPort::Number);
            }
            Action::Respond { .. } => {}
        }
        let last = route.matches.takes_everything() && bound.family != Family::GatewayApi;
        routes.push(route);
        if last {
            break;
        }
    }
    routes
}

/// The route of a service that no rule is about.
pub(super) fn service_route(cx: &Cx, service: &ServiceKey, port: u16) -> Route {
    let slot = Slot { service: service.clone(), port, subset: Text::default(), relay: false };
    let forward = Forward { retry: default_retry(&store::mesh(cx).spec), ..Forward::to(target(called(cx, &slot))) };
    Route::new(Text::new_static("default"), forward.into())
}

/// With no legs the connection is closed. The first leg's policy decides how it is kept and carried.
pub(crate) fn stream_forward(
    cx: &Cx,
    targets: &Targets,
    legs: &[(Destination, u32)],
    site: &Site,
    idle_timeout: Option<Duration>,
) -> Handler {
    let (legs, callings): (Vec<_>, Vec<_>) = (legs.iter())
        .map(|(destination, weight)| {
            let (upstream, calling) = resolve(cx, targets, destination, site);
            ((upstream, *weight), calling)
        })
        .unzip();
    callings.into_iter().next().map_or(Handler::close(), |calling| tcp(cx, legs, calling, idle_timeout))
}

pub(crate) fn forward_to_service(cx: &Cx, service: &ServiceKey, port: u16, idle_timeout: Option<Duration>) -> Handler {
    let (upstream, calling) =
        called(cx, &Slot { service: service.clone(), port, subset: Text::default(), relay: false });
    tcp(cx, vec![(upstream, 1)], calling, idle_timeout)
}

fn tcp(cx: &Cx, legs: Vec<(UpstreamId, u32)>, calling: Calling, idle_timeout: Option<Duration>) -> Handler {
    Handler::Tcp(TcpForward {
        legs,
        hash_source_address: calling.hash_key == Some(HashKey::SourceAddress),
        idle_timeout: calling.idle_timeout.or(idle_timeout),
        max_age: calling.max_age,
        tunnel: calling.tunnel,
        resolve_server_name: calling.requested_host.map(|port| (cx.ask(FamiliesOf), port)),
    })
}
