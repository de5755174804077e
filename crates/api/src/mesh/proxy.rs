use std::time::Duration;

use serde_json::Value;

use super::{ProxyTracing, TracingServiceName};
use crate::{Labels, Text, kube::Names};

records! {
    pub struct ProxyConfig {
        pub interception_mode: InterceptionMode,
        pub proxy_metadata: Labels,
        pub gateway_topology: Option<Topology>,
        pub proxy_headers: Option<ProxyHeaders>,
        pub connection_settings: Option<Value>,

        pub discovery_address: Text = "istiod.istio-system.svc:15012".into(),
        pub proxy_admin_port: u16 = 15000,
        pub status_port: u16 = 15020,
        pub drain_duration: Duration = Duration::from_secs(45),
        pub termination_drain_duration: Duration = Duration::from_secs(5),
        pub concurrency: Option<u32>,
        pub hold_application_until_proxy_starts: Option<bool>,
        pub mesh_id: Text,
        pub ca_certificates_pem: Vec<Text>,
        pub runtime_values: Labels,
        pub image: Option<Value>,
        pub readiness_probe: Option<Value>,
        pub private_key_provider: Option<Value>,
        pub control_plane_auth_policy: Option<Value>,
        pub config_path: Text,
        pub binary_path: Text,
        pub custom_config_file: Text,
        pub proxy_bootstrap_template_path: Text,

        pub service_cluster: Text,
        pub tracing_service_name: TracingServiceName,
        pub tracing: ProxyTracing,
        pub statsd_udp_address: Text,
        pub stat_name_length: u32,
        pub extra_stat_tags: Vec<Text>,
        pub proxy_stats_matcher: Option<Value>,
        pub stats_compression: Option<bool>,
        pub envoy_access_log_service: Option<Value>,
        pub envoy_metrics_service: Option<Value>,
        pub file_flush_interval: Option<Duration>,
        pub file_flush_min_size_kb: u32,

        // Deprecated.
        pub discovery_refresh_delay: Option<Duration>,
        pub zipkin_address: Text,
        pub envoy_metrics_service_address: Text,
        pub availability_zone: Text,
        pub sds: Option<Value>,
    }

    pub struct Topology {
        pub num_trusted_proxies: u32,
        pub forward_client_cert_details: ForwardClientCert,
        pub proxy_protocol: Option<AcceptProxyProtocol>,
    }

    pub struct AcceptProxyProtocol {}

    pub struct ProxyHeaders {
        pub forwarded_client_cert: ForwardClientCert,
        pub set_current_client_cert_details: Option<ClientCertDetails>,
        pub request_id: Option<Disabled>,
        pub server: Option<ServerHeader>,
        pub attempt_count: Option<Disabled>,
        pub envoy_debug_headers: Option<Disabled>,
        pub metadata_exchange_headers: Option<MetadataExchangeHeaders>,
        pub preserve_http1_header_case: Option<bool>,
        pub x_forwarded_host: Option<Enabled>,
        pub x_forwarded_port: Option<Enabled>,
    }

    pub struct ClientCertDetails {
        pub subject: Option<bool>,
        pub cert: Option<bool>,
        pub chain: Option<bool>,
        pub dns: Option<bool>,
        pub uri: Option<bool>,
    }

    pub struct ServerHeader {
        pub disabled: Option<bool>,
        pub value: Text,
    }

    pub struct Disabled {
        pub disabled: Option<bool>,
    }

    pub struct Enabled {
        pub enabled: Option<bool>,
    }

    pub struct MetadataExchangeHeaders {
        pub mode: MetadataExchangeMode,
    }
}

enums! {
    pub enum InterceptionMode { Redirect = "REDIRECT", Tproxy = "TPROXY", None = "NONE" }
    pub enum MetadataExchangeMode { Undefined = "UNDEFINED", InMesh = "IN_MESH" }
    pub enum ForwardClientCert {
        Undefined = "UNDEFINED",
        Sanitize = "SANITIZE",
        ForwardOnly = "FORWARD_ONLY",
        AppendForward = "APPEND_FORWARD",
        SanitizeSet = "SANITIZE_SET",
        AlwaysForwardOnly = "ALWAYS_FORWARD_ONLY",
    }
}

impl ProxyConfig {
    /// What a workload's spans are filed under.
    pub fn service_name(&self, names: &Names, namespace: &str) -> String {
        let Names { app, canonical_service, .. } = names;
        match (self.service_cluster.as_str(), self.tracing_service_name) {
            ("" | "istio-proxy", TracingServiceName::AppAndNamespace) if !app.is_empty() => {
                format!("{app}.{namespace}")
            }
            ("" | "istio-proxy", TracingServiceName::Canonical) => canonical_service.to_string(),
            ("" | "istio-proxy", _) => format!("{canonical_service}.{namespace}"),
            (chosen, _) => chosen.into(),
        }
    }
}
