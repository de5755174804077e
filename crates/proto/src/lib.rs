//! The messages of the discovery protocol, written by `cargo xtask codegen`. Envoy's configuration is not here.

pub mod admin;
pub mod authorization;
pub mod ext_authz;
pub mod istio;
pub mod otlp;
pub mod workload;
pub mod zds;

#[allow(clippy::all, deprecated)]
mod generated {
    include!("generated/mod.rs");
}

pub use generated::*;
