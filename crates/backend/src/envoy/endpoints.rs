//! Endpoint sets.

use lateen_model::{Endpoint, Endpoints};
use lateen_proto_envoy::envoy::config::{
    core::v3::{HealthStatus, Locality},
    endpoint::v3::{self as wire, ClusterLoadAssignment, LbEndpoint, LocalityLbEndpoints, lb_endpoint::HostIdentifier},
};
use lateen_xds::{Resource, ResourceType};
use prost_types::Struct;

use crate::wire::{Needs, address, fields, metadata};

pub(crate) fn resource(name: &str, endpoints: &Endpoints) -> Resource {
    Resource::new(ResourceType::Endpoints, name, vec![Needs::default().chunk(&assignment(name, endpoints))])
}

pub(crate) fn assignment(name: &str, endpoints: &Endpoints) -> ClusterLoadAssignment {
    let groups = endpoints.groups.iter().map(|group| {
        let [region, zone, sub_zone] = group.locality.parts().map(ToString::to_string);
        LocalityLbEndpoints {
            locality: Some(Locality { region, zone, sub_zone }),
            lb_endpoints: group.endpoints.iter().map(endpoint).collect(),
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

fn endpoint(endpoint: &Endpoint) -> LbEndpoint {
    let alternates =
        endpoint.alternates.iter().map(|it| wire::endpoint::AdditionalAddress { address: address(it, endpoint.port) });
    let host = wire::Endpoint {
        address: address(&endpoint.address, endpoint.port),
        additional_addresses: alternates.collect(),
        ..Default::default()
    };
    LbEndpoint {
        host_identifier: Some(HostIdentifier::Endpoint(host)),
        health_status: if endpoint.ready { HealthStatus::Healthy } else { HealthStatus::Unhealthy }.into(),
        metadata: endpoint
            .mutual_tls
            .then(mutual_tls_mark)
            .and_then(|mark| metadata("envoy.transport_socket_match", mark)),
        load_balancing_weight: Some(endpoint.weight),
    }
}
