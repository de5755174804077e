use std::time::Duration;

use serde_json::Value;

use super::{ExtensionProvider, ProxyConfig};
use crate::Text;
use crate::istio::{
    ClientTls, ConnectionPool, HttpRetry, LocalityLbSetting, OutlierDetection, TcpKeepalive, TlsVersion,
    ZoneAwareLbSetting,
};
use crate::kube::LabelSelector;

records! {
    /// The default is Istio's. A field that is given replaces its default whole.
    pub struct MeshConfig {
        pub root_namespace: Text = "istio-system".into(),
        pub trust_domain: Text = "cluster.local".into(),
        pub trust_domain_aliases: Vec<Text>,
        pub ca_certificates: Vec<CaCertificate>,
        pub enable_auto_mtls: bool = true,
        pub mesh_mtls as "meshMTLS": Option<TlsConfig>,
        pub tls_defaults: Option<TlsConfig>,

        pub proxy_listen_port: u16 = 15001,
        pub proxy_inbound_listen_port: u16 = 15006,
        pub proxy_http_port: u16,
        pub connect_timeout: Duration = Duration::from_secs(10),
        pub hbone_idle_timeout: Option<Duration>,
        pub protocol_detection_timeout: Duration,
        pub dns_refresh_rate: Duration = Duration::from_secs(60),
        pub tcp_keepalive: Option<TcpKeepalive>,
        pub h2_upgrade_policy: H2Upgrade,
        pub outbound_traffic_policy: OutboundTrafficPolicy =
            OutboundTrafficPolicy { mode: OutboundMode::AllowAny, tls: None },
        pub inbound_traffic_policy: InboundTrafficPolicy,
        pub path_normalization: PathNormalization,
        pub default_http_retry_policy: Option<HttpRetry>,
        pub default_traffic_policy: Option<DefaultTrafficPolicy>,
        pub locality_lb_setting: LocalityLbSetting = LocalityLbSetting { enabled: Some(true), ..Default::default() },
        pub zone_aware_lb_setting: Option<ZoneAwareLbSetting>,
        pub default_config: ProxyConfig,

        pub discovery_selectors: Vec<LabelSelector>,
        pub default_service_export_to: Vec<Text> = vec!["*".into()],
        pub default_virtual_service_export_to: Vec<Text> = vec!["*".into()],
        pub default_destination_rule_export_to: Vec<Text> = vec!["*".into()],
        pub service_settings: Vec<ServiceSettings>,
        pub service_scope_configs: Vec<ServiceScopeConfig>,
        pub service_entry_visibility: Option<ServiceEntryVisibility>,

        pub access_log_file: Text,
        pub access_log_format: Text,
        pub access_log_encoding: AccessLogEncoding,
        pub enable_envoy_access_log_service: bool,
        pub disable_envoy_listener_log: bool,
        pub enable_tracing: bool = true,
        pub enable_prometheus_merge: bool = true,
        pub inbound_cluster_stat_name: Text,
        pub outbound_cluster_stat_name: Text,
        pub extension_providers: Vec<ExtensionProvider>,
        pub default_providers: DefaultProviders,

        pub ingress_class: Text = "istio".into(),
        pub ingress_service: Text = "istio-ingressgateway".into(),
        pub ingress_controller_mode: IngressControllerMode,
        pub ingress_selector: Text,
        pub config_sources: Vec<Value>,
        pub certificates: Vec<Value>,
        pub ca: Option<Value>,
        pub verify_certificate_at_client: Option<bool>,
    }

    pub struct CaCertificate {
        pub pem: Option<Text>,
        pub spiffe_bundle_url: Option<Text>,
        pub cert_signers: Vec<Text>,
        pub trust_domains: Vec<Text>,
    }

    pub struct TlsConfig {
        pub min_protocol_version: TlsVersion,
        pub ecdh_curves: Vec<Text>,
        pub cipher_suites: Vec<Text>,
    }

    pub struct OutboundTrafficPolicy {
        pub mode: OutboundMode,
        pub tls: Option<ClientTls>,
    }

    pub struct InboundTrafficPolicy {
        pub mode: InboundMode,
    }

    pub struct PathNormalization {
        pub normalization: Normalization,
    }

    pub struct DefaultTrafficPolicy {
        pub connection_pool: Option<ConnectionPool>,
        pub outlier_detection: Option<OutlierDetection>,
    }

    pub struct ServiceSettings {
        pub settings: ServiceSetting,
        pub hosts: Vec<Text>,
    }

    pub struct ServiceSetting {
        pub cluster_local: bool,
    }

    pub struct ServiceScopeConfig {
        pub namespace_selector: Option<LabelSelector>,
        pub services_selector: Option<LabelSelector>,
        pub scope: ServiceScope,
    }

    pub struct ServiceEntryVisibility {
        pub default_visibility: Visibility,
        pub apply_to_sidecars: bool,
        pub policies: Vec<VisibilityPolicy>,
    }

    pub struct VisibilityPolicy {
        pub visibility: Visibility,
        pub matching_rules: Vec<VisibilityRule>,
    }

    pub struct VisibilityRule {
        pub namespace_selector: Option<LabelSelector>,
    }

    pub struct DefaultProviders {
        pub tracing: Vec<Text>,
        /// As Istio's charts set it.
        pub metrics: Vec<Text> = vec!["prometheus".into()],
        pub access_logging: Vec<Text>,
    }
}

enums! {
    pub enum H2Upgrade { DoNotUpgrade = "DO_NOT_UPGRADE", Upgrade = "UPGRADE" }
    pub enum OutboundMode {
        RegistryOnly = "REGISTRY_ONLY",
        AllowAny = "ALLOW_ANY",
        AllowAnyDynamicDns = "ALLOW_ANY_DYNAMIC_DNS",
    }
    pub enum InboundMode { Passthrough = "PASSTHROUGH", Localhost = "LOCALHOST" }
    pub enum Normalization {
        Default = "DEFAULT",
        None = "NONE",
        Base = "BASE",
        MergeSlashes = "MERGE_SLASHES",
        DecodeAndMergeSlashes = "DECODE_AND_MERGE_SLASHES",
    }
    pub enum AccessLogEncoding { Text = "TEXT", Json = "JSON" }
    pub enum IngressControllerMode { Strict = "STRICT", Unspecified = "UNSPECIFIED", Off = "OFF", Default = "DEFAULT" }
    pub enum ServiceScope { Local = "LOCAL", Global = "GLOBAL" }
    pub enum Visibility {
        Unspecified = "VISIBILITY_UNSPECIFIED",
        None = "NONE",
        Namespace = "NAMESPACE",
        Public = "PUBLIC",
    }
}

impl MeshConfig {
    /// Whether a namespace with these labels is in the mesh.
    pub fn discovers(&self, labels: &crate::Labels) -> bool {
        self.discovery_selectors.is_empty() || self.discovery_selectors.iter().any(|selector| selector.matches(labels))
    }
}
