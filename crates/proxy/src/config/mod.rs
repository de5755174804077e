//! The loaded pieces of the model, made ready for traffic.

mod demand;
mod directory;
mod gate;
mod holdings;
mod store;

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
};

pub(crate) use demand::{Demand, load};
use directory::Directory;
pub(crate) use gate::{Entry, Gate, Site};
pub use holdings::Certificates;
use lateen_model::{
    Binding, Direction, Text, UpstreamId,
    native::{Local, Name, Piece},
};
use rustc_hash::FxHashMap;
use smol_str::ToSmolStr;
pub(crate) use store::Store;
pub use store::Update;

use crate::{
    telemetry::Reporters,
    tls::{Identity, Loaded},
    upstream::Upstream,
};

/// Maps of texts are keyed by the pieces' names.
#[derive(Clone, Default)]
pub(crate) struct Config {
    pub(crate) identity: Option<Arc<Identity>>,
    pub(crate) local: Option<Arc<Local>>,
    reporters: Arc<Reporters>,
    directory: Arc<Directory>,
    pub(crate) gates: FxHashMap<Text, Arc<Gate>>,
    sites: FxHashMap<Text, Arc<Site>>,
    pub(crate) upstreams: FxHashMap<UpstreamId, Arc<Upstream>>,
    pub(crate) credentials: FxHashMap<Text, Loaded>,
    pub(crate) is_draining: bool,
    /// Grows with every change that may bear on a connection that is already open.
    pub(crate) admission: u64,
    /// Grows with every change of a certificate or root.
    pub(crate) trust: u64,
}

pub(crate) enum Found<T> {
    Loaded(T),
    /// It exists under this name, and has to be asked for.
    Listed(Text),
    Absent,
}

impl Config {
    pub(crate) fn is_complete(&self) -> bool {
        self.identity.is_some() && self.local.is_some()
    }

    pub(crate) fn set_identity(&mut self, identity: Identity) {
        self.identity = Some(Arc::new(identity));
        self.trust += 1;
        self.admission += 1;
    }

    /// The listener for a connection to `destination` that the listener named `socket` accepted.
    pub(crate) fn gate(&self, socket: &str, destination: SocketAddr) -> Found<Arc<Gate>> {
        let Some(accepting) = self.gates.get(socket) else { return Found::Absent };
        let listener = &accepting.listener;
        let is_outward =
            matches!(listener.binding, Binding::Capture { .. }) && listener.direction == Direction::Outbound;
        if is_outward || listener.binding == Binding::Tunnel {
            let any = if destination.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
            let listed =
                [destination.ip(), any].into_iter().find_map(|ip| self.directory.listener(ip, destination.port()));
            if let Some(name) = listed {
                return loaded(&self.gates, name).inspect(|gate| gate.usage.note());
            }
        }
        Found::Loaded(accepting.clone())
    }

    pub(crate) fn is_tunnel(&self, socket: &str) -> bool {
        self.gates.get(socket).is_some_and(|gate| gate.listener.binding == Binding::Tunnel)
    }

    pub(crate) fn site(&self, table: &str, authority: &str) -> Found<Arc<Site>> {
        let listed = self.directory.host(table, authority);
        listed.map_or(Found::Absent, |name| loaded(&self.sites, name)).inspect(|site| site.usage.note())
    }

    /// Whether one of the table's hosts has this address.
    pub(crate) fn lists_address(&self, table: &str, ip: IpAddr) -> bool {
        self.directory.has_domain(table, &if ip.is_ipv4() { ip.to_string() } else { format!("[{ip}]") })
    }

    pub(crate) fn pieces(&self) -> Vec<(Text, Piece)> {
        let local = self.local.iter().map(|local| (Name::Local.to_smolstr(), Piece::Local(local.clone())));
        let listeners = self.gates.iter().map(|(name, gate)| (name.clone(), Piece::Listener(gate.listener.clone())));
        let hosts = self.sites.iter().map(|(name, site)| (name.clone(), Piece::Host(site.router.host().clone())));
        let upstreams = self.upstreams.iter().flat_map(|(id, upstream)| {
            let endpoints = upstream.endpoints().map(|it| (Name::Endpoints(id).to_smolstr(), Piece::Endpoints(it)));
            [(Name::Upstream(id).to_smolstr(), Piece::Upstream(upstream.spec.clone()))].into_iter().chain(endpoints)
        });
        let mut pieces: Vec<_> = local.chain(listeners).chain(hosts).chain(upstreams).collect();
        pieces.sort_by(|(a, _), (b, _)| a.cmp(b));
        pieces
    }
}

fn loaded<T: Clone>(pieces: &FxHashMap<Text, T>, name: &Text) -> Found<T> {
    pieces.get(name).map_or_else(|| Found::Listed(name.clone()), |piece| Found::Loaded(piece.clone()))
}

impl<T> Found<T> {
    fn inspect(self, look: impl FnOnce(&T)) -> Self {
        if let Self::Loaded(piece) = &self {
            look(piece);
        }
        self
    }
}
