//! What runs beside a workload. It knows nothing of how a mesh's configuration is compiled.

pub mod agent;
pub mod capture;
mod packet;
mod resolv_conf;

pub use lateen_handoff::parse_switch;
pub use packet::receive_packet;
pub use resolv_conf::ResolvConf;
