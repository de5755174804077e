//! What a workload shows to its callers: where they can come in, and what they meet there.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::Arc,
};

use lateen_api::Text;
use lateen_compile::{
    Cx, MutualTls, Role, gateway_surface, inbound, inquiry, server_access, server_requires_mutual_tls, waypoint_surface,
};
use lateen_model::{
    Binding, Chain, Handler, Listener, Origin, Roots,
    access::{Access, Operation},
    evaluate::{Announced, Arrival, Opening},
};
use lateen_reactive::Hashed;

use crate::world::Running;

#[derive(PartialEq)]
pub(super) struct Front {
    guard: Guard,
    /// Of the ports that its services name, with the PeerAuthentication that decides.
    pub(super) modes: BTreeMap<u16, (MutualTls, Option<Origin>)>,
}

#[derive(PartialEq)]
enum Guard {
    None,
    Sidecar(Vec<Hashed<Listener>>),
    Gateway(Vec<Hashed<Listener>>),
    Waypoint(Vec<Hashed<Listener>>),
    Node(Arc<Access>),
    /// With the ports that take mutual TLS, and so nothing else.
    Library(Option<Arc<Access>>, BTreeSet<u16>),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entrance {
    pub(super) port: u16,
    pub(super) server_name: Option<Text>,
    /// At a waypoint, of the service or pod that is called.
    pub(super) address: Option<IpAddr>,
}

/// What a connection that is let in meets.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Gate<'f> {
    /// The caller's certificate names it.
    pub(super) knows_caller: bool,
    pub(super) access: Option<&'f Access>,
}

impl Entrance {
    /// Stands for every port of a workload that declares none.
    pub(super) const ANY: Self = Self { port: 0, server_name: None, address: None };
}

impl Front {
    /// Of the proxy that `cx` is about.
    pub(super) fn of(cx: &Cx, Running { workload, role, .. }: &Running) -> Self {
        let ports = inquiry::served_ports(cx);
        let guard = match role {
            None if workload.is_ambient => Guard::Node(Arc::new(inquiry::node_access(cx, &workload.id))),
            None | Some(Role::Node) => Guard::None,
            Some(Role::Waypoint) => Guard::Waypoint(cx.get(waypoint_surface, &()).all_listeners().cloned().collect()),
            Some(Role::Sidecar) => Guard::Sidecar(cx.get(inbound, &()).listeners.clone()),
            Some(Role::Gateway) => Guard::Gateway(cx.get(gateway_surface, &()).all_listeners().cloned().collect()),
            Some(Role::Grpc) => {
                let strict = ports.iter().copied().filter(|port| server_requires_mutual_tls(cx, *port));
                Guard::Library(server_access(cx), strict.collect())
            }
        };
        let mode = |port| match &guard {
            Guard::Gateway(_) | Guard::Waypoint(_) => None,
            Guard::None => Some((MutualTls::Disabled, None)),
            Guard::Library(_, strict) if !strict.contains(&port) => Some((MutualTls::Disabled, None)),
            _ => Some(inquiry::mutual_tls(cx, &workload.labels, port)),
        };
        Self { modes: ports.into_iter().filter_map(|port| Some((port, mode(port)?))).collect(), guard }
    }

    pub(super) fn is_gateway(&self) -> bool {
        matches!(self.guard, Guard::Gateway(_) | Guard::Waypoint(_))
    }

    pub(super) fn listeners(&self) -> &[Hashed<Listener>] {
        match &self.guard {
            Guard::Sidecar(listeners) | Guard::Gateway(listeners) | Guard::Waypoint(listeners) => listeners,
            Guard::None | Guard::Node(_) | Guard::Library(..) => &[],
        }
    }

    pub(super) fn accesses(&self) -> impl Iterator<Item = &Access> {
        let own = match &self.guard {
            Guard::Library(access, _) => access.as_deref(),
            Guard::Node(access) => Some(&**access),
            _ => None,
        };
        let chains = self.listeners().iter().flat_map(|it| it.all_chains());
        chains.filter_map(|chain| chain.access.as_deref()).chain(own)
    }

    /// Those that it declares, and those that its rules name.
    pub(super) fn entrances(&self) -> BTreeSet<Entrance> {
        let plain = |port| Entrance { port, server_name: None, address: None };
        let mut all: BTreeSet<_> = self.modes.keys().copied().map(plain).collect();
        for listener in self.listeners() {
            let address = listener.address.ip().filter(|_| listener.binding == Binding::Virtual);
            for chain in listener.all_chains().filter(|chain| chain.handler != Handler::close()) {
                let port = chain
                    .matches
                    .port
                    .or((listener.binding == Binding::Socket || address.is_some()).then_some(listener.port));
                let names = chain.matches.server_names.iter().map(|name| Some(name.text()));
                let names = names.chain(chain.matches.server_names.is_empty().then_some(None));
                all.extend(names.filter_map(|server_name| Some(Entrance { port: port?, server_name, address })));
            }
        }
        let rules = self.accesses().flat_map(|it| it.enforced.deny.iter().chain(it.enforced.allow.iter().flatten()));
        let tests = rules.flat_map(|rule| rule.operation.tests()).filter(|_| !self.is_gateway());
        all.extend(tests.filter_map(|test| if let Operation::Port(port) = test { Some(plain(*port)) } else { None }));
        all
    }

    /// A caller of the mesh uses mutual TLS where that is taken. `None` if the connection is refused.
    pub(super) fn gate(&self, entrance: &Entrance, has_identity: bool) -> Option<Gate<'_>> {
        match &self.guard {
            Guard::None => return Some(Gate::default()),
            Guard::Library(access, strict) => {
                let knows_caller = strict.contains(&entrance.port);
                return (has_identity || !knows_caller).then_some(Gate { knows_caller, access: access.as_deref() });
            }
            Guard::Node(access) => return Some(Gate { knows_caller: true, access: Some(access) }),
            Guard::Waypoint(_) => {
                let chain = self.chain(entrance, &Opening::Http).filter(|_| has_identity);
                // What it does not stand before is reached without it.
                return Some(Gate { knows_caller: true, access: chain.and_then(|it| it.access.as_deref()) });
            }
            Guard::Sidecar(_) | Guard::Gateway(_) => {}
        }
        let wants_identity = |chain: &&Chain| {
            chain.tls.iter().flat_map(|tls| &tls.client_auth).any(|auth| auth.verification.roots == Roots::Mesh)
        };
        let server_name = entrance.server_name.clone();
        let mesh = Opening::Tls { server_name: server_name.clone(), announced: Some(Announced::Http) };
        let plain = if server_name.is_some() { Opening::Tls { server_name, announced: None } } else { Opening::Http };
        let mutual = self.chain(entrance, &mesh).filter(|chain| has_identity && wants_identity(chain));
        let chain = mutual.or_else(|| self.chain(entrance, &plain).filter(|chain| !wants_identity(chain)))?;
        Some(Gate { knows_caller: mutual.is_some(), access: chain.access.as_deref() })
    }

    fn chain(&self, Entrance { port, address, .. }: &Entrance, opening: &Opening) -> Option<&Chain> {
        let mut all = self.listeners().iter();
        let listener = all.clone().find(|it| {
            it.port == *port && address.map_or(it.binding == Binding::Socket, |ip| it.address.ip() == Some(ip))
        });
        let listener = listener.or_else(|| all.find(|it| matches!(it.binding, Binding::Capture { .. })))?;
        let destination = SocketAddr::new(Ipv4Addr::UNSPECIFIED.into(), *port);
        let chain = listener.all_chains().nth(listener.choose(Arrival { destination, opening })?)?;
        (chain.handler != Handler::close()).then_some(chain)
    }
}
