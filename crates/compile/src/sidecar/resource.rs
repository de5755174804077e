//! The Sidecar resource that applies to a proxy, and the scope that it gives.

use std::{net::IpAddr, sync::Arc};

use lateen_api::{
    Kind, Object, ResourceId,
    istio::{self, CaptureMode},
};
use lateen_model::{Address, Host, Text};
use lateen_reactive::Hashed;

use crate::{
    Cx,
    pages::shared,
    proxy::{Capture, NamespaceOf, OptionsOf, Role, RoleOf, Selector, selector, selects_proxy},
    registry::Protocol,
    routing::{self, Destination},
    spot::Spot,
    store::{self, Age, non_empty, object},
};

/// The part of the mesh that a proxy is told about. Proxies with equal scopes share their outbound configuration.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Scope {
    pub(super) egress: Vec<Egress>,
    /// Absent, the mesh's policy applies.
    pub(super) outside: Option<Outside>,
    /// Where `ingress` has the proxy listen, so that nothing outbound can. Without an address, on the pod's own.
    pub(super) inbound_sockets: Vec<(Option<IpAddr>, u16)>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Egress {
    /// Present, there is one listener, on this port. It is 0 for a Unix socket.
    pub(super) port: Option<(u16, Protocol)>,
    pub(super) bind: Option<Address>,
    /// The application dials it on purpose.
    pub(super) uncaptured: bool,
    pub(super) wanted: Hashed<Wanted>,
}

/// Which services and routes to import.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Wanted {
    pub(super) included: Vec<Pattern>,
    excluded: Vec<Pattern>,
    /// Only services with this port.
    pub(super) port: Option<u16>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Pattern {
    /// Absent, any.
    pub(super) namespace: Option<Text>,
    pub(super) host: Host,
}

/// What becomes of traffic to destinations that are not in scope.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Outside {
    Blocked,
    Allowed,
    /// HTTP goes to whatever its host resolves to; the rest is allowed.
    Resolved,
    Through(Destination),
}

impl Wanted {
    /// `overlaps` says whether a pattern takes the thing of this namespace and host.
    pub(super) fn takes(&self, namespace: &Text, host: &Host, overlaps: fn(&Host, &Host) -> bool) -> bool {
        let here = |pattern: &&Pattern| pattern.namespace.as_ref().is_none_or(|own| own == namespace);
        self.included.iter().filter(here).any(|pattern| overlaps(&pattern.host, host))
            && !self.excluded.iter().filter(here).any(|pattern| pattern.host.covers(host))
    }

    pub(crate) fn everything() -> Hashed<Self> {
        let included = vec![Pattern { namespace: None, host: Host::any() }];
        Hashed::new(Self { included, excluded: Vec::new(), port: None })
    }
}

impl Scope {
    /// What is imported for any port, or else for the first listener.
    pub(crate) fn wanted_on(&self, port: u16) -> Hashed<Wanted> {
        let egress = self.egress.iter().find(|egress| egress.port.is_none_or(|(number, _)| number == port));
        egress.or(self.egress.first()).map_or_else(Wanted::everything, |egress| egress.wanted.clone())
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Sidecar {
    pub(crate) age: Age,
    pub(crate) selector: Option<Selector>,
    pub(super) object: Arc<Object<istio::Sidecar>>,
}

impl Sidecar {
    pub(crate) fn spot(&self) -> Spot<'_> {
        Spot::spec(Kind::Sidecar, &self.object)
    }
}

pub(crate) fn sidecar(cx: &Cx, id: &ResourceId) -> Option<Arc<Sidecar>> {
    let object = object!(cx, Sidecar, id)?;
    Spot::usable(Kind::Sidecar, &object, &["ingress", "egress", "inboundConnectionPool", "outboundTrafficPolicy"])?;
    let selector = selector(object.spec.workload_selector.as_ref().map(|chosen| &chosen.labels));
    Some(Arc::new(Sidecar { age: Age::of(id.kind, &object.meta), selector, object }))
}

pub(super) fn by_namespace(cx: &Cx, id: &ResourceId) -> Vec<(Text, Age)> {
    Vec::from_iter(cx.get(sidecar, id).map(|sidecar| (id.namespace.clone(), sidecar.age.clone())))
}

/// Oldest first.
pub(crate) fn sidecars_in(cx: &Cx, namespace: &Text) -> Vec<Arc<Sidecar>> {
    cx.lookup(by_namespace, namespace).iter().filter_map(|age| cx.get(sidecar, &age.id())).collect()
}

/// The oldest that selects the proxy; else its namespace's without a selector; else the root namespace's.
pub(crate) fn chosen(cx: &Cx, (): &()) -> Option<Arc<Sidecar>> {
    if matches!(cx.ask(RoleOf), Role::Gateway | Role::Waypoint) {
        return None;
    }
    let own = sidecars_in(cx, &cx.ask(NamespaceOf));
    let selecting = own.iter().find(|it| it.selector.is_some() && selects_proxy(cx, it.selector.as_ref())).cloned();
    let general = |sidecars: Vec<Arc<Sidecar>>| sidecars.into_iter().find(|sidecar| sidecar.selector.is_none());
    selecting.or_else(|| general(own)).or_else(|| general(sidecars_in(cx, &store::mesh(cx).spec.root_namespace)))
}

pub fn scope(cx: &Cx, (): &()) -> Hashed<Scope> {
    let everything = || vec![Egress { port: None, bind: None, uncaptured: false, wanted: Wanted::everything() }];
    let Some(sidecar) = cx.get(chosen, &()) else {
        return shared(cx, Scope { egress: everything(), outside: None, inbound_sockets: Vec::new() });
    };
    let (spot, spec) = (sidecar.spot(), &sidecar.object.spec);
    let egress = match &spec.egress[..] {
        [] if !spot.field("egress").is_unreadable() => everything(),
        listeners => {
            spot.items("egress", listeners).filter_map(|(spot, listener)| egress(cx, &spot, listener)).collect()
        }
    };
    let outside = match &spec.outbound_traffic_policy {
        _ if !spot.field("outboundTrafficPolicy").is_sound() => Some(Outside::Blocked),
        None => None,
        Some(policy) => Some(match (policy.mode, &policy.egress_proxy) {
            (istio::OutboundMode::RegistryOnly, _) => Outside::Blocked,
            (istio::OutboundMode::AllowAny, None) => Outside::Allowed,
            (istio::OutboundMode::AllowAny, Some(to)) => {
                Outside::Through(routing::destination(cx, spot.namespace(), to))
            }
        }),
    };
    let uncaptured = spot.sound_items("ingress", &spec.ingress).filter(|(_, listener)| {
        listener.capture_mode == CaptureMode::None || cx.ask(OptionsOf).capture == Capture::None
    });
    let inbound_sockets = uncaptured.map(|(_, it)| (Address::parse(&it.bind).ip(), it.port.number)).collect();
    shared(cx, Scope { egress, outside, inbound_sockets })
}

fn egress<'a>(cx: &Cx, spot: &Spot<'a>, listener: &'a istio::EgressListener) -> Option<Egress> {
    let port = match &listener.port {
        _ if !spot.is_sound_except(&["hosts"]) => return None,
        Some(port) => Some((port.number, Protocol::named(&port.protocol)?)),
        None => None,
    };
    let filter = port.filter(|(number, protocol)| *number != 0 && *protocol != Protocol::HttpProxy);
    let mut wanted = Wanted { included: Vec::new(), excluded: Vec::new(), port: filter.map(|(number, _)| number) };
    for (namespace, host) in spot.sound_items("hosts", &listener.hosts).filter_map(|(_, text)| text.split_once('/')) {
        let (list, namespace) = match namespace.strip_prefix('~') {
            Some(namespace) => (&mut wanted.excluded, namespace),
            None => (&mut wanted.included, namespace),
        };
        let namespace = match namespace {
            "*" | "" => None,
            "." => Some(cx.ask(NamespaceOf)),
            named => Some(named.into()),
        };
        list.push(Pattern { namespace, host: Host::new(host) });
    }
    wanted.included.sort();
    let bind = non_empty(&listener.bind).map(|bind| Address::parse(&bind));
    let uncaptured = listener.capture_mode == CaptureMode::None || matches!(bind, Some(Address::Unix(_)));
    Some(Egress { port, bind, uncaptured, wanted: Hashed::new(wanted) })
}
