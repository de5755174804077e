//! Envoy's bootstrap. It uses nothing that stock Envoy lacks, and keeps the names that Istio's has.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::path::Path;

use serde_json::{Value, json};

use super::workload;
use crate::agent::Settings;
use crate::agent::status::READY_PATH;

const RENAME: &str = include_str!("rename.lua");
/// A series of the standard metrics is dropped once it has been idle for one or two of these.
const EVICTION_INTERVAL: &str = "900s";

/// The statistics that are kept: how a name is matched, the names that always are, and where a user adds more.
const STATISTICS: [(&str, &[&str], &str); 3] = [
    (
        "prefix",
        &["cluster_manager", "listener_manager", "server", "cluster.xds-grpc", "wasm", "istio", "reporter="],
        "Prefixes",
    ),
    ("suffix", &["rbac.allowed", "rbac.denied", "shadow_allowed", "shadow_denied", "downstream_cx_active"], "Suffixes"),
    ("safe_regex", &[r"vhost\..*\.route\..*", ARRIVALS], "Regexps"),
];
const ARRIVALS: &str = r"http\.inbound_.*\.downstream_rq_total|listener\..*_15006\.downstream_cx_total";

pub(super) fn build(settings: &Settings) -> Value {
    let loopback = settings.pod.loopback();
    let admin = socket(loopback, settings.proxy.proxy_admin_port);
    // With no timeout, Envoy is not ready until it has been configured.
    let ads = json!({"ads": {}, "initial_fetch_timeout": "0s", "resource_api_version": "V3"});
    let mut clusters = vec![
        cluster("prometheus_stats", &admin),
        cluster("agent", &socket(loopback, settings.proxy.status_port)),
        grpc_cluster("sds-grpc", &settings.sds_socket),
        grpc_cluster("xds-grpc", &settings.xds_socket()),
    ];
    let mut cluster_manager = json!({"enable_deferred_cluster_creation": true});
    if settings.envoy.discovers_itself {
        let endpoints = json!({"eds_config": {"ads": {}, "resource_api_version": "V3"}});
        clusters.push(json!({"name": "local_cluster", "type": "EDS", "eds_cluster_config": endpoints}));
        cluster_manager["local_cluster_name"] = "local_cluster".into();
    }
    let listeners = [
        listener(settings, settings.envoy.status_port, READY_PATH, "agent", None),
        listener(settings, settings.envoy.prometheus_port, "/stats/prometheus", "prometheus_stats", Some(RENAME)),
    ];
    let internal_listener = "bootstrap.internal_listener.v3.InternalListener";
    let mut node = settings.node.clone();
    node["metadata"]["PEER_METADATA"] = workload::introduction(&node["metadata"]).into();
    json!({
        "node": node,
        "admin": {"address": admin},
        "bootstrap_extensions": [extension("envoy.bootstrap.internal_listener", internal_listener, json!({}))],
        "layered_runtime": {"layers": [
            {"name": "global config", "static_layer": runtime(settings)},
            {"name": "admin", "admin_layer": {}},
        ]},
        "overload_manager": {"resource_monitors": [connection_limit(settings)]},
        "stats_config": {"stats_matcher": {"inclusion_list": {"patterns": kept_statistics(settings)}}},
        "stats_eviction_interval": EVICTION_INTERVAL,
        "cluster_manager": cluster_manager,
        "static_resources": {"clusters": clusters, "listeners": listeners},
        "dynamic_resources": {
            "cds_config": ads,
            "lds_config": ads,
            "ads_config": {
                "api_type": "DELTA_GRPC",
                "transport_api_version": "V3",
                "set_node_on_first_message_only": true,
                "grpc_services": [{"envoy_grpc": {"cluster_name": "xds-grpc"}}],
            },
        },
    })
}

fn runtime(settings: &Settings) -> Value {
    let mut values = json!({"re2.max_program_size.error_level": 32768});
    for (key, text) in &settings.proxy.runtime_values {
        // Envoy takes no string for a switch or a number.
        let typed = text.parse::<Value>().ok().filter(|value| value.is_boolean() || value.is_number());
        values[key.as_str()] = typed.unwrap_or_else(|| text.as_str().into());
    }
    values
}

/// In effect none, unless the user sets one. Envoy warns if it is left unsaid.
fn connection_limit(settings: &Settings) -> Value {
    let configured = settings.proxy.runtime_values.get("overload.global_downstream_max_connections");
    let limit = configured.and_then(|text| text.parse().ok()).unwrap_or(i32::MAX);
    let message = "resource_monitors.downstream_connections.v3.DownstreamConnectionsConfig";
    let config = json!({"max_active_downstream_connections": limit});
    extension("envoy.resource_monitors.global_downstream_max_connections", message, config)
}

fn kept_statistics(settings: &Settings) -> Vec<Value> {
    let mut patterns = Vec::new();
    for (kind, required, plural) in STATISTICS {
        let configured = settings.proxy.proxy_stats_matcher.as_ref().map(|lists| &lists[format!("inclusion{plural}")]);
        let configured = configured.and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
        let annotated = settings.pod.annotations.get(&format!("sidecar.istio.io/statsInclusion{plural}"));
        let annotated = annotated.into_iter().flat_map(|list| list.split(',')).map(str::trim);
        for text in required.iter().copied().chain(configured).chain(annotated).filter(|text| !text.is_empty()) {
            let text = text.replace("{pod_ip}", &settings.pod.ip.to_string());
            patterns.push(if kind == "safe_regex" { json!({kind: {"regex": text}}) } else { json!({kind: text}) });
        }
    }
    patterns
}

/// Passes on one path and no other, since what is behind it trusts callers on loopback.
fn listener(settings: &Settings, port: u16, path: &str, cluster: &str, script: Option<&str>) -> Value {
    let script = script.map(|text| json!({"default_source_code": {"inline_string": text}}));
    let script = script.map(|config| extension("envoy.filters.http.lua", "filters.http.lua.v3.Lua", config));
    let router = extension("envoy.filters.http.router", "filters.http.router.v3.Router", json!({}));
    let route = json!({"match": {"path": path}, "route": {"cluster": cluster}});
    let manager = json!({
        "stat_prefix": cluster,
        "route_config": {"virtual_hosts": [{"name": "backend", "domains": ["*"], "routes": [route]}]},
        "http_filters": Vec::from_iter(script.into_iter().chain([router])),
    });
    let manager_type = "filters.network.http_connection_manager.v3.HttpConnectionManager";
    let filter = extension("envoy.filters.network.http_connection_manager", manager_type, manager);
    let (v4, v6) = (socket(Ipv4Addr::UNSPECIFIED.into(), port), socket(Ipv6Addr::UNSPECIFIED.into(), port));
    let has_v4 = settings.pod.loopback().is_ipv4();
    let is_dual_stack = has_v4 && settings.pod.ips.iter().any(IpAddr::is_ipv6);
    json!({
        "name": format!("{}_{port}", if has_v4 { "0.0.0.0" } else { "::" }),
        "address": if has_v4 { &v4 } else { &v6 },
        "additional_addresses": Vec::from_iter(is_dual_stack.then(|| json!({"address": v6}))),
        // A proxy under load must still be seen to be alive.
        "ignore_global_conn_limit": true,
        "bypass_overload_manager": true,
        "filter_chains": [{"filters": [filter]}],
    })
}

fn cluster(name: &str, address: &Value) -> Value {
    let endpoints = json!([{"lb_endpoints": [{"endpoint": {"address": address}}]}]);
    json!({"name": name, "connect_timeout": "1s", "load_assignment": {"cluster_name": name, "endpoints": endpoints}})
}

fn grpc_cluster(name: &str, path: &Path) -> Value {
    let options_type = "envoy.extensions.upstreams.http.v3.HttpProtocolOptions";
    let mut cluster = cluster(name, &json!({"pipe": {"path": path.display().to_string()}}));
    cluster["typed_extension_protocol_options"][options_type] = json!({
        "@type": format!("type.googleapis.com/{options_type}"),
        "explicit_http_config": {"http2_protocol_options": {}},
    });
    // Each secret has a stream, and the default allows 1,024.
    cluster["circuit_breakers"] = json!({"thresholds": [{"max_requests": 100_000, "max_pending_requests": 100_000}]});
    cluster
}

fn socket(ip: IpAddr, port: u16) -> Value {
    json!({"socket_address": {"address": ip.to_string(), "port_value": port}})
}

fn extension(name: &str, message: &str, mut config: Value) -> Value {
    config["@type"] = format!("type.googleapis.com/envoy.extensions.{message}").into();
    json!({"name": name, "typed_config": config})
}
