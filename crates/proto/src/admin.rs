//! The parts of Envoy's status and admin messages that istioctl reads, declared from their field numbers.

use prost::Message;
use prost_types::Any;

use crate::envoy::config::core::v3::Node;

pub const CLIENT_CONFIG: &str = "type.googleapis.com/envoy.service.status.v3.ClientConfig";
pub const CLUSTERS_DUMP: &str = "type.googleapis.com/envoy.admin.v3.ClustersConfigDump";
pub const LISTENERS_DUMP: &str = "type.googleapis.com/envoy.admin.v3.ListenersConfigDump";
pub const ROUTES_DUMP: &str = "type.googleapis.com/envoy.admin.v3.RoutesConfigDump";

#[derive(Clone, PartialEq, Message)]
pub struct ClientConfig {
    #[prost(message, optional, tag = "1")]
    pub node: Option<Node>,
    #[prost(message, repeated, tag = "3")]
    pub generic_xds_configs: Vec<GenericXdsConfig>,
}

#[derive(Clone, PartialEq, Eq, Message)]
pub struct GenericXdsConfig {
    #[prost(string, tag = "1")]
    pub type_url: String,
    #[prost(enumeration = "ConfigStatus", tag = "6")]
    pub config_status: i32,
    #[prost(message, optional, tag = "8")]
    pub error_state: Option<UpdateFailureState>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub enum ConfigStatus {
    Unknown = 0,
    Synced = 1,
    NotSent = 2,
    Stale = 3,
    Error = 4,
}

#[derive(Clone, PartialEq, Eq, Message)]
pub struct UpdateFailureState {
    #[prost(string, tag = "3")]
    pub details: String,
}

/// A dynamic cluster, a dynamic route configuration and a listener's state all have this shape.
#[derive(Clone, PartialEq, Message)]
pub struct Versioned {
    #[prost(string, tag = "1")]
    pub version_info: String,
    #[prost(message, optional, tag = "2")]
    pub resource: Option<Any>,
}

/// `ClustersConfigDump` and `RoutesConfigDump`.
#[derive(Clone, PartialEq, Message)]
pub struct ResourcesDump {
    #[prost(message, repeated, tag = "3")]
    pub dynamic: Vec<Versioned>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ListenersDump {
    #[prost(message, repeated, tag = "3")]
    pub dynamic_listeners: Vec<DynamicListener>,
}

#[derive(Clone, PartialEq, Message)]
pub struct DynamicListener {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub active_state: Option<Versioned>,
}
