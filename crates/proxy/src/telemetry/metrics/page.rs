//! Prometheus's text format. A histogram repeats its labels 22 times, so the page is made a few lines at a time.

use std::{fmt::Write, sync::Arc};

use lateen_model::telemetry::Metric;

use super::{
    Registry,
    labels::spell,
    row::{BOUNDS, Row, histogram, scale},
};
use crate::Shared;

impl Registry {
    /// Each item is some whole lines.
    pub(crate) fn page(&self) -> impl Iterator<Item = String> + Send + use<> {
        let rows: Arc<[_]> = self.rows().into();
        Metric::ALL.into_iter().flat_map(move |metric| {
            let (rows, kind) = (rows.clone(), if histogram(metric).is_some() { "histogram" } else { "counter" });
            let mut series = (0..rows.len()).filter_map(move |at| samples(metric, &rows[at])).peekable();
            let title = series.peek().map(|_| format!("# TYPE istio_{} {kind}\n", metric.name()));
            title.into_iter().chain(series)
        })
    }
}

impl Shared {
    pub(crate) fn metrics(&self) -> impl Iterator<Item = String> + Send + use<> {
        let registry = &self.telemetry.registry;
        registry.page().chain([self.own_metrics(registry.rows().len())])
    }

    fn own_metrics(&self, rows: usize) -> String {
        let (version, connections) = (env!("CARGO_PKG_VERSION"), self.sockets.open_connections());
        let build = spell([("component", "proxy".into()), ("tag", self.options.istio_version.clone())].into_iter());
        let dropped = &self.telemetry.dropped;
        let (logs, spans) = (dropped.logs.total(), dropped.spans.total());
        format!(
            "# TYPE istio_build gauge\n\
             istio_build{{{build}}} 1\n\
             # TYPE lateen_proxy_build gauge\n\
             lateen_proxy_build{{version=\"{version}\"}} 1\n\
             # TYPE lateen_proxy_open_connections gauge\n\
             lateen_proxy_open_connections {connections}\n\
             # TYPE lateen_proxy_label_sets gauge\n\
             lateen_proxy_label_sets {rows}\n\
             # TYPE lateen_proxy_telemetry_dropped_total counter\n\
             lateen_proxy_telemetry_dropped_total{{signal=\"logs\"}} {logs}\n\
             lateen_proxy_telemetry_dropped_total{{signal=\"spans\"}} {spans}\n"
        )
    }
}

fn samples(metric: Metric, row: &Row) -> Option<String> {
    let (name, labels, total) = (metric.name(), &row.labels, row.total(metric)?);
    if histogram(metric).is_none() {
        return Some(format!("istio_{name}{{{labels}}} {total}\n"));
    }
    let (mut lines, mut count, comma) = (String::new(), 0, if labels.is_empty() { "" } else { "," });
    let bounds = BOUNDS.iter().map(|bound| (*bound as f64 / 1000.0).to_string()).chain(["+Inf".into()]);
    for (bound, within) in bounds.zip(row.buckets(metric)?) {
        count += within;
        let _ = writeln!(lines, "istio_{name}_bucket{{{labels}{comma}le=\"{bound}\"}} {count}");
    }
    let sum = total as f64 / scale(metric) as f64;
    let _ = writeln!(lines, "istio_{name}_sum{{{labels}}} {sum}\nistio_{name}_count{{{labels}}} {count}");
    Some(lines)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_holds_what_is_at_most_its_bound() {
        let row = Row::new("".into());
        [500, 501, 4_000_000_000].into_iter().for_each(|time| row.add(Metric::RequestDuration, time));
        let page = samples(Metric::RequestDuration, &row).unwrap().replace("istio_request_duration_milliseconds_", "");
        let lines: Vec<_> = page.lines().collect();
        assert_eq!(lines[..2], [r#"bucket{le="0.5"} 1"#, r#"bucket{le="1"} 2"#]);
        assert_eq!(
            lines[18..],
            [r#"bucket{le="3600000"} 2"#, r#"bucket{le="+Inf"} 3"#, "sum{} 4000001.001", "count{} 3"]
        );
        assert_eq!(samples(Metric::RequestBytes, &row), None);
    }
}
