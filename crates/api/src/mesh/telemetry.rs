//! The providers of telemetry, and a proxy's older settings for tracing.

use std::{collections::BTreeMap, time::Duration};

use serde_json::Value;

use crate::{JsonMap, Text, istio::CustomTag};

records! {
    pub struct Prometheus {}

    pub struct FileLog {
        pub path: Text,
        pub log_format: LogFormat,
        pub omit_empty_values: bool,
    }

    pub struct OtlpLog {
        /// A host, or `namespace/host`.
        pub service: Text => required,
        pub port: u16 => required,
        pub log_name: Text,
        pub log_format: LogFormat,
    }

    pub struct LogFormat {
        pub text: Text,
        pub labels: Option<JsonMap>,
    }

    pub struct Zipkin {
        pub service: Text => required,
        pub port: u16 => required,
        pub max_tag_length: u32,
        pub short_ids as "enable64BitTraceId": bool,
        pub path: Text,
        pub trace_context_option: TraceContext,
        pub timeout: Option<Duration>,
        pub headers: Vec<CollectorHeader>,
    }

    pub struct OpenTelemetry {
        pub service: Text => required,
        pub port: u16 => required,
        pub max_tag_length: u32,
        pub http: Option<HttpExport>,
        pub grpc: Option<GrpcExport>,
        pub resource_detectors: ResourceDetectors,
        pub service_attribute_enrichment: Enrichment,
        pub dynatrace_sampler: Option<Value>,
    }

    pub struct HttpExport {
        pub path: Text,
        pub timeout: Option<Duration>,
        pub headers: Vec<CollectorHeader>,
    }

    pub struct GrpcExport {
        pub timeout: Option<Duration>,
        pub initial_metadata: Vec<CollectorHeader>,
    }

    pub struct CollectorHeader {
        pub name: Text => required,
        pub value: Text,
        pub env_name: Text,
    }

    pub struct ResourceDetectors {
        pub environment: Option<Value>,
        pub dynatrace: Option<Value>,
    }

    pub struct ProxyTracing {
        pub zipkin: Option<ZipkinAddress>,
        pub custom_tags: BTreeMap<Text, CustomTag>,
        pub max_path_tag_length: u32,
        /// Zero stands for the default.
        pub sampling: f64,
        pub enable_istio_tags: Option<bool>,
        pub lightstep: Option<Value>,
        pub datadog: Option<Value>,
        pub stackdriver: Option<Value>,
        pub open_census_agent: Option<Value>,
        pub tls_settings: Option<Value>,
    }

    pub struct ZipkinAddress {
        /// `host:port`.
        pub address: Text,
    }
}

enums! {
    pub enum TraceContext { B3 = "USE_B3", B3AndW3c = "USE_B3_WITH_W3C_PROPAGATION" }
    pub enum Enrichment { Istio = "ISTIO_CANONICAL", OpenTelemetry = "OTEL_SEMANTIC_CONVENTIONS" }
    pub enum TracingServiceName {
        AppAndNamespace = "APP_LABEL_AND_NAMESPACE",
        Canonical = "CANONICAL_NAME_ONLY",
        CanonicalAndNamespace = "CANONICAL_NAME_AND_NAMESPACE",
    }
}
