use super::{ConnectionPool, Destination, Port, ServerTls};
use crate::{Labels, Text};

records! {
    pub struct Sidecar {
        pub workload_selector: Option<WorkloadSelector>,
        pub ingress: Vec<IngressListener>,
        pub egress: Vec<EgressListener>,
        pub inbound_connection_pool: Option<ConnectionPool>,
        pub outbound_traffic_policy: Option<OutboundTrafficPolicy>,
    }

    pub struct WorkloadSelector {
        pub labels: Labels,
    }

    pub struct IngressListener {
        pub port: Port => required,
        pub bind: Text,
        pub capture_mode: CaptureMode,
        pub default_endpoint: Text,
        pub tls: Option<ServerTls>,
        pub connection_pool: Option<ConnectionPool>,
    }

    pub struct EgressListener {
        pub port: Option<Port>,
        pub bind: Text,
        pub capture_mode: CaptureMode,
        pub hosts: Vec<Text> => required,
    }

    pub struct OutboundTrafficPolicy {
        pub mode: OutboundMode,
        pub egress_proxy: Option<Destination>,
    }
}

enums! {
    pub enum CaptureMode { Default = "DEFAULT", Iptables = "IPTABLES", None = "NONE" }
    pub enum OutboundMode { RegistryOnly = "REGISTRY_ONLY", AllowAny = "ALLOW_ANY" }
}
