use std::time::Duration;

use serde_json::Value;

use super::{FileLog, OpenTelemetry, OtlpLog, Prometheus, Zipkin};
use crate::{Labels, Text};

records! {
    /// The kinds that have no effect are not read in detail.
    pub struct ExtensionProvider {
        pub name: Text => required,
        pub envoy_ext_authz_http: Option<HttpAuthorizer>,
        pub envoy_ext_authz_grpc: Option<GrpcAuthorizer>,
        pub zipkin: Option<Zipkin>,
        pub lightstep: Option<Value>,
        pub datadog: Option<Value>,
        pub stackdriver: Option<Value>,
        pub opencensus: Option<Value>,
        pub skywalking: Option<Value>,
        pub opentelemetry: Option<OpenTelemetry>,
        pub prometheus: Option<Prometheus>,
        pub envoy_file_access_log: Option<FileLog>,
        pub envoy_http_als: Option<Value>,
        pub envoy_tcp_als: Option<Value>,
        pub envoy_otel_als: Option<OtlpLog>,
        pub sds: Option<Value>,
    }

    pub struct HttpAuthorizer {
        /// A host, or `namespace/host`.
        pub service: Text => required,
        pub port: u16 => required,
        pub timeout: Option<Duration>,
        pub path_prefix: Text,
        pub fail_open: bool,
        pub clear_route_cache: bool,
        pub status_on_error: Option<u16>,
        pub include_headers_in_check: Vec<Text>,
        pub include_request_headers_in_check: Vec<Text>,
        pub include_additional_headers_in_check: Labels,
        pub include_request_body_in_check: Option<CheckedBody>,
        pub headers_to_upstream_on_allow: Vec<Text>,
        pub headers_to_downstream_on_deny: Vec<Text>,
        pub headers_to_downstream_on_allow: Vec<Text>,
    }

    pub struct GrpcAuthorizer {
        pub service: Text => required,
        pub port: u16 => required,
        pub timeout: Option<Duration>,
        pub fail_open: bool,
        pub clear_route_cache: bool,
        pub status_on_error: Option<u16>,
        pub include_request_body_in_check: Option<CheckedBody>,
    }

    pub struct CheckedBody {
        pub max_request_bytes: u32 => required,
        pub allow_partial_message: bool,
        pub pack_as_bytes: bool,
    }
}
