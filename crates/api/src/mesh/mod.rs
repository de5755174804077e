//! Mesh-wide settings: the key `mesh` of the ConfigMap `istio-system/istio`.

mod config;
mod proxy;

pub use config::*;
pub use proxy::*;
