//! The few fields of Envoy's JSON that the tables show. Any may be absent.

use std::collections::BTreeMap;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use crate::dump::AccessAction;

macro_rules! messages {
    ($($name:ident { $($(#[$how:meta])* $field:ident: $kind:ty),* $(,)? })*) => {$(
        #[derive(Default, Deserialize)]
        #[serde(default)]
        pub(super) struct $name { $($(#[$how])* pub(super) $field: $kind),* }
    )*};
}

messages! {
    Dump { configs: Vec<Section>, cluster_statuses: Vec<Value> }
    // Every kind of section at once: no two have a field of the same name.
    Section {
        bootstrap: Option<Value>,
        static_clusters: Vec<Held>,
        dynamic_active_clusters: Vec<Held>,
        static_listeners: Vec<Held>,
        dynamic_listeners: Vec<DynamicListener>,
        dynamic_route_configs: Vec<Held>,
        static_endpoint_configs: Vec<Held>,
        dynamic_endpoint_configs: Vec<Held>,
        dynamic_active_secrets: Vec<Value>,
        dynamic_warming_secrets: Vec<Value>,
    }
    Held { #[serde(alias = "listener", alias = "route_config", alias = "endpoint_config")] cluster: Value }
    DynamicListener { active_state: Option<Held> }

    Address { socket_address: Option<SocketAddress>, pipe: Option<Pipe> }
    SocketAddress { address: String, port_value: u16 }
    Pipe { path: String }
    Addressed { address: Address }
    Metadata { filter_metadata: FilterMetadata }
    FilterMetadata { istio: IstioMetadata }
    IstioMetadata { config: String }
    Named { name: String }

    Listener {
        address: Address,
        additional_addresses: Vec<Addressed>,
        filter_chains: Vec<Chain>,
        default_filter_chain: Option<Chain>,
    }
    Chain { filter_chain_match: ChainMatch, filters: Vec<Filter> }
    ChainMatch {
        destination_port: Option<u16>,
        prefix_ranges: Vec<Block>,
        server_names: Vec<String>,
        transport_protocol: String,
        application_protocols: Vec<String>,
    }
    Block { address_prefix: String, prefix_len: u8 }
    Filter { name: String, typed_config: Value }
    HttpManager { rds: Option<Rds>, route_config: Option<Value>, http_filters: Vec<Filter> }
    Rds { route_config_name: String }
    Forward { cluster: Option<String>, weighted_clusters: Weighted }
    Weighted { clusters: Vec<Named> }
    Rbac { rules: Option<Rules>, shadow_rules: Rules, shadow_rules_stat_prefix: String }
    Rules { action: AccessAction, policies: BTreeMap<String, IgnoredAny> }

    RouteTable { virtual_hosts: Vec<Host> }
    Host { name: String, domains: Vec<String>, routes: Vec<Route> }
    Route { #[serde(rename = "match")] matches: RouteMatch, route: Forward, metadata: Metadata }
    RouteMatch {
        prefix: String,
        path: Option<String>,
        path_separated_prefix: Option<String>,
        safe_regex: Option<Regex>,
    }
    Regex { regex: String }

    Cluster { #[serde(rename = "type")] kind: Option<String>, cluster_type: Option<Filter>, metadata: Metadata }
    ClusterStatus { name: String, host_statuses: Vec<Value> }
    HostStatus { address: Address, health_status: Health }
    Health { eds_health_status: Option<String>, failed_outlier_check: bool }
    Assignment { cluster_name: String, endpoints: Vec<Locality> }
    Locality { lb_endpoints: Vec<Value> }
    Member { endpoint: Addressed, health_status: Option<String> }

    HeldSecret { name: String, secret: Secret }
    Secret { tls_certificate: KeyPair, validation_context: Option<Validation> }
    KeyPair { certificate_chain: Data }
    Validation { trusted_ca: Data }
    Data { inline_bytes: String, inline_string: String }
}
