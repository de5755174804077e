//! Istio's standard metrics.
//!
//! Metrics with the same labels share a row of atomic counters. A thread finds the row by copying the facts behind
//! the labels into a key, and looking that up in a table of its own. Only a new combination is formatted, or locks.

mod labels;
mod page;
mod registry;
mod row;

use std::{
    cell::RefCell,
    collections::HashMap,
    hash::{Hash, Hasher},
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

pub(crate) use labels::spell as spell_labels;
use labels::{Facts, MAX_VALUE_BYTES, Subject};
use lateen_cel::{Program, Value};
use lateen_model::{
    Text,
    telemetry::{Metric, Metrics},
};
pub(crate) use registry::Registry;
use row::Row;
use smol_str::ToSmolStr;

use super::shortened;
use crate::record::Record;

thread_local! {
    static FOUND: RefCell<Found> = RefCell::default();
}

#[derive(Default)]
struct Found {
    key: Key,
    /// Weak, so that a row can expire.
    rows: HashMap<Box<[u8]>, Weak<Row>>,
}

/// Keeps all that it is given, so that equal keys mean equal facts.
#[derive(Default)]
struct Key(Vec<u8>);

impl Hasher for Key {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(&self.0)
    }
}

pub(crate) struct Meter {
    /// By metric. One that is off has none.
    shapes: [Option<Arc<Shape>>; Metric::ALL.len()],
    host_fallback: bool,
}

/// How a metric's labels differ from the standard ones. Metrics that differ in the same way share one.
struct Shape {
    /// No other has the same, so it stands in a key for everything that the settings decide.
    id: u64,
    removed: Vec<Text>,
    computed: Vec<(Text, Option<Program>)>,
}

/// A series that is added to as traffic moves. It does not expire while this is held.
pub(crate) struct Counter(Arc<Row>, Metric);

impl Counter {
    pub(crate) fn add(&self, amount: u64) {
        if amount > 0 {
            self.0.add(self.1, amount);
        }
    }
}

impl Meter {
    pub(super) fn new(settings: &Metrics) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let mut made = Vec::new();
        let shapes = Metric::ALL.map(|metric| {
            let changes = settings.overrides.get(&metric).map(|it| &it.labels).filter(|labels| !labels.is_empty());
            let known = made.iter().find(|(known, _)| *known == changes).map(|(_, shape)| Arc::clone(shape));
            let shape = known.unwrap_or_else(|| {
                let changes = || changes.into_iter().flatten();
                Arc::new(Shape {
                    id: NEXT_ID.fetch_add(1, Relaxed),
                    removed: changes().map(|(name, _)| name.clone()).collect(),
                    computed: changes()
                        .filter_map(|(name, value)| Some((name.clone(), super::program(value.as_ref()?))))
                        .collect(),
                })
            });
            made.push((changes, shape.clone()));
            settings.is_on(metric).then_some(shape)
        });
        Self { shapes, host_fallback: settings.host_fallback }
    }

    pub(super) fn has_expressions(&self) -> bool {
        self.shapes.iter().flatten().any(|shape| !shape.computed.is_empty())
    }

    pub(crate) fn counter(&self, metric: Metric, record: &Record) -> Option<Counter> {
        let row = self.row(self.shapes[metric as usize].as_ref()?, Subject::of(metric), record);
        row.add(metric, 0);
        Some(Counter(row, metric))
    }

    /// Counts a connection as opened. Gives the counters of the bytes from its caller, and of those to it.
    pub(crate) fn count_opening(&self, record: &Record) -> [Option<Counter>; 2] {
        self.count(record, [(Metric::TcpOpened, 1), (Metric::TcpClosed, 0)]);
        [Metric::TcpReceivedBytes, Metric::TcpSentBytes].map(|metric| self.counter(metric, record))
    }

    pub(super) fn count_end(&self, record: &Record) {
        if record.request.is_none() {
            if !record.is_relayed {
                self.count_opening(record);
            }
            return self.count(record, [(Metric::TcpClosed, 1)]);
        }
        if let Some(upload) = &record.upload {
            upload.report_messages(|| self.counter(Metric::RequestMessages, record));
        }
        let amounts = [
            (Metric::Requests, 1),
            (Metric::RequestDuration, record.start.elapsed().as_micros() as u64),
            (Metric::RequestBytes, record.request_size()),
            (Metric::ResponseBytes, record.response_size()),
        ];
        self.count(record, amounts);
    }

    /// The metrics are all about one subject.
    fn count<const N: usize>(&self, record: &Record, amounts: [(Metric, u64); N]) {
        let mut last: Option<(u64, Arc<Row>)> = None;
        for (metric, amount) in amounts {
            let Some(shape) = &self.shapes[metric as usize] else { continue };
            last.take_if(|(id, _)| *id != shape.id);
            let (_, row) = last.get_or_insert_with(|| (shape.id, self.row(shape, Subject::of(metric), record)));
            row.add(metric, amount);
        }
    }

    fn row(&self, shape: &Shape, subject: Subject, record: &Record) -> Arc<Row> {
        let facts = Facts::of(record, subject, self.host_fallback);
        let computed: Vec<_> = shape.computed.iter().map(|(_, program)| label(program.as_ref(), record)).collect();
        let registry = &record.session.shared.telemetry.registry;
        FOUND.with_borrow_mut(|Found { key, rows }| {
            key.0.clear();
            (shape.id, &facts, &computed).hash(key);
            rows.get(&*key.0).and_then(Weak::upgrade).unwrap_or_else(|| {
                let standard = facts.labels(&record.reporter().workload);
                let kept = standard.into_iter().filter(|(name, _)| !shape.removed.iter().any(|it| it == name));
                let added = shape.computed.iter().map(|(name, _)| name.as_str()).zip(computed);
                let Some(row) = registry.row(labels::spell(kept.chain(added))) else {
                    return registry.overflow(facts.reporter());
                };
                if rows.len() >= registry.capacity() {
                    rows.clear();
                }
                rows.insert(key.0.as_slice().into(), Arc::downgrade(&row));
                row
            })
        })
    }
}

fn label(program: Option<&Program>, record: &Record) -> Text {
    match program.and_then(|program| program.evaluate(record)) {
        None => Text::new_static(labels::UNKNOWN),
        Some(Value::Text(text)) if text.len() <= MAX_VALUE_BYTES => text,
        Some(value) => shortened(&value.to_smolstr(), MAX_VALUE_BYTES).into(),
    }
}
