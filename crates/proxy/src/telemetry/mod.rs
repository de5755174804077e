//! What the proxy reports about its traffic: metrics, access logs and spans, each made from a [`Record`].
//!
//! Nothing here waits. What cannot be written or sent fast enough is dropped, and counted.

mod export;
mod logs;
mod metrics;
mod peer;
mod trace;

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use lateen_cel::Program;
use lateen_model::{
    Direction,
    native::Local,
    telemetry::{Expression, Workload},
};
use logs::Log;
pub(crate) use metrics::{Counter, Meter, Registry, spell_labels};
pub(crate) use peer::{Acquaintance, Introduction, Peer, Spelling, baggage_header, take_headers};
pub(crate) use trace::{Span, Tracer};

use crate::{Options, Shared, record::Record, tap::Tap};

/// What outlasts a change of settings.
pub(crate) struct Telemetry {
    pub(crate) registry: Registry,
    pub(crate) tap: Tap,
    files: logs::Files,
    exporters: export::Exporters,
    dropped: Dropped,
}

impl Telemetry {
    pub(crate) fn new(options: &Options) -> Self {
        let (tap, files, exporters, dropped) = Default::default();
        Self { registry: Registry::new(options.max_series, options.series_lifetime), tap, files, exporters, dropped }
    }

    pub(crate) fn flush_files(&self) {
        self.files.flush();
    }

    pub(crate) async fn flush_exports(&self) {
        self.exporters.flush().await;
    }
}

/// How many items never reached their file or collector.
#[derive(Default)]
struct Dropped {
    spans: Losses,
    logs: Losses,
}

#[derive(Clone, Default)]
struct Losses(Arc<AtomicU64>);

impl Losses {
    fn add(&self, count: usize) {
        self.0.fetch_add(count as u64, Relaxed);
    }

    fn total(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// The settings for one direction, made ready.
#[derive(Default)]
pub(crate) struct Reporter {
    pub(crate) workload: Arc<Workload>,
    pub(crate) introduction: Arc<Introduction>,
    pub(crate) meter: Option<Meter>,
    pub(crate) tracer: Option<Tracer>,
    logs: Vec<Log>,
}

#[derive(Default)]
pub(crate) struct Reporters {
    client: Arc<Reporter>,
    server: Arc<Reporter>,
}

impl Reporters {
    pub(crate) fn new(shared: &Arc<Shared>, local: &Local) -> Self {
        let introduction = Arc::new(Introduction::new(&shared.options, &local.workload));
        let [client, server] = [Direction::Outbound, Direction::Inbound].map(|direction| {
            let settings = local.telemetry.toward(direction);
            Arc::new(Reporter {
                workload: local.workload.clone(),
                introduction: introduction.clone(),
                meter: settings.metrics.as_ref().map(Meter::new),
                tracer: settings.tracing.as_ref().map(|tracing| Tracer::new(shared, tracing)),
                logs: settings.logs.iter().map(|log| Log::new(shared, log, &local.workload)).collect(),
            })
        });
        Self { client, server }
    }

    pub(crate) fn toward(&self, direction: Direction) -> Arc<Reporter> {
        match direction {
            Direction::Outbound => self.client.clone(),
            Direction::Inbound => self.server.clone(),
        }
    }
}

impl Reporter {
    /// The standard metrics need no copy of a response's headers.
    pub(crate) fn reads_headers(&self) -> bool {
        !self.logs.is_empty() || self.meter.as_ref().is_some_and(Meter::has_expressions)
    }

    pub(crate) fn report(&self, record: &Record) {
        if let Some(meter) = self.meter.as_ref().filter(|_| !record.entry.is_unmatched()) {
            meter.count_end(record);
        }
        self.logs.iter().for_each(|log| log.write(record));
        if let Some((tracer, span)) = self.tracer.as_ref().zip(record.span.as_deref()) {
            tracer.finish(span, record);
        }
    }
}

/// A newer control plane may know more of CEL. What cannot be read here fails whenever it is evaluated.
fn program(expression: &Expression) -> Option<Program> {
    let warn = |error: &_| tracing::warn!("cannot use the expression of {}: {error}", expression.origin);
    Program::parse(&expression.text).inspect_err(warn).ok()
}

/// At most `limit` bytes from the start.
pub(crate) fn shortened(text: &str, limit: usize) -> &str {
    &text[..text.floor_char_boundary(limit)]
}
