//! What a proxy reports about its traffic.
//!
//! It belongs to the proxy and not to a listener, so that proxies which report differently still share their listeners.

mod logs;
mod metrics;
mod tracing;
mod workload;

use std::{sync::Arc, time::Duration};

pub use logs::{AccessLog, LogFormat, LogSink, OtlpLog};
pub use metrics::{Metric, MetricOverride, Metrics, STANDARD_LABELS};
use serde::{Deserialize, Serialize};
pub use tracing::{Exporter, SpanTag, Tracing};
pub use workload::Workload;

use crate::{Direction, Host, Origin, Text, UpstreamId, native::sparse::is_default};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Telemetry {
    /// For a sidecar's outbound traffic, and all of a gateway's.
    pub client: Arc<Reporting>,
    pub server: Arc<Reporting>,
}

impl Telemetry {
    pub fn toward(&self, direction: Direction) -> &Arc<Reporting> {
        match direction {
            Direction::Outbound => &self.client,
            Direction::Inbound => &self.server,
        }
    }

    pub fn collectors(&self) -> impl Iterator<Item = &Collector> {
        self.client.collectors().chain(self.server.collectors())
    }
}

/// What is reported about the traffic of one direction. The default is nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Reporting {
    #[serde(skip_serializing_if = "is_default")]
    pub metrics: Option<Metrics>,
    #[serde(skip_serializing_if = "is_default")]
    pub logs: Vec<Arc<AccessLog>>,
    #[serde(skip_serializing_if = "is_default")]
    pub tracing: Option<Arc<Tracing>>,
    /// The proxy does not describe its workload to passthrough and [external](crate::Upstream::external) upstreams.
    #[serde(skip_serializing_if = "is_default")]
    pub discreet: bool,
}

impl Reporting {
    pub fn collectors(&self) -> impl Iterator<Item = &Collector> {
        let of_logs = self.logs.iter().filter_map(|log| match &log.sink {
            LogSink::Otlp(otlp) => Some(&otlp.collector),
            LogSink::File { .. } => None,
        });
        of_logs.chain(self.tracing.iter().map(|tracing| &tracing.collector))
    }
}

/// A service that takes spans or log entries.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Collector {
    pub upstream: UpstreamId,
    /// The authority of requests to it.
    pub host: Host,
    pub timeout: Duration,
    /// Added to each request, as they are. They may hold credentials.
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: Vec<(Text, Text)>,
}

/// CEL that is known to parse.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Expression {
    pub text: Text,
    pub origin: Origin,
}
