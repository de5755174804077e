use std::net::IpAddr;

use crate::decode::{Decode, Decoder};
use crate::tree::{Node, Value};
use crate::{Labels, Text};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Service {
    pub service_type: ServiceType,
    /// `clusterIP` and `clusterIPs`, primary first. Empty if headless, or if none has been allocated.
    pub cluster_ips: Vec<IpAddr>,
    /// `clusterIP` is `None`.
    pub headless: bool,
    pub external_ips: Vec<IpAddr>,
    pub external_name: Text,
    pub ports: Vec<ServicePort>,
    pub selector: Labels,
    pub publish_not_ready_addresses: bool,
    pub internal_traffic_policy: InternalTrafficPolicy,
    pub traffic_distribution: Option<TrafficDistribution>,
    pub session_affinity: SessionAffinity,
    pub ip_families: Vec<IpFamily>,
}

records! {
    pub struct ServicePort {
        pub name: Text,
        pub protocol: Transport,
        pub app_protocol: Option<Text>,
        pub port: u16 => required,
        /// The same as `port` unless given.
        pub target_port: IntOrString,
        pub node_port: u16,
    }
}

/// A port, by number or by name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum IntOrString {
    Int(u16),
    String(Text),
}

impl Default for IntOrString {
    fn default() -> Self {
        Self::Int(0)
    }
}

impl Decode for IntOrString {
    fn decode(node: &Node, decoder: &mut Decoder) -> Option<Self> {
        match &node.value {
            Value::String(name) => Some(Self::String(name.clone())),
            _ => u16::decode(node, decoder).map(Self::Int),
        }
    }
}

enums! {
    pub enum ServiceType {
        ClusterIp = "ClusterIP",
        NodePort = "NodePort",
        LoadBalancer = "LoadBalancer",
        ExternalName = "ExternalName",
    }
    pub enum Transport { Tcp = "TCP", Udp = "UDP", Sctp = "SCTP" }
    pub enum InternalTrafficPolicy { Cluster = "Cluster", Local = "Local" }
    pub enum SessionAffinity { None = "None", ClientIp = "ClientIP" }
    pub enum IpFamily { V4 = "IPv4", V6 = "IPv6" }
    pub enum TrafficDistribution {
        PreferClose = "PreferClose",
        PreferSameZone = "PreferSameZone",
        PreferSameNode = "PreferSameNode",
    }
}
