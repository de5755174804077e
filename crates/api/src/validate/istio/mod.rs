mod destination_rule;
mod gateway;
mod http_action;
mod http_route;
mod load_balancer;
mod scope;
mod service_entry;
mod sidecar;
mod virtual_service;

pub(crate) use destination_rule::{client_tls, connection_pool, destination_rule, outlier_detection, tcp_keepalive};
pub(crate) use gateway::gateway;
pub(crate) use http_action::retry;
pub(crate) use load_balancer::{locality_lb, zone_aware_lb};
pub(crate) use scope::{export_target, peer_authentication};
pub(crate) use service_entry::{service_entry, workload_entry};
pub(crate) use sidecar::sidecar;
pub(crate) use virtual_service::virtual_service;
