//! What runs beside a workload. It knows nothing of how a mesh's configuration is compiled.

pub mod agent;
pub mod capture;
mod resolv_conf;

pub use lateen_handoff::parse_switch;
pub use resolv_conf::ResolvConf;
