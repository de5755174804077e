//! Istio's standard metrics.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

use super::Expression;
use crate::{Text, native::sparse::is_default};

/// The labels of every metric. Those of requests have `response_code` and `grpc_response_status` too.
pub const STANDARD_LABELS: [&str; 23] = [
    "reporter",
    "source_workload",
    "source_canonical_service",
    "source_canonical_revision",
    "source_workload_namespace",
    "source_principal",
    "source_app",
    "source_version",
    "source_cluster",
    "destination_workload",
    "destination_workload_namespace",
    "destination_principal",
    "destination_app",
    "destination_version",
    "destination_service",
    "destination_canonical_service",
    "destination_canonical_revision",
    "destination_service_name",
    "destination_service_namespace",
    "destination_cluster",
    "request_protocol",
    "response_flags",
    "connection_security_policy",
];

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Metrics {
    /// A metric that is not here is on, with its standard labels.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overrides: BTreeMap<Metric, MetricOverride>,
    /// How often the bytes of an open connection are counted.
    pub tcp_interval: Duration,
    /// Where the upstream is no service, `destination_service` is the request's host rather than `unknown`.
    pub host_fallback: bool,
}

impl Default for Metrics {
    fn default() -> Self {
        Self { overrides: BTreeMap::new(), tcp_interval: Duration::from_secs(5), host_fallback: false }
    }
}

impl Metrics {
    pub fn is_on(&self, metric: Metric) -> bool {
        self.overrides.get(&metric).is_none_or(|it| !it.disabled)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct MetricOverride {
    pub disabled: bool,
    /// Each label is set to its expression's value, or is removed if it has none. The names are valid in Prometheus.
    pub labels: BTreeMap<Text, Option<Expression>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Metric {
    Requests,
    RequestDuration,
    RequestBytes,
    ResponseBytes,
    RequestMessages,
    ResponseMessages,
    TcpOpened,
    TcpClosed,
    TcpSentBytes,
    TcpReceivedBytes,
}

impl Metric {
    pub const ALL: [Self; 10] = [
        Self::Requests,
        Self::RequestDuration,
        Self::RequestBytes,
        Self::ResponseBytes,
        Self::RequestMessages,
        Self::ResponseMessages,
        Self::TcpOpened,
        Self::TcpClosed,
        Self::TcpSentBytes,
        Self::TcpReceivedBytes,
    ];

    /// Prometheus knows it with `istio_` before this.
    pub fn name(self) -> &'static str {
        match self {
            Self::Requests => "requests_total",
            Self::RequestDuration => "request_duration_milliseconds",
            Self::RequestBytes => "request_bytes",
            Self::ResponseBytes => "response_bytes",
            Self::RequestMessages => "request_messages_total",
            Self::ResponseMessages => "response_messages_total",
            Self::TcpOpened => "tcp_connections_opened_total",
            Self::TcpClosed => "tcp_connections_closed_total",
            Self::TcpSentBytes => "tcp_sent_bytes_total",
            Self::TcpReceivedBytes => "tcp_received_bytes_total",
        }
    }

    pub fn is_tcp(self) -> bool {
        matches!(self, Self::TcpOpened | Self::TcpClosed | Self::TcpSentBytes | Self::TcpReceivedBytes)
    }
}
