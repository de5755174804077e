//! Mesh-wide settings: the key `mesh` of the ConfigMap `istio-system/istio`.

mod config;
mod provider;
mod proxy;
mod telemetry;

pub use config::*;
pub use provider::*;
pub use proxy::*;
pub use telemetry::*;

/// The settings' `defaultConfig` as it was written, for whoever starts proxies.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ProxyDefaults(pub serde_json::Value);
