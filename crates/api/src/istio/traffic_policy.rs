use std::collections::BTreeMap;
use std::time::Duration;

use super::PortSelector;
use crate::Text;

records! {
    pub struct TrafficPolicy {
        pub load_balancer: Option<LoadBalancer>,
        pub connection_pool: Option<ConnectionPool>,
        pub outlier_detection: Option<OutlierDetection>,
        pub tls: Option<ClientTls>,
        pub port_level_settings: Vec<PortTrafficPolicy>,
        pub tunnel: Option<Tunnel>,
        pub proxy_protocol: Option<ProxyProtocol>,
        pub retry_budget: Option<RetryBudget>,
    }

    pub struct PortTrafficPolicy {
        pub port: Option<PortSelector>,
        pub load_balancer: Option<LoadBalancer>,
        pub connection_pool: Option<ConnectionPool>,
        pub outlier_detection: Option<OutlierDetection>,
        pub tls: Option<ClientTls>,
    }

    pub struct Tunnel {
        /// `CONNECT`, `POST`, or empty for `CONNECT`.
        pub protocol: Text,
        pub target_host: Text => required,
        pub target_port: u16 => required,
    }

    pub struct ProxyProtocol {
        pub version: ProxyProtocolVersion,
    }

    pub struct RetryBudget {
        pub percent: Option<f64>,
        pub min_retry_concurrency: u32,
        pub budget_interval: Option<Duration>,
    }

    pub struct LoadBalancer {
        pub simple: Option<SimpleLoadBalancer>,
        pub consistent_hash: Option<ConsistentHash>,
        pub locality_lb_setting: Option<LocalityLbSetting>,
        pub zone_aware_lb_setting: Option<ZoneAwareLbSetting>,
        pub warmup_duration_secs: Option<Duration>,
        pub warmup: Option<Warmup>,
    }

    pub struct ConsistentHash {
        pub http_header_name: Option<Text>,
        pub http_cookie: Option<HttpCookie>,
        pub use_source_ip: Option<bool>,
        pub http_query_parameter_name: Option<Text>,
        pub ring_hash: Option<RingHash>,
        pub maglev: Option<Maglev>,
        pub minimum_ring_size: u64,
    }

    pub struct HttpCookie {
        pub name: Text => required,
        pub path: Text,
        pub ttl: Option<Duration>,
        pub attributes: Vec<CookieAttribute>,
    }

    pub struct CookieAttribute {
        pub name: Text => required,
        pub value: Text,
    }

    pub struct RingHash {
        pub minimum_ring_size: u64,
    }

    pub struct Maglev {
        pub table_size: u64,
    }

    pub struct Warmup {
        pub duration: Duration => required,
        pub minimum_percent: Option<f64>,
        pub aggression: Option<f64>,
    }

    pub struct LocalityLbSetting {
        pub distribute: Vec<Distribute>,
        pub failover: Vec<Failover>,
        pub failover_priority: Vec<Text>,
        pub enabled: Option<bool>,
    }

    pub struct ZoneAwareLbSetting {
        pub enabled: Option<bool>,
        pub failover: Vec<Failover>,
        pub failover_priority: Vec<Text>,
        pub min_cluster_size: Option<u64>,
    }

    pub struct Distribute {
        pub from: Text,
        pub to: BTreeMap<Text, u32>,
    }

    pub struct Failover {
        pub from: Text,
        pub to: Text,
    }

    pub struct ConnectionPool {
        pub tcp: Option<TcpSettings>,
        pub http: Option<HttpSettings>,
    }

    pub struct TcpSettings {
        pub max_connections: u32,
        pub connect_timeout: Option<Duration>,
        pub tcp_keepalive: Option<TcpKeepalive>,
        pub max_connection_duration: Option<Duration>,
        pub idle_timeout: Option<Duration>,
    }

    pub struct TcpKeepalive {
        pub probes: u32,
        pub time: Option<Duration>,
        pub interval: Option<Duration>,
    }

    pub struct HttpSettings {
        pub http1_max_pending_requests: u32,
        pub http2_max_requests: u32,
        pub max_requests_per_connection: u32,
        pub max_retries: u32,
        pub idle_timeout: Option<Duration>,
        pub h2_upgrade_policy: H2UpgradePolicy,
        pub use_client_protocol: bool,
        pub max_concurrent_streams: u32,
        pub http2_keep_alive: Option<Http2KeepAlive>,
    }

    pub struct Http2KeepAlive {
        pub interval: Option<Duration>,
        pub timeout: Option<Duration>,
    }

    pub struct OutlierDetection {
        pub consecutive_errors: u32,
        pub split_external_local_origin_errors: bool,
        pub consecutive_local_origin_failures: Option<u32>,
        pub consecutive_gateway_errors: Option<u32>,
        pub consecutive_5xx_errors: Option<u32>,
        pub interval: Option<Duration>,
        pub base_ejection_time: Option<Duration>,
        pub max_ejection_percent: u32,
        pub min_health_percent: u32,
        pub outlier_detection_http_error_codes: Vec<u16>,
    }

    pub struct ClientTls {
        pub mode: ClientTlsMode,
        pub client_certificate: Text,
        pub private_key: Text,
        pub ca_certificates: Text,
        pub credential_name: Text,
        pub subject_alt_names: Vec<Text>,
        pub sni: Text,
        pub insecure_skip_verify: Option<bool>,
        pub ca_crl: Text,
    }
}

enums! {
    pub enum ProxyProtocolVersion { V1 = "V1", V2 = "V2" }
    pub enum H2UpgradePolicy { Default = "DEFAULT", DoNotUpgrade = "DO_NOT_UPGRADE", Upgrade = "UPGRADE" }
    pub enum ClientTlsMode { Disable = "DISABLE", Simple = "SIMPLE", Mutual = "MUTUAL", IstioMutual = "ISTIO_MUTUAL" }
    pub enum SimpleLoadBalancer {
        Unspecified = "UNSPECIFIED",
        LeastConn = "LEAST_CONN",
        Random = "RANDOM",
        Passthrough = "PASSTHROUGH",
        RoundRobin = "ROUND_ROBIN",
        LeastRequest = "LEAST_REQUEST",
    }
}
