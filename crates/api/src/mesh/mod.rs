//! Mesh-wide settings: the key `mesh` of the ConfigMap `istio-system/istio`.

mod config;
mod provider;
mod proxy;

pub use config::*;
pub use provider::*;
pub use proxy::*;
