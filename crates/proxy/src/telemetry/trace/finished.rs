//! A span that has ended, and how OTLP and Zipkin spell it.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use lateen_proto::otlp::{self, KeyValue, SpanKind, Status, StatusCode};
use prost::Message;
use serde::Serialize;

use super::{Span, context::b3_trace, tags::ERROR};
use crate::telemetry::export::nanoseconds_since_1970;

pub(super) struct Finished<'a> {
    /// The request's, for the trace that it is in.
    pub(super) span: &'a Span,
    pub(super) id: u64,
    pub(super) parent: Option<u64>,
    pub(super) name: String,
    pub(super) is_client: bool,
    pub(super) start: SystemTime,
    pub(super) duration: Duration,
    pub(super) tags: BTreeMap<&'a str, String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Zipkin<'a> {
    trace_id: String,
    id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent_id: Option<String>,
    name: String,
    kind: &'static str,
    /// In microseconds, as is the duration.
    timestamp: u64,
    duration: u64,
    local_endpoint: Endpoint<'a>,
    tags: BTreeMap<&'a str, String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Endpoint<'a> {
    service_name: &'a str,
}

impl Finished<'_> {
    pub(super) fn into_otlp(self) -> Vec<u8> {
        let span = otlp::Span {
            trace_id: self.span.trace.to_be_bytes().into(),
            span_id: self.id.to_be_bytes().into(),
            trace_state: self.span.state.clone(),
            parent_span_id: self.parent.map(|parent| parent.to_be_bytes().into()).unwrap_or_default(),
            name: self.name,
            kind: if self.is_client { SpanKind::Client } else { SpanKind::Server }.into(),
            start_time_unix_nano: nanoseconds_since_1970(self.start),
            end_time_unix_nano: nanoseconds_since_1970(self.start + self.duration),
            status: self.tags.contains_key(ERROR).then(|| Status { code: StatusCode::Error.into() }),
            attributes: self.tags.into_iter().map(|(name, value)| KeyValue::text(name, value)).collect(),
        };
        span.encode_to_vec()
    }

    pub(super) fn into_zipkin(self, service_name: &str) -> Vec<u8> {
        let span = Zipkin {
            trace_id: b3_trace(self.span.trace),
            id: format!("{:016x}", self.id),
            parent_id: self.parent.map(|parent| format!("{parent:016x}")),
            name: self.name,
            kind: if self.is_client { "CLIENT" } else { "SERVER" },
            timestamp: nanoseconds_since_1970(self.start) / 1000,
            duration: (self.duration.as_micros() as u64).max(1),
            local_endpoint: Endpoint { service_name },
            tags: self.tags,
        };
        serde_json::to_vec(&span).unwrap_or_default()
    }
}
