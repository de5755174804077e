//! The compiler's metrics.

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Registry, Unit},
};

use crate::census::Census;

pub(crate) struct Metrics {
    pub(crate) census: Census,
    pub(crate) changes: Counter,
    pub(crate) batch_time: Histogram,
    pub(crate) derivations: Counter,
    pub(crate) runs: Family<[(&'static str, &'static str); 1], Counter>,
    pub(crate) changed_views: Counter,
    pub(crate) results: Gauge,
    pub(crate) findings: Gauge,
    pub(crate) broken_files: Gauge,
    pub(crate) refused: Counter,
}

impl Metrics {
    pub(crate) fn register(registry: &mut Registry) -> Self {
        let metrics = Self {
            census: Census::register(registry),
            runs: Family::default(),
            changed_views: Counter::default(),
            changes: Counter::default(),
            batch_time: Histogram::new(exponential_buckets(0.0001, 4.0, 9)),
            derivations: Counter::default(),
            results: Gauge::default(),
            findings: Gauge::default(),
            broken_files: Gauge::default(),
            refused: Counter::default(),
        };
        let build = Family::<_, Gauge>::default();
        build.get_or_create(&[("component", "pilot"), ("tag", env!("CARGO_PKG_VERSION"))]).set(1);
        registry.register("istio_build", "The control plane's version", build);
        let ours = registry.sub_registry_with_prefix("lateen");
        ours.register("resource_changes", "Resources added, changed or removed", metrics.changes.clone());
        ours.register_with_unit(
            "compile_duration",
            "Time to compile a batch",
            Unit::Seconds,
            metrics.batch_time.clone(),
        );
        ours.register("compile_derivations", "Results computed or recomputed", metrics.derivations.clone());
        ours.register("compile_runs", "The same, by the function that ran", metrics.runs.clone());
        ours.register(
            "compile_changed_views",
            "Times that a proxy's configuration changed",
            metrics.changed_views.clone(),
        );
        ours.register("compile_results", "Results remembered", metrics.results.clone());
        ours.register(
            "findings",
            "Things in resources that are ignored, shadowed or dangling",
            metrics.findings.clone(),
        );
        ours.register("broken_files", "Files that stand for their previous content", metrics.broken_files.clone());
        ours.register(
            "refused_proxies",
            "Streams ended because of who the proxy claims to be",
            metrics.refused.clone(),
        );
        metrics
    }
}
