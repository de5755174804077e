//! The control plane: sources, the compiler, back ends and servers, wired together.
//!
//! One thread owns the compiler ([`Mesh`]). Sources and streams send it messages, and it publishes views. Everything
//! else runs on tokio and never waits for it.

mod admin;
mod args;
mod census;
mod cluster;
mod debug;
mod driver;
mod inspect;
mod keys;
mod ledger;
mod logging;
mod mesh;
mod metrics;
mod node;
mod nodes;
mod plane;
mod reviews;
mod webhook;

pub use args::Args;
pub use debug::config_dump;
pub use inspect::page as pages;
pub use logging::log_filter;
pub use mesh::{Mesh, Outcome};
pub use node::claims;
pub use plane::{Addresses, ControlPlane};
