//! Endpoint sets.

use std::collections::BTreeMap;

use lateen_compile::Meters;
use lateen_model::{Endpoint, Endpoints};
use lateen_proto_envoy::envoy::config::{
    core::v3::{HealthStatus, Locality, Metadata},
    endpoint::v3::{self as wire, ClusterLoadAssignment, LbEndpoint, LocalityLbEndpoints, lb_endpoint::HostIdentifier},
};
use lateen_xds::{Resource, ResourceType};
use prost_types::Struct;

use super::{telemetry, tunnel};
use crate::wire::{Needs, address, fields};

pub(crate) fn resource(name: &str, endpoints: &Endpoints, meters: Meters) -> Resource {
    Resource::new(ResourceType::Endpoints, name, vec![Needs::default().chunk(&assignment(name, endpoints, meters))])
}

pub(crate) fn assignment(name: &str, endpoints: &Endpoints, meters: Meters) -> ClusterLoadAssignment {
    let groups = endpoints.groups.iter().map(|group| {
        let [region, zone, sub_zone] = group.locality.parts().map(ToString::to_string);
        LocalityLbEndpoints {
            locality: Some(Locality { region, zone, sub_zone }),
            lb_endpoints: group.endpoints.iter().map(|it| endpoint(it, meters)).collect(),
            load_balancing_weight: Some(group.weight),
            priority: group.priority,
            ..Default::default()
        }
    });
    ClusterLoadAssignment { cluster_name: name.into(), endpoints: groups.collect(), ..Default::default() }
}

/// What an endpoint that accepts mutual TLS is marked with, and its cluster's TLS settings look for.
pub(super) fn mutual_tls_mark() -> Struct {
    fields([("tlsMode", "istio".into())])
}

fn endpoint(endpoint: &Endpoint, meters: Meters) -> LbEndpoint {
    let alternates =
        endpoint.alternates.iter().map(|it| wire::endpoint::AdditionalAddress { address: address(it, endpoint.port) });
    let mut host = wire::Endpoint {
        address: address(&endpoint.address, endpoint.port),
        additional_addresses: alternates.collect(),
        ..Default::default()
    };
    let (mut mark, mut noted) = (endpoint.mutual_tls.then(mutual_tls_mark), None);
    if let Some((entrance, metadata)) = tunnel::entrance(endpoint) {
        host = wire::Endpoint { address: Some(entrance), ..Default::default() };
        (mark, noted) = (Some(tunnel::mark()), Some((tunnel::NAME.into(), metadata)));
    }
    let mark = mark.map(|mark| ("envoy.transport_socket_match".into(), mark));
    let workload = endpoint.workload.as_ref().and_then(|workload| telemetry::endpoint_metadata(meters, workload));
    let filter_metadata =
        BTreeMap::from_iter(mark.into_iter().chain(noted).chain(workload.map(|it| ("istio".into(), fields([it])))));
    LbEndpoint {
        host_identifier: Some(HostIdentifier::Endpoint(host)),
        health_status: if endpoint.ready { HealthStatus::Healthy } else { HealthStatus::Unhealthy }.into(),
        metadata: (!filter_metadata.is_empty()).then(|| Metadata { filter_metadata, ..Default::default() }),
        load_balancing_weight: Some(endpoint.weight),
    }
}
