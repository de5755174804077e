//! The filters of Istio's build of Envoy. Their messages are in no registry's package, so they are sent as typed structs.

use lateen_model::{
    Direction,
    telemetry::{Metrics, Workload},
};
use lateen_proto_envoy::envoy::{
    config::{cluster::v3 as cluster, listener::v3::Filter},
    extensions::filters::network::http_connection_manager::v3::HttpFilter,
};
use prost_types::{Struct, Value};
use serde_json::json;

use crate::{
    envoy::{http, network_filter, tls::alpn::PEER_EXCHANGE},
    wire::{any, json_object},
};

pub(super) const EXTENSIONS: [&str; 4] = [
    "envoy.filters.http.istio_stats",
    "envoy.filters.http.peer_metadata",
    "envoy.filters.network.istio_stats",
    "envoy.filters.network.metadata_exchange",
];
const STATS: &str = "istio.stats";
const EXCHANGE: &str = "istio.metadata_exchange";

#[derive(prost::Message)]
struct TypedStruct {
    #[prost(string, tag = "1")]
    type_url: String,
    #[prost(message, optional, tag = "2")]
    value: Option<Struct>,
}

impl prost::Name for TypedStruct {
    const NAME: &str = "TypedStruct";
    const PACKAGE: &str = "udpa.type.v1";

    fn type_url() -> String {
        format!("type.googleapis.com/{}", Self::full_name())
    }
}

fn typed(message: &str, value: serde_json::Value) -> TypedStruct {
    TypedStruct { type_url: format!("type.googleapis.com/{message}"), value: Some(json_object(value)) }
}

pub(super) fn http_stats(metrics: &Metrics) -> HttpFilter {
    http::filter(STATS, &stats(metrics))
}

pub(super) fn tcp_stats(metrics: &Metrics) -> Filter {
    network_filter(STATS, &stats(metrics))
}

fn stats(metrics: &Metrics) -> TypedStruct {
    let overrides = metrics.overrides.iter().map(|(metric, change)| {
        let set = change.labels.iter().filter_map(|(name, value)| Some((name.as_str(), value.as_ref()?.text.as_str())));
        let removed = change.labels.iter().filter(|(_, value)| value.is_none()).map(|(name, _)| name.as_str());
        let (set, removed) = (serde_json::Value::from_iter(set), serde_json::Value::from_iter(removed));
        json!({"name": metric.name(), "drop": change.disabled, "dimensions": set, "tags_to_remove": removed})
    });
    let config = json!({
        "disable_host_header_fallback": !metrics.host_fallback,
        "tcp_reporting_duration": format!("{:.3}s", metrics.tcp_interval.as_secs_f64()),
        "metrics": Vec::from_iter(overrides),
    });
    typed("stats.PluginConfig", config)
}

pub(super) fn http_exchange(direction: Direction, discreet: bool) -> HttpFilter {
    let by_headers = json!([{"istio_headers": {}}]);
    let config = match direction {
        Direction::Inbound => json!({"downstream_discovery": by_headers, "downstream_propagation": by_headers}),
        Direction::Outbound => json!({
            "upstream_discovery": by_headers,
            "upstream_propagation": [{"istio_headers": {"skip_external_clusters": discreet}}],
        }),
    };
    http::filter(EXCHANGE, &typed("io.istio.http.peer_metadata.Config", config))
}

/// It acts only on a connection whose handshake agreed on the protocol.
fn exchange() -> TypedStruct {
    typed("envoy.tcp.metadataexchange.config.MetadataExchange", json!({"protocol": PEER_EXCHANGE}))
}

pub(super) fn tcp_exchange() -> Filter {
    network_filter(EXCHANGE, &exchange())
}

pub(super) fn upstream_exchange() -> cluster::Filter {
    cluster::Filter { name: EXCHANGE.into(), typed_config: Some(any(&exchange())), ..Default::default() }
}

pub(super) fn endpoint_metadata(workload: &Workload) -> (&'static str, Value) {
    let Workload { name, namespace, canonical_service, canonical_revision, cluster, .. } = workload;
    ("workload", format!("{name};{namespace};{canonical_service};{canonical_revision};{cluster}").into())
}
