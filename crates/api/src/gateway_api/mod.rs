//! Gateway API's kinds, with the API server's defaults applied.

mod filter;
mod gateway;
mod grpc_route;
mod http_route;
mod reference;

pub use filter::*;
pub use gateway::*;
pub use grpc_route::*;
pub use http_route::*;
pub use reference::*;

pub const GROUP: &str = "gateway.networking.k8s.io";
