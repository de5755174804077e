//! Istio's kinds. A string or number that protobuf cannot tell from absent is empty or zero when absent.

mod authorization_policy;
mod destination_rule;
mod envoy_filter;
mod extension;
mod gateway;
mod peer_authentication;
mod protocol;
mod proxy_config;
mod request_authentication;
mod service_entry;
mod sidecar;
mod telemetry;
mod traffic_policy;
mod virtual_service;
mod workload_entry;
mod workload_group;

pub use authorization_policy::*;
pub use destination_rule::*;
pub use envoy_filter::*;
pub use extension::*;
pub use gateway::*;
pub use peer_authentication::*;
pub use protocol::*;
pub use proxy_config::*;
pub use request_authentication::*;
pub use service_entry::*;
pub use sidecar::*;
pub use telemetry::*;
pub use traffic_policy::*;
pub use virtual_service::*;
pub use workload_entry::*;
pub use workload_group::*;
