//! Services, workloads, and which workloads stand behind which service.

mod allocation;
mod definition;
mod lookup;
mod members;
mod port;
mod provider;
mod selection;
mod workload;

pub(crate) use definition::{Preference, Resolution, Service, definitions, entry_limit, subnet};
pub(crate) use lookup::{
    concrete, definitions_of_host, namespaces, preferred, service, services_in, services_named, whole_service,
};
pub(crate) use members::{Member, members};
pub(crate) use port::{Port, Protocol};
pub(crate) use provider::provider_slot;
pub(crate) use selection::{Served, served_ports, targets_of};
pub(crate) use workload::{Placement, Workload, default_network, workload};

use lateen_api::Kind;

use crate::{Engine, store::Resources};

pub(crate) fn add_indexes(engine: &mut Engine) {
    let is_service = |id: &lateen_api::ResourceId| matches!(id.kind, Kind::Service | Kind::ServiceEntry);
    engine.index::<Resources, _, _>(lookup::by_host, is_service);
    engine.index::<Resources, _, _>(lookup::by_namespace, is_service);
    engine.index::<Resources, _, _>(allocation::by_place, |id| id.kind == Kind::ServiceEntry);
    engine.index::<Resources, _, _>(selection::by_selector, is_service);
    engine.index::<Resources, _, _>(selection::selected, |id| matches!(id.kind, Kind::Pod | Kind::WorkloadEntry));
    engine.index::<Resources, _, _>(members::slices_by_service, |id| id.kind == Kind::EndpointSlice);
    engine.index::<Resources, _, _>(selection::by_listed_address, |id| {
        matches!(id.kind, Kind::EndpointSlice | Kind::ServiceEntry)
    });
}
