//! Ambient mode: what node proxies are told, which waypoint stands before what, and what a waypoint does.

mod binding;
mod clauses;
mod policies;
mod services;
mod waypoint;
mod workloads;

pub(crate) use binding::{Detour, WAYPOINT_CLASS, detour, own_gateway, waypoint_of_source, wish_of};
use lateen_api::{Kind, ResourceId};
use lateen_model::Text;
pub use policies::{node_policy, strict_policy};
pub use services::node_services;
pub use waypoint::{waypoint_surface, waypoint_tls, workload_upstreams};
pub use workloads::{node_workloads, shares_node};

use crate::{
    Account, Cx, Engine,
    registry::workload,
    store::{self, Resources},
};

/// Few enough that joining them is quick, and enough that one is small in the largest mesh.
const ADDRESS_PAGES: u64 = 256;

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
}

fn filed(cx: &Cx, id: &ResourceId) -> Vec<(Shelf, ResourceId)> {
    let page = || {
        let hash = |text: &Text| xxhash_rust::xxh3::xxh3_64(text.as_bytes());
        Shelf::Page(NodePage::Addresses(hash(&id.namespace).wrapping_add(hash(&id.name)) % ADDRESS_PAGES))
    };
    let shelves = match id.kind {
        _ if !cx.get(store::is_discovered, &id.namespace) => [None, None, None],
        Kind::AuthorizationPolicy | Kind::PeerAuthentication => [Some(Shelf::Page(NodePage::Policies)), None, None],
        Kind::Service | Kind::ServiceEntry => {
            [Some(page()), cx.get(waypoint_of_source, id).map(|it| Shelf::Behind(it.gateway)), None]
        }
        _ => {
            let Some(workload) = cx.get(workload, id) else { return Vec::new() };
            let account = workload.account.clone().filter(|_| workload.is_pod);
            [
                Some(page()),
                binding::waypoint_of_workload(cx, &workload).map(|it| Shelf::Behind(it.gateway)),
                account.map(|name| Shelf::PodsOf(Account { namespace: id.namespace.clone(), name })),
            ]
        }
    };
    shelves.into_iter().flatten().map(|shelf| (shelf, id.clone())).collect()
}

pub(crate) fn add_indexes(engine: &mut Engine) {
    use Kind::{AuthorizationPolicy, PeerAuthentication, Pod, Service, ServiceEntry, WorkloadEntry};
    engine.index::<Resources, _, _>(filed, |id| {
        matches!(id.kind, Pod | WorkloadEntry | Service | ServiceEntry | AuthorizationPolicy | PeerAuthentication)
    });
}
