//! The values of all metrics that have one set of labels.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicU16, AtomicU64, Ordering::Relaxed},
};

use lateen_model::telemetry::Metric;

/// Envoy's upper bounds, for milliseconds and bytes alike. Here they are in thousandths, so that all are whole.
#[rustfmt::skip]
pub(super) const BOUNDS: [u64; 19] = [
    500, 1_000, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000, 1_000_000, 2_500_000, 5_000_000, 10_000_000,
    30_000_000, 60_000_000, 300_000_000, 600_000_000, 1_800_000_000, 3_600_000_000,
];
const HISTOGRAMS: [Metric; 3] = [Metric::RequestDuration, Metric::RequestBytes, Metric::ResponseBytes];
/// Beside the metrics' bits: it has been added to since the last sweep.
const ACTIVE: u16 = 1 << 15;

/// The last is for what is beyond every bound.
type Buckets = [AtomicU64; BOUNDS.len() + 1];

#[derive(Default)]
pub(super) struct Row {
    pub(super) labels: Arc<str>,
    /// A bit for each metric that has a series here.
    used: AtomicU16,
    /// By metric: a counter's value, or a histogram's sum.
    totals: [AtomicU64; Metric::ALL.len()],
    buckets: OnceLock<Box<[Buckets; HISTOGRAMS.len()]>>,
}

pub(super) fn histogram(metric: Metric) -> Option<usize> {
    HISTOGRAMS.iter().position(|it| *it == metric)
}

/// How many of the amounts that are added make one of the metric's unit. A duration is added in microseconds.
pub(super) fn scale(metric: Metric) -> u64 {
    if metric == Metric::RequestDuration { 1000 } else { 1 }
}

impl Row {
    pub(super) fn new(labels: Arc<str>) -> Arc<Self> {
        Arc::new(Self { labels, ..Self::default() })
    }

    pub(super) fn add(&self, metric: Metric, amount: u64) {
        self.totals[metric as usize].fetch_add(amount, Relaxed);
        if let Some(position) = histogram(metric) {
            let thousandths = amount.saturating_mul(1000 / scale(metric));
            let bucket = BOUNDS.partition_point(|bound| *bound < thousandths);
            self.buckets.get_or_init(Box::default)[position][bucket].fetch_add(1, Relaxed);
        }
        let bits = 1 << metric as u16 | ACTIVE;
        if self.used.load(Relaxed) & bits != bits {
            self.used.fetch_or(bits, Relaxed);
        }
    }

    pub(super) fn total(&self, metric: Metric) -> Option<u64> {
        (self.used.load(Relaxed) & 1 << metric as u16 != 0).then(|| self.totals[metric as usize].load(Relaxed))
    }

    pub(super) fn buckets(&self, metric: Metric) -> Option<[u64; BOUNDS.len() + 1]> {
        Some(self.buckets.get()?[histogram(metric)?].each_ref().map(|count| count.load(Relaxed)))
    }

    /// Whether it has been added to since this was last asked.
    pub(super) fn take_activity(&self) -> bool {
        self.used.fetch_and(!ACTIVE, Relaxed) & ACTIVE != 0
    }
}
