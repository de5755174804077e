//! What a workload shows to its callers: where they can come in, and what they meet there.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
};

use lateen_api::Text;
use lateen_compile::{
    Cx, MutualTls, Role, gateway_surface, inbound, inquiry, server_access, server_requires_mutual_tls,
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
    /// With the ports that take mutual TLS, and so nothing else.
    Library(Option<Arc<Access>>, BTreeSet<u16>),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entrance {
    pub(super) port: u16,
    pub(super) server_name: Option<Text>,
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
    pub(super) const ANY: Self = Self { port: 0, server_name: None };
}

impl Front {
    /// Of the proxy that `cx` is about.
    pub(super) fn of(cx: &Cx, Running { workload, role, .. }: &Running) -> Self {
        let ports = inquiry::served_ports(cx);
        let guard = match role {
            None | Some(Role::Waypoint | Role::Node) => Guard::None,
            Some(Role::Sidecar) => Guard::Sidecar(cx.get(inbound, &()).listeners.clone()),
            Some(Role::Gateway) => Guard::Gateway(cx.get(gateway_surface, &()).all_listeners().cloned().collect()),
            Some(Role::Grpc) => {
                let strict = ports.iter().copied().filter(|port| server_requires_mutual_tls(cx, *port));
                Guard::Library(server_access(cx), strict.collect())
            }
        };
        let mode = |port| match &guard {
            Guard::Gateway(_) => None,
            Guard::None => Some((MutualTls::Disabled, None)),
            Guard::Library(_, strict) if !strict.contains(&port) => Some((MutualTls::Disabled, None)),
            _ => Some(inquiry::mutual_tls(cx, &workload.labels, port)),
        };
        Self { modes: ports.into_iter().filter_map(|port| Some((port, mode(port)?))).collect(), guard }
    }

    pub(super) fn is_gateway(&self) -> bool {
        matches!(self.guard, Guard::Gateway(_))
    }

    pub(super) fn listeners(&self) -> &[Hashed<Listener>] {
        match &self.guard {
            Guard::Sidecar(listeners) | Guard::Gateway(listeners) => listeners,
            Guard::None | Guard::Library(..) => &[],
        }
    }

    pub(super) fn accesses(&self) -> impl Iterator<Item = &Access> {
        let of_library = if let Guard::Library(access, _) = &self.guard { access.as_deref() } else { None };
        let chains = self.listeners().iter().flat_map(|it| it.all_chains());
        chains.filter_map(|chain| chain.access.as_deref()).chain(of_library)
    }

    /// Those that it declares, and those that its rules name.
    pub(super) fn entrances(&self) -> BTreeSet<Entrance> {
        let plain = |port| Entrance { port, server_name: None };
        let mut all: BTreeSet<_> = self.modes.keys().copied().map(plain).collect();
        for listener in self.listeners() {
            for chain in listener.all_chains().filter(|chain| chain.handler != Handler::close()) {
                let port = chain.matches.port.or((listener.binding == Binding::Socket).then_some(listener.port));
                let names = chain.matches.server_names.iter().map(|name| Some(name.text()));
                let names = names.chain(chain.matches.server_names.is_empty().then_some(None));
                all.extend(names.filter_map(|server_name| Some(Entrance { port: port?, server_name })));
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

    fn chain(&self, Entrance { port, .. }: &Entrance, opening: &Opening) -> Option<&Chain> {
        let mut all = self.listeners().iter();
        let listener = all.clone().find(|it| it.binding == Binding::Socket && it.port == *port);
        let listener = listener.or_else(|| all.find(|it| matches!(it.binding, Binding::Capture { .. })))?;
        let destination = SocketAddr::new(Ipv4Addr::UNSPECIFIED.into(), *port);
        let chain = listener.all_chains().nth(listener.choose(Arrival { destination, opening })?)?;
        (chain.handler != Handler::close()).then_some(chain)
    }
}
