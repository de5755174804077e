use std::collections::BTreeMap;
use std::time::Duration;

use super::{MatchLabels, TargetRef};
use crate::Text;

records! {
    pub struct Telemetry {
        pub selector: Option<MatchLabels>,
        pub target_ref: Option<TargetRef>,
        pub target_refs: Vec<TargetRef>,
        pub tracing: Vec<Tracing>,
        pub metrics: Vec<Metrics>,
        pub access_logging: Vec<AccessLogging>,
    }

    pub struct ProviderRef {
        pub name: Text => required,
    }

    pub struct SideMatch {
        pub mode: Side,
    }

    pub struct Tracing {
        pub condition as "match": Option<SideMatch>,
        pub providers: Vec<ProviderRef>,
        pub random_sampling_percentage: Option<f64>,
        pub disable_span_reporting: Option<bool>,
        pub disable_context_propagation: Option<bool>,
        pub custom_tags: BTreeMap<Text, CustomTag>,
        pub use_request_id_for_trace_sampling: Option<bool>,
        pub enable_istio_tags: Option<bool>,
    }

    pub struct CustomTag {
        pub literal: Option<TagText>,
        pub environment: Option<TagSource>,
        pub header: Option<TagSource>,
        pub formatter: Option<TagText>,
    }

    pub struct TagText {
        pub value: Text => required,
    }

    pub struct TagSource {
        pub name: Text => required,
        pub default_value: Text,
    }

    pub struct Metrics {
        pub providers: Vec<ProviderRef>,
        pub overrides: Vec<MetricOverride>,
        pub reporting_interval: Option<Duration>,
    }

    pub struct MetricOverride {
        pub condition as "match": Option<MetricMatch>,
        pub disabled: Option<bool>,
        pub tag_overrides: BTreeMap<Text, TagOverride>,
    }

    pub struct MetricMatch {
        pub metric: Option<StandardMetric>,
        pub custom_metric: Option<Text>,
        pub mode: Side,
    }

    pub struct TagOverride {
        pub operation: TagOperation,
        /// A CEL expression.
        pub value: Text,
    }

    pub struct AccessLogging {
        pub condition as "match": Option<SideMatch>,
        pub providers: Vec<ProviderRef>,
        pub disabled: Option<bool>,
        pub filter: Option<LogFilter>,
    }

    pub struct LogFilter {
        /// A CEL expression.
        pub expression: Text,
    }
}

enums! {
    pub enum Side { ClientAndServer = "CLIENT_AND_SERVER", Client = "CLIENT", Server = "SERVER" }
    pub enum TagOperation { Upsert = "UPSERT", Remove = "REMOVE" }
    pub enum StandardMetric {
        AllMetrics = "ALL_METRICS",
        RequestCount = "REQUEST_COUNT",
        RequestDuration = "REQUEST_DURATION",
        RequestSize = "REQUEST_SIZE",
        ResponseSize = "RESPONSE_SIZE",
        TcpOpenedConnections = "TCP_OPENED_CONNECTIONS",
        TcpClosedConnections = "TCP_CLOSED_CONNECTIONS",
        TcpSentBytes = "TCP_SENT_BYTES",
        TcpReceivedBytes = "TCP_RECEIVED_BYTES",
        GrpcRequestMessages = "GRPC_REQUEST_MESSAGES",
        GrpcResponseMessages = "GRPC_RESPONSE_MESSAGES",
    }
}
