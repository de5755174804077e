pub(crate) mod client;
pub(crate) mod envoy;
pub(crate) mod generator;
pub(crate) mod http;
#[path = "../../../../node/tests/support/isolation.rs"]
pub(crate) mod isolation;
pub(crate) mod notation;
pub(crate) mod outline;
pub(crate) mod pki;
pub(crate) mod plane;
mod secret_service;
pub(crate) mod world;

/// How long anything may take before a test gives up on it. Nothing is expected to come near.
pub(crate) const PATIENCE: std::time::Duration = std::time::Duration::from_secs(60);
