//! Services as a node proxy sees them. It serves every namespace, so `exportTo` hides nothing from it.

use std::sync::Arc;

use lateen_api::{Kind, Resource, ResourceId, mesh::Visibility};
use lateen_model::ambient::{self, Choice};

use super::{NodeEntry, waypoint_of_source};
use crate::{
    Cx,
    registry::{
        Preference, Resolution, Service, default_network, definitions, definitions_of_host, entry_limit, whole_service,
    },
    store,
};

fn limit(cx: &Cx, service: &Service) -> Visibility {
    if service.is_kubernetes() { Visibility::Public } else { entry_limit(cx, &service.key.namespace) }
}

/// The services that a Service or a ServiceEntry is a part of.
pub(super) fn services_of(cx: &Cx, source: &ResourceId) -> Vec<Arc<Service>> {
    let definitions = cx.get(definitions, source);
    let whole = definitions.values().filter_map(|service| cx.get(whole_service, &service.key));
    let is_real = |it: &Service| !matches!(it.resolution, Resolution::Alias(_)) && limit(cx, it) != Visibility::None;
    whole.filter(|service| service.sources.contains(source) && is_real(service)).collect()
}

/// Those that it is the first source of, and so speaks for.
pub(super) fn services_led_by(cx: &Cx, source: &ResourceId) -> Vec<Arc<Service>> {
    services_of(cx, source).into_iter().filter(|service| service.sources.first() == Some(source)).collect()
}

pub fn node_services(cx: &Cx, NodeEntry(source): &NodeEntry) -> Vec<ambient::Service> {
    if !matches!(source.kind, Kind::Service | Kind::ServiceEntry) {
        return Vec::new();
    }
    let waypoint = cx.get(waypoint_of_source, source);
    let includes_unready =
        matches!(store::resource(cx, source), Some(Resource::Service(it)) if it.spec.publish_not_ready_addresses);
    let services = services_led_by(cx, source).into_iter().map(|service| {
        let is_public = |service: &Service| limit(cx, service) == Visibility::Public;
        let rivals = definitions_of_host(cx, &service.key.host);
        ambient::Service {
            key: service.key.clone(),
            name: source.name.clone(),
            network: cx.get(default_network, &()),
            addresses: service.addresses.iter().copied().filter(|it| !it.addr().is_unspecified()).collect(),
            ports: service.ports.iter().map(|port| (port.number, port.numeric_target())).collect(),
            identities: service.identities.clone(),
            waypoint: waypoint.as_ref().map(|it| it.service.clone()),
            waypoint_for_gateways: waypoint.as_ref().is_some_and(|it| it.for_gateways),
            choice: match (&service.resolution, service.preference) {
                (Resolution::Dialled | Resolution::RequestedHost, _) if !service.is_kubernetes() => Choice::Dialled,
                _ if service.node_local => Choice::OnlyNode,
                (_, Some(Preference::SameZone)) => Choice::PreferZone,
                (_, Some(Preference::SameNode)) => Choice::PreferNode,
                (_, None) => Choice::Any,
            },
            includes_unready,
            canonical: rivals.iter().find(|it| is_public(it)).is_some_and(|first| first.key == service.key),
            private: !is_public(&service),
        }
    });
    services.collect()
}
