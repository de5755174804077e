//! Ambient mode: what node proxies are told, which waypoint stands before what, and what a waypoint does.

mod binding;
mod clauses;
mod losses;
mod policies;
mod services;
mod waypoint;
mod workloads;

pub(crate) use binding::{Detour, WAYPOINT_CLASS, detour, is_waypoint, own_gateway, waypoint_of_source, wish_of};
use lateen_api::{Kind, ResourceId};
use lateen_model::{Discovery, HttpVersion, Pool, Text, Upstream, UpstreamId, UpstreamTls};
pub use losses::{Loss, losses};
pub(crate) use policies::policies_for;
pub use policies::{node_policy, strict_policy};
pub use services::node_services;
pub use waypoint::{waypoint_surface, waypoint_tls, workload_upstreams};
pub use workloads::{node_workloads, shares_node};

use crate::{
    Account, Cx, Engine,
    policy::Policy,
    proxy::Tunnels,
    registry::workload,
    store::{self, Resources},
    tls,
    upstream::limits,
};

/// Few enough that joining them is quick, and enough that one is small in the largest mesh.
const ADDRESS_PAGES: u64 = 256;
/// No HBONE server takes fewer.
const STREAMS_PER_TUNNEL: u32 = 100;

/// A share of the resources that node proxies are told about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NodePage {
    Addresses(u64),
    Policies,
}

impl NodePage {
    pub fn of_addresses() -> impl Iterator<Item = Self> {
        (0..ADDRESS_PAGES).map(Self::Addresses)
    }

    pub fn entries(self, cx: &Cx) -> Vec<NodeEntry> {
        cx.lookup(filed, &Shelf::Page(self)).iter().cloned().map(NodeEntry).collect()
    }
}

/// What some workloads, services or a policy come from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NodeEntry(ResourceId);

/// One index serves them all, since each further one would cost memory for every pod of every mesh.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Shelf {
    Page(NodePage),
    /// The services and workloads that use this Gateway as their waypoint.
    Behind(ResourceId),
    PodsOf(Account),
    /// Has one entry, for as long as anything is reached through HBONE.
    Tunnels,
}

fn filed(cx: &Cx, id: &ResourceId) -> Vec<(Shelf, ResourceId)> {
    let page = || {
        let hash = |text: &Text| xxhash_rust::xxh3::xxh3_64(text.as_bytes());
        Shelf::Page(NodePage::Addresses(hash(&id.namespace).wrapping_add(hash(&id.name)) % ADDRESS_PAGES))
    };
    let mut takes_tunnels = false;
    let shelves = match id.kind {
        _ if !cx.get(store::is_discovered, &id.namespace) => [None, None, None],
        Kind::AuthorizationPolicy | Kind::PeerAuthentication => [Some(Shelf::Page(NodePage::Policies)), None, None],
        Kind::Service | Kind::ServiceEntry => {
            [Some(page()), cx.get(waypoint_of_source, id).map(|it| Shelf::Behind(it.gateway)), None]
        }
        _ => {
            let Some(workload) = cx.get(workload, id) else { return Vec::new() };
            takes_tunnels = workload.tunnel.is_some();
            let account = workload.account.clone().filter(|_| workload.is_pod);
            [
                Some(page()),
                binding::waypoint_of_workload(cx, &workload).map(|it| Shelf::Behind(it.gateway)),
                account.map(|name| Shelf::PodsOf(Account { namespace: id.namespace.clone(), name })),
            ]
        }
    };
    takes_tunnels |= shelves.iter().any(|shelf| matches!(shelf, Some(Shelf::Behind(_))));
    let own = shelves.into_iter().flatten().map(|shelf| (shelf, id.clone()));
    own.chain(takes_tunnels.then(|| (Shelf::Tunnels, store::mesh_id()))).collect()
}

/// Whether any of the proxy's endpoints may have a tunnel. It is the same for all, so that it seldom changes.
pub fn uses_tunnels(cx: &Cx, (): &()) -> bool {
    !cx.lookup(filed, &Shelf::Tunnels).is_empty() && cx.ask(Tunnels)
}

/// The connections that carry a proxy's tunnels. Whom each has to reach is up to its endpoint.
pub fn tunnel_upstream(cx: &Cx) -> Option<Upstream> {
    cx.get(uses_tunnels, &()).then(|| Upstream {
        http: HttpVersion::Http2,
        tls: UpstreamTls::Mesh(tls::mesh_client(None, Vec::new())),
        pool: Pool { max_streams: Some(STREAMS_PER_TUNNEL), ..limits(&Policy::default(), &store::mesh(cx).spec) },
        ..Upstream::new(UpstreamId::Passthrough, Discovery::Dialled { port: None })
    })
}

pub(crate) fn add_indexes(engine: &mut Engine) {
    use Kind::{AuthorizationPolicy, PeerAuthentication, Pod, Service, ServiceEntry, WorkloadEntry};
    engine.index::<Resources, _, _>(filed, |id| {
        matches!(id.kind, Pod | WorkloadEntry | Service | ServiceEntry | AuthorizationPolicy | PeerAuthentication)
    });
}
