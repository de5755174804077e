//! How a proxy treats every HTTP request on a listener, whatever its route.

use std::{net::IpAddr, time::Duration};

use http::HeaderMap;
use serde::{Deserialize, Serialize};

use crate::{Application, PathNormalization, Text};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct HttpSettings {
    pub path: PathNormalization,
    /// Present at the mesh's edge: the peer's address is added to `x-forwarded-for`, and this many proxies in front
    /// are trusted to have told the truth.
    pub trusted_hops: Option<u32>,
    pub client_cert: ForwardClientCert,
    pub cert_details: CertDetails,
    /// The `server` header of responses. Absent, the upstream's is kept.
    pub server_name: Option<Text>,
    pub request_id: bool,
    pub debug_headers: bool,
    pub forwarded_port: bool,
    pub preserve_header_case: bool,
    pub accept_http_10: bool,
    pub idle_timeout: Option<Duration>,
    /// If the upstream cannot be connected to, the answer has gRPC's status for "unavailable" whatever the protocol.
    /// Every Istio caller's default retries act on that, and the request cannot have had an effect.
    #[serde(default, skip_serializing_if = "crate::native::sparse::is_default")]
    pub invites_retry: bool,
}

impl HttpSettings {
    pub const RETRY_INVITATION: (&str, &str) = ("grpc-status", "14");

    /// How many proxies in front are believed about the client. Within the mesh, that is the caller's.
    pub fn believed_hops(&self) -> usize {
        self.trusted_hops.unwrap_or(1) as usize
    }

    /// The client that they name in `x-forwarded-for`.
    pub fn reported_client(&self, headers: &HeaderMap) -> Option<IpAddr> {
        let values = headers.get_all("x-forwarded-for").into_iter();
        let mut items = values.flat_map(|value| value.as_bytes().split(|byte| *byte == b','));
        let item = items.nth_back(self.believed_hops().checked_sub(1)?)?;
        Some(str::from_utf8(item.trim_ascii()).ok()?.parse::<IpAddr>().ok()?.to_canonical())
    }

    /// What to recognise as HTTP. Anything that would then be refused is better left to pass as TCP.
    pub fn sniffed(&self) -> Application {
        if self.accept_http_10 { Application::Http10 } else { Application::Http }
    }
}

/// What becomes of `x-forwarded-client-cert`. On a plaintext connection only `AlwaysForward` keeps it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ForwardClientCert {
    #[default]
    Remove,
    Forward,
    Append,
    Replace,
    AlwaysForward,
}

/// The parts of the caller's certificate that `x-forwarded-client-cert` gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CertDetails {
    pub subject: bool,
    pub uri: bool,
    pub dns: bool,
    pub cert: bool,
    pub chain: bool,
}
