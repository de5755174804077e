//! All of a proxy's rows. Their number has a limit, and one that is left alone expires.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use lateen_model::telemetry::Metric;
use tokio::time::Instant;

use super::{Counter, Row};
use crate::lock;

/// By their labels, each with when a sweep last saw it in use.
type Rows = BTreeMap<Arc<str>, (Arc<Row>, Instant)>;

pub(crate) struct Registry {
    capacity: usize,
    lifetime: Duration,
    rows: Mutex<Rows>,
}

impl Registry {
    pub(crate) fn new(capacity: usize, lifetime: Duration) -> Self {
        Self { capacity, lifetime, rows: Mutex::default() }
    }

    pub(super) fn capacity(&self) -> usize {
        self.capacity
    }

    /// Gives none if it would be a new one, and there is no room.
    pub(super) fn row(&self, labels: String) -> Option<Arc<Row>> {
        let mut rows = lock(&self.rows);
        (rows.len() < self.capacity || rows.contains_key(&*labels)).then(|| entry(&mut rows, labels))
    }

    /// It counts what has no room, so that totals stay right.
    pub(super) fn overflow(&self, reporter: &str) -> Arc<Row> {
        entry(&mut lock(&self.rows), format!("reporter=\"{reporter}\",overflow=\"true\""))
    }

    pub(crate) fn counters<const N: usize>(
        &self,
        labels: String,
        reporter: &str,
        metrics: [Metric; N],
    ) -> [Counter; N] {
        let row = self.row(labels).unwrap_or_else(|| self.overflow(reporter));
        metrics.map(|metric| Counter(row.clone(), metric))
    }

    pub(super) fn rows(&self) -> Vec<Arc<Row>> {
        lock(&self.rows).values().map(|(row, _)| row.clone()).collect()
    }

    pub(crate) fn sweep(&self) {
        let now = Instant::now();
        lock(&self.rows).retain(|_, (row, last_use)| {
            if row.take_activity() || Arc::strong_count(row) > 1 {
                *last_use = now;
            }
            now - *last_use < self.lifetime
        });
    }
}

fn entry(rows: &mut Rows, labels: String) -> Arc<Row> {
    rows.entry(labels.into()).or_insert_with_key(|labels| (Row::new(labels.clone()), Instant::now())).0.clone()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_row_expires_unless_it_is_counted_or_held_and_that_makes_room() {
        let registry = Registry::new(3, Duration::from_secs(60));
        let row = |labels: &str| registry.row(labels.into());
        let _held = row("held");
        row("idle").unwrap().add(Metric::Requests, 1);
        for _ in 0..3 {
            row("busy").unwrap().add(Metric::Requests, 1);
            assert!(row("late").is_none());
            registry.sweep();
            tokio::time::advance(Duration::from_secs(30)).await;
        }
        assert_eq!(row("late").unwrap().total(Metric::Requests), None);
        let left: Vec<_> = registry.rows().iter().map(|row| row.labels.to_string()).collect();
        assert_eq!(left, ["busy", "held", "late"]);
    }
}
