//! Istio's kinds. A string or number that protobuf cannot tell from absent is empty or zero when absent.

mod authorization_policy;
mod destination_rule;
mod gateway;
mod peer_authentication;
mod protocol;
mod request_authentication;
mod service_entry;
mod sidecar;
mod traffic_policy;
mod virtual_service;
mod workload_entry;

pub use authorization_policy::*;
pub use destination_rule::*;
pub use gateway::*;
pub use peer_authentication::*;
pub use protocol::*;
pub use request_authentication::*;
pub use service_entry::*;
pub use sidecar::*;
pub use traffic_policy::*;
pub use virtual_service::*;
pub use workload_entry::*;
