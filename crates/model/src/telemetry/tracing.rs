//! Spans for HTTP requests.

use serde::{Deserialize, Serialize};

use super::Collector;
use crate::{Fraction, Origin, Text, native::sparse::is_default};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tracing {
    pub collector: Collector,
    pub exporter: Exporter,
    pub service_name: Text,
    /// Of the requests that arrive without a decision.
    pub sampling: Fraction,
    /// The decision follows from `x-request-id`, and is recorded in it.
    pub sample_by_request_id: bool,
    /// Trace context is written to the upstream's request.
    pub propagate: bool,
    /// The call to the upstream is a span of its own, below that of the request.
    pub upstream_span: bool,
    /// In the order of their names.
    pub tags: Vec<(Text, SpanTag)>,
    /// In bytes, for the path in `http.url`.
    pub max_path_length: u32,
    /// Absent, the mesh's settings ask for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub origin: Option<Origin>,
}

/// OTLP goes with W3C's trace context, and Zipkin with B3.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Exporter {
    OtlpGrpc {
        /// The resource has the attributes of the proxy's `OTEL_RESOURCE_ATTRIBUTES` too.
        environment: bool,
    },
    /// Protobuf, posted to the path.
    OtlpHttp { path: Text, environment: bool },
    /// Version 2 of its JSON, posted to the path.
    Zipkin {
        path: Text,
        /// New trace ids have 64 bits rather than 128.
        short_ids: bool,
        /// `traceparent` is read if there is no B3, and both are written.
        w3c: bool,
    },
}

/// A tag whose value is empty is left out.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum SpanTag {
    Literal(Text),
    /// A variable of the proxy's.
    Environment {
        name: Text,
        default: Text,
    },
    /// A header of the request.
    Header {
        name: Text,
        default: Text,
    },
    /// With `%OPERATOR%` placeholders.
    Format(Text),
}
