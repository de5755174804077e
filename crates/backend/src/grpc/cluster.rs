//! A client's clusters and endpoints.

use lateen_compile::{self as compile, Cx, Meters, Slot};
use lateen_model::{Balancer, Discovery, Endpoints, Upstream, UpstreamId, UpstreamTls, Verification};
use lateen_proto_envoy::envoy::{
    config::cluster::v3::{Cluster, LoadBalancingPolicy, cluster::DiscoveryType, load_balancing_policy::Policy},
    extensions::{
        load_balancing_policies::{
            least_request::v3::LeastRequest, round_robin::v3::RoundRobin, wrr_locality::v3::WrrLocality,
        },
        transport_sockets::tls::v3::{
            CertificateProviderPluginInstance, CertificateValidationContext, CommonTlsContext, UpstreamTlsContext,
            common_tls_context::ValidationContextType,
        },
    },
};
use lateen_xds::{Resource, ResourceType};

use crate::{
    envoy::{
        cluster::{balancing, circuit_breakers, discovery},
        endpoints,
        tls::{TLS_SOCKET, requirements, socket},
    },
    wire::{Needs, extension},
};

/// A channel waits for every cluster that its routes name. One that does not exist, or that gRPC cannot call as its
/// policy asks, is therefore sent without endpoints, and only its own calls fail.
pub(super) fn resources(cx: &Cx, (id, slot): &(UpstreamId, Option<Slot>)) -> Vec<Resource> {
    let (name, mut needs) = (id.to_string(), Needs::default());
    let upstream = slot.as_ref().and_then(|slot| compile::upstream(cx, slot));
    let upstream = upstream.filter(|upstream| !matches!(upstream.tls, UpstreamTls::Originate(_)));
    let mut cluster = upstream.as_ref().map(policy).unwrap_or_default();
    cluster.name.clone_from(&name);

    let mut resources = Vec::new();
    match (upstream.as_ref().map(|upstream| &upstream.discovery), slot) {
        // gRPC resolves one name for a cluster.
        (Some(Discovery::Dns { endpoints, .. }), _) => {
            let mut first = endpoints::assignment(&name, endpoints, Meters::None);
            first.endpoints.truncate(1);
            first.endpoints.iter_mut().for_each(|group| group.lb_endpoints.truncate(1));
            (cluster.load_assignment, cluster.cluster_discovery_type) =
                (Some(first), discovery::built_in(DiscoveryType::LogicalDns));
        }
        (found, slot) => {
            let known =
                slot.as_ref().filter(|_| found == Some(&Discovery::Registry)).map(|slot| compile::endpoints(cx, slot));
            resources.push(endpoints::resource(&name, known.as_deref().unwrap_or(&Endpoints::default()), Meters::None));
            discovery::apply(&mut cluster, &Discovery::Registry, Meters::None, &mut needs);
        }
    }
    resources.push(Resource::new(ResourceType::Cluster, &name, vec![needs.chunk(&cluster)]));
    resources
}

fn policy(upstream: &Upstream) -> Cluster {
    let mut cluster = Cluster { circuit_breakers: Some(circuit_breakers(upstream)), ..Default::default() };
    let ring = |minimum_size| balancing::balancer(Balancer::RingHash { minimum_size }, None);
    let hashing = match upstream.balancer {
        Some(Balancer::RingHash { minimum_size }) => Some(ring(minimum_size)),
        Some(Balancer::Maglev { .. }) => Some(ring(None)),
        _ => None,
    };
    if let Some((policy, config)) = hashing {
        cluster.set_lb_policy(policy);
        cluster.lb_config = config;
    }
    cluster.load_balancing_policy = (upstream.balancer == Some(Balancer::LeastRequest)).then(least_request);
    // Only a rule turns mutual TLS on: a library whose bootstrap has no certificates would reject the cluster.
    if let UpstreamTls::Mesh(tls) = &upstream.tls {
        let context = mesh_tls(tls.verification.as_ref().unwrap_or(&Verification::default()));
        cluster.transport_socket =
            Some(socket(TLS_SOCKET, &UpstreamTlsContext { common_tls_context: Some(context), ..Default::default() }));
    }
    cluster
}

/// Not every library has it, and each takes the first in a list that it knows.
fn least_request() -> LoadBalancingPolicy {
    let list = |configs: Vec<_>| LoadBalancingPolicy {
        policies: configs.into_iter().map(|config| Policy { typed_extension_config: Some(config) }).collect(),
    };
    let within_locality = list(vec![
        extension("envoy.load_balancing_policies.least_request", &LeastRequest::default()),
        extension("envoy.load_balancing_policies.round_robin", &RoundRobin::default()),
    ]);
    list(vec![extension(
        "envoy.load_balancing_policies.wrr_locality",
        &WrrLocality { endpoint_picking_policy: Some(within_locality) },
    )])
}

/// The certificates come from the provider `default` in the library's bootstrap.
pub(super) fn mesh_tls(verification: &Verification) -> CommonTlsContext {
    let provided = |name: &str| {
        Some(CertificateProviderPluginInstance { instance_name: "default".into(), certificate_name: name.into() })
    };
    let validation = CertificateValidationContext {
        ca_certificate_provider_instance: provided("ROOTCA"),
        ..requirements(verification)
    };
    CommonTlsContext {
        tls_certificate_provider_instance: provided("default"),
        validation_context_type: Some(ValidationContextType::ValidationContext(validation)),
        ..Default::default()
    }
}
