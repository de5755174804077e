//! A service that is asked whether to let a request through.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Pattern;
use crate::{Host, Text, UpstreamId};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Authorizer {
    pub name: Text,
    pub upstream: UpstreamId,
    pub host: Host,
    /// Absent, it speaks Envoy's gRPC protocol for authorizers.
    pub http: Option<HttpCheck>,
    pub timeout: Duration,
    /// The answer when it cannot be asked. Absent, the request is then let through.
    pub status_on_error: Option<u16>,
    pub body: Option<CheckedBody>,
    /// The headers that it sets may change the route.
    pub reroute: bool,
}

/// It gets a copy of the request, and 200 means yes. Header names are matched without case.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HttpCheck {
    pub path_prefix: Text,
    pub sent_headers: Vec<Pattern>,
    pub added_headers: Vec<(Text, Text)>,
    pub to_upstream: Vec<Pattern>,
    pub to_caller_if_allowed: Vec<Pattern>,
    pub to_caller_if_denied: Vec<Pattern>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CheckedBody {
    pub max_bytes: u32,
    /// Otherwise a longer body is refused.
    pub truncate: bool,
    pub as_bytes: bool,
}
