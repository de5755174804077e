//! The agent between a control plane and its proxies. `ENVOY` names a real Envoy, as `cargo xtask test` sets it.
#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

mod dns;
mod envoy;
mod identity;
#[path = "../support/isolation.rs"]
mod isolation;
mod metrics;
mod plane;
mod status;
mod workload;
