mod filter;
mod gateway;
mod reference;
mod route;

pub(crate) use gateway::{gateway, gateway_class};
pub(crate) use reference::reference_grant;
pub(crate) use route::{grpc_route, http_route};
