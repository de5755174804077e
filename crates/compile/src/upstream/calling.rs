//! The part of a destination's policy that its callers' routes carry out.

use std::time::Duration;

use lateen_model::{HashKey, Tunnel};

use super::{Resolved, Slot};
use crate::{
    Cx,
    policy::{Algorithm, TlsPolicy},
    registry::{Protocol, Resolution},
};

/// It never depends on endpoints, so routes are not redone as pods come and go.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Calling {
    pub(crate) hash_key: Option<HashKey>,
    pub(crate) announce_http: bool,
    pub(crate) idle_timeout: Option<Duration>,
    pub(crate) max_age: Option<Duration>,
    pub(crate) tunnel: Option<Tunnel>,
    /// The port to use, if the proxy is to resolve the host that the caller names.
    pub(crate) requested_host: Option<u16>,
}

pub(crate) fn calling(cx: &Cx, slot: &Slot) -> Option<Box<Calling>> {
    let Resolved { service, port, policy, detour, .. } = Resolved::new(cx, slot)?;
    let limits = policy.pool.as_ref().map(|pool| &pool.limits);
    let within_mesh = match policy.tls {
        None => !service.external,
        Some(TlsPolicy::Mesh(_)) => true,
        Some(_) => false,
    };
    let calling = Calling {
        hash_key: match policy.algorithm() {
            Some(Algorithm::Balance(_, key)) => key.clone(),
            _ => None,
        },
        announce_http: within_mesh && port.protocol == Protocol::Sniffed,
        idle_timeout: limits.and_then(|limits| limits.tcp_idle_timeout),
        max_age: limits.and_then(|limits| limits.max_connection_age),
        tunnel: policy.tunnel.clone(),
        requested_host: port
            .numeric_target()
            .filter(|_| service.resolution == Resolution::RequestedHost && detour.is_none()),
    };
    (calling != Calling::default()).then(|| Box::new(calling))
}
