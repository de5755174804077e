//! Workloads and services.

use lateen_model::{
    HBONE_PORT, Locality, ServiceKey,
    ambient::{Choice, Service, TunnelEnd, Workload},
};
use lateen_proto::workload::{self as wire, Addressed, Mode, Scope};
use lateen_xds::{Resource, ResourceType};

use super::{authorization, octets};
use crate::wire::{Needs, texts};

fn resource(name: &str, addressed: Addressed) -> Resource {
    let chunk = Needs::default().chunk(&wire::Address { addressed: Some(addressed) });
    Resource::new(ResourceType::Address, name, vec![chunk])
}

fn name(ServiceKey { namespace, host }: &ServiceKey) -> String {
    format!("{namespace}/{host}")
}

fn port(service_port: u16, target_port: u16) -> wire::Port {
    wire::Port { service_port: service_port.into(), target_port: target_port.into(), ..Default::default() }
}

fn waypoint(ServiceKey { namespace, host }: ServiceKey) -> wire::GatewayAddress {
    let service = wire::NamespacedHostname { namespace: namespace.into(), hostname: host.to_string() };
    wire::GatewayAddress { destination: Some(wire::Destination::Hostname(service)), hbone_mtls_port: HBONE_PORT.into() }
}

pub(super) fn workload(workload: Workload) -> Resource {
    let described = workload.described.unwrap_or_default();
    let [region, zone, subzone] = workload.locality.parts().map(ToString::to_string);
    let services = workload.services.iter().map(|(key, ports)| {
        (name(key), wire::PortList { ports: ports.iter().map(|(own, target)| port(*own, *target)).collect() })
    });
    let message = wire::Workload {
        uid: workload.uid.to_string(),
        workload_type: match described.name == workload.name {
            true => wire::WorkloadType::Pod,
            false => wire::WorkloadType::Deployment,
        }
        .into(),
        name: workload.name.into(),
        namespace: workload.namespace.into(),
        addresses: workload.addresses.into_iter().map(octets).collect(),
        hostname: workload.hostname.unwrap_or_default().to_string(),
        network: workload.network.into(),
        tunnel_protocol: workload.tunnel.map_or(wire::TunnelProtocol::None, |_| wire::TunnelProtocol::Hbone).into(),
        native_tunnel: workload.tunnel == Some(TunnelEnd::Itself),
        trust_domain: workload.trust_domain.into(),
        service_account: workload.account.unwrap_or_default().into(),
        waypoint: workload.waypoint.map(waypoint),
        network_gateway: None,
        node: workload.node.into(),
        canonical_name: described.canonical_service.to_string(),
        canonical_revision: described.canonical_revision.to_string(),
        workload_name: described.name.to_string(),
        services: services.collect(),
        authorization_policies: workload.policies.iter().map(authorization::name).collect(),
        status: if workload.ready { wire::WorkloadStatus::Healthy } else { wire::WorkloadStatus::Unhealthy }.into(),
        cluster_id: workload.cluster.into(),
        locality: (workload.locality != Locality::default()).then_some(wire::Locality { region, zone, subzone }),
        network_mode: if workload.host_network { wire::NetworkMode::HostNetwork } else { wire::NetworkMode::Standard }
            .into(),
        capacity: Some(workload.weight).filter(|weight| *weight != 1),
    };
    resource(&workload.uid, Addressed::Workload(Box::new(message)))
}

pub(super) fn service(service: Service) -> Resource {
    let addresses = service.addresses.iter().map(|block| wire::NetworkAddress {
        network: service.network.to_string(),
        address: octets(block.addr()),
        length: (block.prefix_len() < block.max_prefix_len()).then(|| block.prefix_len().into()),
    });
    let message = wire::Service {
        name: service.name.to_string(),
        namespace: service.key.namespace.to_string(),
        hostname: service.key.host.to_string(),
        addresses: addresses.collect(),
        ports: service.ports.iter().map(|(own, target)| port(*own, target.unwrap_or(0))).collect(),
        subject_alt_names: texts(&service.identities),
        load_balancing: Some(balancing(&service)).filter(|it| *it != wire::LoadBalancing::default()),
        waypoint: service.waypoint.map(waypoint),
        ip_families: wire::IpFamilies::Automatic.into(),
        canonical: service.canonical,
        ingress_use_waypoint: service.waypoint_for_gateways,
        visibility: if service.private { wire::Visibility::Namespace } else { wire::Visibility::Public }.into(),
    };
    resource(&name(&service.key), Addressed::Service(Box::new(message)))
}

fn balancing(service: &Service) -> wire::LoadBalancing {
    const NEARER: [Scope; 5] = [Scope::Network, Scope::Region, Scope::Zone, Scope::Subzone, Scope::Node];
    let (mode, scopes) = match service.choice {
        Choice::Any => (Mode::Unspecified, &[][..]),
        Choice::PreferZone => (Mode::Failover, &NEARER[..3]),
        Choice::PreferNode => (Mode::Failover, &NEARER[..]),
        Choice::OnlyNode => (Mode::Strict, &[Scope::Node][..]),
        Choice::Dialled => (Mode::Passthrough, &[][..]),
    };
    let health = if service.includes_unready { wire::HealthPolicy::AllowAll } else { wire::HealthPolicy::OnlyHealthy };
    wire::LoadBalancing {
        routing_preference: scopes.iter().map(|scope| i32::from(*scope)).collect(),
        mode: mode.into(),
        health_policy: health.into(),
    }
}
