//! The control plane, from manifests to what proxies hold. `ENVOY` names a real Envoy, as `cargo xtask test` sets it.
//!
//! `LATEEN_TEST_SEEDS=FIRST..END` replaces the seeds of the tests that use random meshes.
#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

mod acceptance;
mod ambient;
mod clearance;
mod corpus;
mod findings;
mod grace;
mod hazards;
mod incrementality;
mod native;
mod precedence;
mod properties;
mod server;
mod status;
mod support;
mod telemetry;
mod tokens;
mod verdicts;
