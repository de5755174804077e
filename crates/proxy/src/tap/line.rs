//! What a tap says about one request.

use lateen_model::{Direction, Origin, Text, telemetry::Workload};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line {
    /// When the request began, by RFC 3339.
    pub time: String,
    /// A gateway's traffic is all outbound.
    pub direction: Direction,
    pub own: Workload,
    /// The caller of an inbound request, or the endpoint of an outbound one.
    pub peer: Option<Workload>,
    pub peer_address: Option<String>,
    /// Present if the hop to the peer has mutual TLS.
    pub peer_principal: Option<Text>,
    pub mutual_tls: bool,
    /// The host name of the service that was called.
    pub service: Option<Text>,
    pub protocol: Text,
    pub method: String,
    pub authority: String,
    pub path: String,
    /// 0 if the caller left first.
    pub status: u16,
    pub grpc_status: Option<u8>,
    /// Envoy's response flags, or `-`.
    pub flags: String,
    /// Why the proxy, and not the upstream, decided the outcome, as in `rbac_access_denied`.
    pub reason: Option<Text>,
    /// The resources behind `reason`, or else that of the route.
    pub decided_by: Vec<Origin>,
    pub duration_ms: f64,
    /// Of the bodies.
    pub request_bytes: u64,
    pub response_bytes: u64,
    pub request_headers: Vec<(String, String)>,
    pub response_headers: Vec<(String, String)>,
    /// How many requests the listener was too slow for, since the line before.
    pub missed: u64,
}
