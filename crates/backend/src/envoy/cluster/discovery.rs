//! Where a cluster's endpoints come from.

use std::time::Duration;

use lateen_compile::Meters;
use lateen_model::{Discovery, Endpoint, EndpointGroup, Endpoints, Families};
use lateen_proto_envoy::envoy::{
    config::cluster::v3::{
        Cluster,
        cluster::{self, ClusterDiscoveryType, CustomClusterType, DiscoveryType, EdsClusterConfig, LbConfig, LbPolicy},
    },
    extensions::{
        clusters::{common::dns::v3::DnsLookupFamily, dns::v3::DnsCluster, dynamic_forward_proxy::v3 as forward_proxy},
        common::dynamic_forward_proxy::v3::DnsCacheConfig,
    },
};
use lateen_xds::ResourceType;
use prost::Name;

use crate::{
    envoy::endpoints::assignment,
    wire::{FOREVER, Needs, ads, any, duration},
};

/// Keeps the proxies of a mesh from all asking DNS at the same moment.
const DNS_JITTER: Duration = Duration::from_millis(100);

pub(crate) fn built_in(kind: DiscoveryType) -> Option<ClusterDiscoveryType> {
    Some(ClusterDiscoveryType::Type(kind.into()))
}

fn custom(name: &str, config: &impl Name) -> Option<ClusterDiscoveryType> {
    Some(ClusterDiscoveryType::ClusterType(CustomClusterType { name: name.into(), typed_config: Some(any(config)) }))
}

pub(crate) fn apply(cluster: &mut Cluster, discovery: &Discovery, meters: Meters, needs: &mut Needs) {
    cluster.cluster_discovery_type = match discovery {
        Discovery::Registry => {
            let service_name = needs.add(ResourceType::Endpoints, &cluster.name);
            cluster.eds_cluster_config = Some(EdsClusterConfig { eds_config: ads(Some(FOREVER)), service_name });
            built_in(DiscoveryType::Eds)
        }
        Discovery::Dns { endpoints, one_at_a_time, refresh, families } => {
            cluster.load_assignment = Some(assignment(&cluster.name, endpoints, meters));
            let config = DnsCluster {
                dns_refresh_rate: duration(*refresh),
                respect_dns_ttl: true,
                dns_jitter: duration(DNS_JITTER),
                dns_lookup_family: lookup_family(*families).into(),
                all_addresses_in_single_endpoint: *one_at_a_time,
                ..Default::default()
            };
            custom("envoy.cluster.dns", &config)
        }
        Discovery::Dialled { port } => {
            let moved = |port: u16| cluster::OriginalDstLbConfig {
                upstream_port_override: Some(port.into()),
                ..Default::default()
            };
            choose_by_itself(cluster, port.map(moved).map(LbConfig::OriginalDstLbConfig));
            // An idle host is forgotten after this, and its connections with it.
            cluster.cleanup_interval = duration(Duration::from_secs(3600));
            built_in(DiscoveryType::OriginalDst)
        }
        Discovery::RequestedHost { families } => {
            choose_by_itself(cluster, None);
            let config = forward_proxy::ClusterConfig {
                cluster_implementation_specifier: Some(
                    forward_proxy::cluster_config::ClusterImplementationSpecifier::DnsCacheConfig(dns_cache(*families)),
                ),
                // The model has already settled which names are checked.
                allow_insecure_cluster_options: true,
                ..Default::default()
            };
            custom("envoy.clusters.dynamic_forward_proxy", &config)
        }
        Discovery::Fixed { address, port } => {
            let (address, port) = (address.clone(), *port);
            let endpoint = Endpoint {
                hbone: None,
                address,
                alternates: Vec::new(),
                port,
                weight: 1,
                ready: true,
                mutual_tls: false,
                workload: None,
            };
            let group =
                EndpointGroup { priority: 0, locality: Default::default(), weight: 1, endpoints: vec![endpoint] };
            cluster.load_assignment = Some(assignment(&cluster.name, &Endpoints { groups: vec![group] }, meters));
            built_in(DiscoveryType::Static)
        }
        Discovery::Nowhere => built_in(DiscoveryType::Static),
    };
}

/// These kinds of cluster take no balancer.
fn choose_by_itself(cluster: &mut Cluster, config: Option<LbConfig>) {
    cluster.set_lb_policy(LbPolicy::ClusterProvided);
    (cluster.lb_config, cluster.common_lb_config) = (config, None);
}

fn lookup_family(families: Families) -> DnsLookupFamily {
    match families {
        Families::V4 => DnsLookupFamily::V4Only,
        Families::V6 => DnsLookupFamily::V6Only,
        Families::Both => DnsLookupFamily::All,
    }
}

/// Everything that names this cache must describe it in the same way.
pub(crate) fn dns_cache(families: Families) -> DnsCacheConfig {
    let family = match families {
        Families::V4 => cluster::DnsLookupFamily::V4Only,
        Families::V6 => cluster::DnsLookupFamily::V6Only,
        Families::Both => cluster::DnsLookupFamily::All,
    };
    DnsCacheConfig {
        name: format!("requested_hosts_{}", family.as_str_name()),
        dns_lookup_family: family.into(),
        ..Default::default()
    }
}
