//! Clusters.

pub(crate) mod balancing;
pub(crate) mod discovery;
mod protocol;
mod transport;

use lateen_compile::Meters;
use lateen_model::{Keepalive, Upstream, UpstreamId};
use lateen_proto_envoy::envoy::config::{
    cluster::v3::{
        CircuitBreakers, Cluster, UpstreamConnectionOptions,
        circuit_breakers::{Thresholds, thresholds},
    },
    core::v3::{BindConfig, ExtraSourceAddress, Metadata, TcpKeepalive},
};
use lateen_xds::{Resource, ResourceType};
use prost_types::{Value, value::Kind};

pub(super) use transport::plaintext;

use super::telemetry;
use crate::wire::{Needs, config_path, duration, fields, metadata, percent, socket_address};

/// With `tunnels`, some of its endpoints may come to be reached through HBONE.
pub(super) fn resource(upstream: &Upstream, meters: Meters, tunnels: bool) -> Resource {
    let mut needs = Needs::default();
    let mut cluster = message(upstream, meters, &mut needs);
    if tunnels {
        transport::admit_tunnels(&mut cluster, upstream);
    }
    Resource::new(ResourceType::Cluster, &cluster.name, vec![needs.chunk(&cluster)])
}

pub(super) fn message(upstream: &Upstream, meters: Meters, needs: &mut Needs) -> Cluster {
    let exchange = telemetry::upstream_exchange(meters, upstream);
    let name = upstream.id.to_string();
    let mut cluster = Cluster {
        // The semicolon lets a bootstrap's tag rules tell where a name with dots in it ends.
        alt_stat_name: format!("{};", upstream.stat_name.as_deref().unwrap_or(&name)),
        name,
        connect_timeout: upstream.pool.connect_timeout.and_then(duration),
        circuit_breakers: Some(circuit_breakers(upstream)),
        upstream_connection_options: upstream.pool.keepalive.map(keepalive),
        upstream_bind_config: bind_config(upstream),
        typed_extension_protocol_options: protocol::options(upstream).into_iter().collect(),
        metadata: istio_metadata(upstream, meters),
        ..Default::default()
    };
    balancing::apply(&mut cluster, upstream);
    discovery::apply(&mut cluster, &upstream.discovery, meters, needs);
    transport::apply(&mut cluster, upstream, exchange.is_some(), needs);
    cluster.filters.extend(exchange);
    cluster
}

/// Envoy's own limits are low, so no limit has to be spelt as the largest.
pub(crate) fn circuit_breakers(Upstream { pool, retry_budget, .. }: &Upstream) -> CircuitBreakers {
    let limit = |limit: Option<u32>| limit.or(Some(u32::MAX));
    let thresholds = Thresholds {
        max_connections: limit(pool.max_connections),
        max_pending_requests: limit(pool.max_pending_requests),
        max_requests: limit(pool.max_requests),
        max_retries: limit(pool.max_retries),
        retry_budget: retry_budget.map(|budget| thresholds::RetryBudget {
            budget_percent: percent(budget.share.as_percent()),
            budget_interval: budget.interval.and_then(duration),
            min_retry_concurrency: Some(budget.minimum),
        }),
        ..Default::default()
    };
    CircuitBreakers { thresholds: vec![thresholds], ..Default::default() }
}

fn keepalive(keepalive: Keepalive) -> UpstreamConnectionOptions {
    let seconds = |time: std::time::Duration| u32::try_from(time.as_secs()).ok().filter(|seconds| *seconds > 0);
    let tcp_keepalive = Some(TcpKeepalive {
        keepalive_probes: keepalive.probes,
        keepalive_time: keepalive.idle.and_then(seconds),
        keepalive_interval: keepalive.interval.and_then(seconds),
    });
    UpstreamConnectionOptions { tcp_keepalive, ..Default::default() }
}

fn bind_config(upstream: &Upstream) -> Option<BindConfig> {
    let (first, others) = upstream.sources.split_first()?;
    let others =
        others.iter().map(|ip| ExtraSourceAddress { address: Some(socket_address(ip, 0)), ..Default::default() });
    Some(BindConfig {
        source_address: Some(socket_address(first, 0)),
        extra_source_addresses: others.collect(),
        ..Default::default()
    })
}

/// Where Istio's telemetry filters and tools learn what a cluster is.
fn istio_metadata(upstream: &Upstream, meters: Meters) -> Option<Metadata> {
    let services = upstream.service.as_ref().map(|(key, name)| {
        let service = fields(
            [("host", key.host.as_str()), ("name", name), ("namespace", &key.namespace)].map(|(k, v)| (k, v.into())),
        );
        ("services", Value::from(vec![Value::from(Kind::StructValue(service))]))
    });
    let subset = match &upstream.id {
        UpstreamId::Outbound { subset, .. } if !subset.is_empty() => Some(("subset", subset.as_str().into())),
        _ => None,
    };
    let (config, measured) =
        (upstream.origin.as_ref().and_then(config_path), telemetry::cluster_metadata(meters, upstream));
    metadata("istio", fields([services, subset, config, measured].into_iter().flatten()))
}
