//! The TCP proxy.

use lateen_model::{Families, TcpForward};
use lateen_proto_envoy::envoy::{
    extensions::filters::network::{
        sni_dynamic_forward_proxy::v3::{FilterConfig, filter_config::PortSpecifier},
        tcp_proxy::v3::{
            TcpProxy,
            tcp_proxy::{ClusterSpecifier, TunnelingConfig, WeightedCluster, weighted_cluster::ClusterWeight},
        },
    },
    r#type::v3::{HashPolicy, hash_policy::PolicySpecifier},
};
use lateen_xds::ResourceType;

use super::cluster::discovery::dns_cache;
use crate::wire::{Needs, duration, text};

pub(super) fn proxy(forward: &TcpForward, needs: &mut Needs) -> TcpProxy {
    let clusters = match &forward.legs[..] {
        [(upstream, _)] => ClusterSpecifier::Cluster(needs.add(ResourceType::Cluster, upstream)),
        legs => {
            let clusters = legs.iter().map(|(upstream, weight)| ClusterWeight {
                name: needs.add(ResourceType::Cluster, upstream),
                weight: *weight,
                ..Default::default()
            });
            ClusterSpecifier::WeightedClusters(WeightedCluster { clusters: clusters.collect() })
        }
    };
    let by_source = HashPolicy { policy_specifier: Some(PolicySpecifier::SourceIp(Default::default())) };
    TcpProxy {
        stat_prefix: text(&forward.legs.first().map(|(upstream, _)| upstream)),
        cluster_specifier: Some(clusters),
        idle_timeout: forward.idle_timeout.and_then(duration),
        max_downstream_connection_duration: forward.max_age.and_then(duration),
        hash_policy: forward.hash_source_address.then_some(by_source).into_iter().collect(),
        tunneling_config: (forward.tunnel.as_ref()).map(|tunnel| TunnelingConfig {
            hostname: tunnel.authority.to_string(),
            use_post: tunnel.post,
            ..Default::default()
        }),
        ..Default::default()
    }
}

pub(super) fn server_name_resolver((families, port): (Families, u16)) -> FilterConfig {
    let port_specifier = Some(PortSpecifier::PortValue(port.into()));
    FilterConfig { dns_cache_config: Some(dns_cache(families)), port_specifier, ..Default::default() }
}
