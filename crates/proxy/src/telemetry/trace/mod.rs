//! A span for each request that is sampled, and trace context for every request's upstream.

mod context;
mod finished;
mod tags;

use std::{sync::Arc, time::Instant};

use ::http::HeaderMap;
use context::{Inherited, Passed};
use finished::Finished;
use lateen_model::{
    Direction, UpstreamId,
    telemetry::{self, Tracing},
};
use lateen_proto::otlp::{self, KeyValue};
use percent_encoding::percent_decode_str;
use tags::Tags;

use super::export::{Exporter, Protocol};
use crate::{Shared, happens, http::joined, record::Record};

/// W3C lets a longer `tracestate` be dropped.
const MAX_STATE_BYTES: usize = 512;

pub(crate) struct Tracer {
    settings: Arc<Tracing>,
    tags: Tags,
    exporter: Exporter,
}

pub(crate) struct Span {
    pub(crate) trace: u128,
    pub(crate) id: u64,
    parent: Option<u64>,
    /// Of the span for the call to the upstream, if that has its own.
    call: Option<u64>,
    pub(crate) call_start: Option<Instant>,
    pub(crate) is_sampled: bool,
    state: String,
}

impl Tracer {
    pub(super) fn new(shared: &Arc<Shared>, settings: &Arc<Tracing>) -> Self {
        let resource = |environment: &bool| resource(&settings.service_name, *environment);
        let protocol = match &settings.exporter {
            telemetry::Exporter::OtlpGrpc { environment } => {
                Protocol::OtlpGrpc { method: otlp::EXPORT_SPANS, resource: resource(environment) }
            }
            telemetry::Exporter::OtlpHttp { path, environment } => {
                Protocol::OtlpHttp { path: path.clone(), resource: resource(environment) }
            }
            telemetry::Exporter::Zipkin { path, .. } => Protocol::Zipkin { path: path.clone() },
        };
        let losses = shared.telemetry.dropped.spans.clone();
        let exporter = Exporter::start(shared, settings.collector.clone(), protocol, losses);
        Self { tags: Tags::new(settings), settings: settings.clone(), exporter }
    }

    /// A caller's decision on sampling stands.
    pub(crate) fn start(&self, headers: &mut HeaderMap) -> Box<Span> {
        let settings = &self.settings;
        let (speaks_b3, speaks_w3c, has_short_ids) = match settings.exporter {
            telemetry::Exporter::Zipkin { short_ids, w3c, .. } => (true, w3c, short_ids),
            _ => (false, true, false),
        };
        let from_w3c = speaks_w3c.then(|| context::read_w3c(headers)).flatten();
        let from_b3 = speaks_b3.then(|| context::read_b3(headers)).flatten();
        let Inherited { ids, is_sampled } = from_b3.or(from_w3c).unwrap_or_default();
        let by_request_id = || context::sample_by_request_id(headers, settings.sampling);
        let is_sampled = is_sampled.or_else(|| settings.sample_by_request_id.then(by_request_id)?);
        let is_sampled = is_sampled.unwrap_or_else(|| happens(settings.sampling));
        let new_trace = || if has_short_ids { fastrand::u64(1..).into() } else { fastrand::u128(1 << 64..) };
        let state = from_w3c.filter(|_| is_sampled).and_then(|_| joined(headers, context::TRACESTATE));
        let span = Span {
            trace: ids.map_or_else(new_trace, |(trace, _)| trace),
            id: fastrand::u64(1..),
            parent: ids.map(|(_, parent)| parent),
            call: settings.upstream_span.then(|| fastrand::u64(1..)),
            call_start: None,
            is_sampled,
            state: state.filter(|state| state.len() <= MAX_STATE_BYTES).unwrap_or_default().into(),
        };
        let (last, parent) = span.call.map_or((span.id, span.parent), |call| (call, Some(span.id)));
        let passed = Passed { trace: span.trace, span: last, parent, is_sampled };
        if settings.propagate && speaks_b3 {
            context::write_b3(headers, passed);
        }
        if settings.propagate && speaks_w3c {
            context::write_w3c(headers, passed);
            // It belongs to a trace that is not this one.
            if from_w3c.is_none() {
                headers.remove(context::TRACESTATE);
            }
        }
        Box::new(span)
    }

    pub(super) fn finish(&self, span: &Span, record: &Record) {
        if !span.is_sampled {
            return;
        }
        let whole = |id, parent, start, is_client| Finished {
            span,
            id,
            parent,
            name: operation(record),
            is_client,
            start: record.start_time() + (start - record.start),
            duration: Instant::now() - start,
            tags: self.tags.of(record),
        };
        let is_client = record.direction() == Direction::Outbound && span.call.is_none();
        self.export(|| whole(span.id, span.parent, record.start, is_client));
        if let (Some(call), Some(start), Some(upstream)) = (span.call, span.call_start, &record.upstream) {
            let name = format!("router {} egress", upstream.spec.id);
            self.export(|| Finished { name, ..whole(call, Some(span.id), start, true) });
        }
    }

    fn export<'a>(&self, span: impl FnOnce() -> Finished<'a>) {
        self.exporter.offer(|| match self.settings.exporter {
            telemetry::Exporter::Zipkin { .. } => span().into_zipkin(&self.settings.service_name),
            _ => span().into_otlp(),
        });
    }
}

/// Istio names a span after the service and port that are called.
fn operation(record: &Record) -> String {
    let spec = record.upstream.as_ref().map(|upstream| &upstream.spec);
    match spec.map(|spec| (&spec.id, &spec.service)) {
        Some((UpstreamId::Outbound { host, port, .. }, _)) => format!("{host}:{port}/*"),
        Some((UpstreamId::Inbound { port }, Some((service, _)))) => format!("{}:{port}/*", service.host),
        _ if record.direction() == Direction::Inbound => "ingress".into(),
        _ => "egress".into(),
    }
}

fn resource(service_name: &str, reads_environment: bool) -> Vec<KeyValue> {
    let listed = std::env::var("OTEL_RESOURCE_ATTRIBUTES").ok().filter(|_| reads_environment).unwrap_or_default();
    let pairs = listed.split(',').filter_map(|pair| pair.split_once('='));
    let mut attributes: Vec<_> = pairs
        .map(|(key, value)| KeyValue::text(key.trim(), percent_decode_str(value.trim()).decode_utf8_lossy()))
        .collect();
    if attributes.iter().all(|attribute| attribute.key != "service.name") {
        attributes.push(KeyValue::text("service.name", service_name));
    }
    attributes
}
