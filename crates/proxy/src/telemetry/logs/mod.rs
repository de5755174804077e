//! Access logs: which records get an entry, and what it looks like.

mod file;

use std::sync::Arc;

use file::File;
pub(super) use file::Files;
use lateen_cel::Program;
use lateen_model::telemetry::{AccessLog, LogFormat, LogSink, OtlpLog, Workload};
use lateen_proto::otlp::{self, KeyValue, LogRecord};
use prost::Message;
use serde_json::Value;

use super::export::{Exporter, Protocol, nanoseconds_since_1970};
use crate::{
    Shared,
    record::{Format, Record},
};

pub(super) struct Log {
    filter: Filter,
    takes_unmatched: bool,
    sink: Sink,
}

enum Filter {
    Everything,
    Where(Program),
    Nothing,
}

enum Sink {
    File { file: File, layout: Layout, omits_empty: bool },
    Otlp { exporter: Exporter, body: Format, attributes: Vec<(String, Format)> },
}

enum Layout {
    Format(Format),
    Object(Vec<(String, Self)>),
    List(Vec<Self>),
    Constant(Value),
}

impl Layout {
    fn new(json: Value) -> Self {
        match json {
            Value::String(text) => Self::Format(Format::parse(&text)),
            Value::Object(fields) => Self::Object(fields.into_iter().map(|(name, it)| (name, Self::new(it))).collect()),
            Value::Array(items) => Self::List(items.into_iter().map(Self::new).collect()),
            constant => Self::Constant(constant),
        }
    }

    fn to_json(&self, record: &Record, omits_empty: bool) -> Value {
        let kept = |part: &Self| Some(part.to_json(record, omits_empty)).filter(|it| !(omits_empty && it.is_null()));
        match self {
            Self::Format(format) => format.to_json(record, missing(omits_empty)),
            Self::Object(fields) => fields.iter().filter_map(|(name, it)| Some((name.clone(), kept(it)?))).collect(),
            Self::List(items) => items.iter().filter_map(kept).collect(),
            Self::Constant(constant) => constant.clone(),
        }
    }
}

fn missing(omits_empty: bool) -> &'static str {
    if omits_empty { "" } else { "-" }
}

impl Log {
    pub(super) fn new(shared: &Arc<Shared>, settings: &AccessLog, workload: &Workload) -> Self {
        let telemetry = &shared.telemetry;
        let sink = match &settings.sink {
            LogSink::File { path, format, omit_empty } => Sink::File {
                file: telemetry.files.open(path, &telemetry.dropped.logs),
                layout: Layout::new(match format {
                    LogFormat::Text(text) => text.as_str().into(),
                    LogFormat::Json(text) => serde_json::from_str(text).unwrap_or_default(),
                }),
                omits_empty: *omit_empty,
            },
            LogSink::Otlp(OtlpLog { collector, name, body, attributes }) => {
                let resource = vec![
                    KeyValue::text("log_name", name.as_str()),
                    KeyValue::text("cluster_name", format!("{}.{}", workload.canonical_service, workload.namespace)),
                    KeyValue::text("node_name", shared.options.node_id.as_str()),
                ];
                let protocol = Protocol::OtlpGrpc { method: otlp::EXPORT_LOGS, resource };
                Sink::Otlp {
                    exporter: Exporter::start(shared, collector.clone(), protocol, telemetry.dropped.logs.clone()),
                    body: Format::parse(body),
                    attributes: attributes.iter().map(|(name, it)| (name.to_string(), Format::parse(it))).collect(),
                }
            }
        };
        let filter = settings.filter.as_ref().map(super::program);
        let filter = filter.map_or(Filter::Everything, |program| program.map_or(Filter::Nothing, Filter::Where));
        Self { filter, takes_unmatched: settings.unmatched_connections, sink }
    }

    pub(super) fn write(&self, record: &Record) {
        let is_wanted = match &self.filter {
            _ if record.entry.is_unmatched() && !self.takes_unmatched => false,
            Filter::Everything => true,
            Filter::Where(program) => program.is_true(record),
            Filter::Nothing => false,
        };
        match &self.sink {
            _ if !is_wanted => {}
            Sink::File { file, layout: Layout::Format(format), omits_empty } => {
                file.append(&format.render(record, missing(*omits_empty)));
            }
            Sink::File { file, layout, omits_empty } => {
                file.append(&format!("{}\n", layout.to_json(record, *omits_empty)))
            }
            Sink::Otlp { exporter, body, attributes } => exporter.offer(|| {
                let span = record.span.as_ref();
                let entry = LogRecord {
                    time_unix_nano: nanoseconds_since_1970(record.start_time()),
                    body: Some(body.render(record, "-").into()),
                    attributes: attributes
                        .iter()
                        .map(|(name, it)| KeyValue::text(name, it.render(record, "-")))
                        .collect(),
                    trace_id: span.map(|span| span.trace.to_be_bytes().into()).unwrap_or_default(),
                    span_id: span.map(|span| span.id.to_be_bytes().into()).unwrap_or_default(),
                };
                entry.encode_to_vec()
            }),
        }
    }
}
