use std::collections::BTreeMap;
use std::time::Duration;

use crate::kube::Bytes;
use crate::{Labels, Text};

records! {
    pub struct VirtualService {
        pub hosts: Vec<Text>,
        pub gateways: Vec<Text>,
        pub http: Vec<HttpRoute>,
        pub tls: Vec<TlsRoute>,
        pub tcp: Vec<TcpRoute>,
        pub export_to: Vec<Text>,
    }

    pub struct HttpRoute {
        pub name: Text,
        pub matches as "match": Vec<HttpMatch>,
        pub route: Vec<HttpRouteDestination>,
        pub redirect: Option<HttpRedirect>,
        pub direct_response: Option<DirectResponse>,
        pub delegate: Option<Delegate>,
        pub rewrite: Option<HttpRewrite>,
        pub timeout: Option<Duration>,
        pub retries: Option<HttpRetry>,
        pub fault: Option<FaultInjection>,
        pub mirror: Option<Destination>,
        pub mirrors: Vec<Mirror>,
        pub mirror_percent: Option<u32>,
        pub mirror_percentage: Option<Percent>,
        pub cors_policy: Option<CorsPolicy>,
        pub headers: Option<Headers>,
    }

    pub struct HttpMatch {
        pub name: Text,
        pub uri: Option<StringMatch>,
        pub scheme: Option<StringMatch>,
        pub method: Option<StringMatch>,
        pub authority: Option<StringMatch>,
        pub headers: BTreeMap<Text, StringMatch>,
        pub port: u16,
        pub source_labels: Labels,
        pub gateways: Vec<Text>,
        pub query_params: BTreeMap<Text, StringMatch>,
        pub ignore_uri_case: bool,
        pub without_headers: BTreeMap<Text, StringMatch>,
        pub source_namespace: Text,
        pub stat_prefix: Text,
    }

    /// At most one field is set. With none, it asks only that the value be present. As in Istio, the `prefix` of a
    /// `uri` may be empty, and under `withoutHeaders` the regex `*` stands for any value.
    pub struct StringMatch {
        pub exact: Option<Text>,
        pub prefix: Option<Text>,
        pub regex: Option<Text>,
    }

    pub struct Destination {
        pub host: Text => required,
        pub subset: Text,
        pub port: Option<PortSelector>,
    }

    pub struct PortSelector {
        pub number: u16,
    }

    pub struct HttpRouteDestination {
        pub destination: Destination => required,
        pub weight: u32,
        pub headers: Option<Headers>,
    }

    pub struct RouteDestination {
        pub destination: Destination => required,
        pub weight: u32,
    }

    pub struct Delegate {
        pub name: Text,
        pub namespace: Text,
    }

    pub struct Headers {
        pub request: Option<HeaderOperations>,
        pub response: Option<HeaderOperations>,
    }

    /// Values are in Envoy's format language, where `%%` is a percent sign.
    pub struct HeaderOperations {
        pub set: Labels,
        pub add: Labels,
        pub remove: Vec<Text>,
    }

    pub struct HttpRedirect {
        pub uri: Text,
        pub prefix_rewrite: Text,
        pub authority: Text,
        pub port: Option<u16>,
        pub derive_port: Option<DerivePort>,
        pub scheme: Text,
        pub redirect_code: u16,
    }

    pub struct DirectResponse {
        pub status: u16 => required,
        pub body: Option<HttpBody>,
    }

    pub struct HttpBody {
        pub string: Option<Text>,
        pub bytes: Option<Bytes>,
    }

    pub struct HttpRewrite {
        pub uri: Text,
        pub authority: Text,
        pub uri_regex_rewrite: Option<RegexRewrite>,
    }

    pub struct RegexRewrite {
        pub pattern as "match": Text,
        pub rewrite: Text,
    }

    pub struct HttpRetry {
        pub attempts: u32,
        pub per_try_timeout: Option<Duration>,
        pub retry_on: Text,
        pub retry_remote_localities: Option<bool>,
        pub retry_ignore_previous_hosts: Option<bool>,
        pub backoff: Option<Duration>,
    }

    pub struct FaultInjection {
        pub delay: Option<FaultDelay>,
        pub abort: Option<FaultAbort>,
    }

    pub struct FaultDelay {
        pub percent: u32,
        pub fixed_delay: Option<Duration>,
        pub exponential_delay: Option<Duration>,
        pub percentage: Option<Percent>,
    }

    pub struct FaultAbort {
        pub http_status: Option<u16>,
        /// A name for [`grpc_status_code`].
        pub grpc_status: Option<Text>,
        pub http2_error: Option<Text>,
        pub percentage: Option<Percent>,
    }

    pub struct Mirror {
        pub destination: Destination => required,
        pub percentage: Option<Percent>,
    }

    pub struct Percent {
        pub value: f64,
    }

    pub struct CorsPolicy {
        pub allow_origin: Vec<Text>,
        pub allow_origins: Vec<StringMatch>,
        pub allow_methods: Vec<Text>,
        pub allow_headers: Vec<Text>,
        pub expose_headers: Vec<Text>,
        pub max_age: Option<Duration>,
        pub allow_credentials: Option<bool>,
        pub unmatched_preflights: UnmatchedPreflights,
    }

    pub struct TlsRoute {
        pub matches as "match": Vec<TlsMatch> => required,
        pub route: Vec<RouteDestination>,
    }

    pub struct TlsMatch {
        pub sni_hosts: Vec<Text> => required,
        pub destination_subnets: Vec<Text>,
        pub port: u16,
        pub source_labels: Labels,
        pub gateways: Vec<Text>,
        pub source_namespace: Text,
    }

    pub struct TcpRoute {
        pub matches as "match": Vec<TcpMatch>,
        pub route: Vec<RouteDestination>,
    }

    pub struct TcpMatch {
        pub destination_subnets: Vec<Text>,
        pub port: u16,
        pub source_subnet: Text,
        pub source_labels: Labels,
        pub gateways: Vec<Text>,
        pub source_namespace: Text,
    }
}

enums! {
    pub enum DerivePort { FromProtocolDefault = "FROM_PROTOCOL_DEFAULT", FromRequestPort = "FROM_REQUEST_PORT" }
    pub enum UnmatchedPreflights { Unspecified = "UNSPECIFIED", Forward = "FORWARD", Ignore = "IGNORE" }
}

/// In the order of their codes.
pub(crate) const GRPC_STATUSES: [&str; 17] = [
    "OK",
    "CANCELLED",
    "UNKNOWN",
    "INVALID_ARGUMENT",
    "DEADLINE_EXCEEDED",
    "NOT_FOUND",
    "ALREADY_EXISTS",
    "PERMISSION_DENIED",
    "RESOURCE_EXHAUSTED",
    "FAILED_PRECONDITION",
    "ABORTED",
    "OUT_OF_RANGE",
    "UNIMPLEMENTED",
    "INTERNAL",
    "UNAVAILABLE",
    "DATA_LOSS",
    "UNAUTHENTICATED",
];

/// The code of a gRPC status such as `UNAVAILABLE`.
pub fn grpc_status_code(name: &str) -> Option<u32> {
    (0..).zip(GRPC_STATUSES).find_map(|(code, status)| (status == name).then_some(code))
}
