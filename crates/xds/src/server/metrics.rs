use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::metrics::{counter::Counter, family::Family, gauge::Gauge};
use prometheus_client::registry::Registry;

use crate::ResourceType;
use crate::protocol::PerType;

pub(super) struct Metrics {
    pub(super) connections: Gauge,
    pub(super) streams: Gauge,
    /// Counts only upwards. As a counter its name would gain `_total`, which Istio's dashboards do not expect.
    pub(super) pushes: PerType<Gauge>,
    /// A gauge for the same reason.
    pub(super) rejects: PerType<Gauge>,
    pub(super) sent_bytes: PerType<Counter>,
    pub(super) push_time: Histograms,
    pub(super) push_size: Histograms,
    pub(super) convergence_time: Histogram,
}

impl Metrics {
    pub(super) fn register(registry: &mut Registry) -> Self {
        let (connections, streams) = (Gauge::default(), Gauge::default());
        registry.register("lateen_xds_connections", "Open connections to the xDS ports", connections.clone());
        registry.register("pilot_xds", "Connected proxies", streams.clone());
        let push_time = Histograms::new_with_constructor(|| Histogram::new(SECONDS));
        let push_size = Histograms::new_with_constructor(|| Histogram::new(exponential_buckets(100.0, 10.0, 7)));
        let convergence_time = Histogram::new(SECONDS);
        registry.register("pilot_xds_push_time", "Seconds to work out a response", push_time.clone());
        registry.register("pilot_xds_config_size_bytes", "The size of a response", push_size.clone());
        let help = "Seconds from a change until a proxy has accepted it";
        registry.register("pilot_proxy_convergence_time", help, convergence_time.clone());
        Self {
            push_time,
            push_size,
            convergence_time,
            connections,
            streams,
            pushes: by_type(registry, "pilot_xds_pushes", "Responses sent"),
            rejects: by_type(registry, "pilot_total_xds_rejects", "Responses that a proxy rejected"),
            sent_bytes: by_type(registry, "lateen_xds_sent_bytes", "Bytes of responses sent"),
        }
    }
}

type Labels = [(&'static str, &'static str); 1];
type Histograms = Family<Labels, Histogram>;

/// From 0.1 on they are istiod's, which alerts may name.
const SECONDS: [f64; 12] = [0.0001, 0.001, 0.01, 0.03, 0.1, 0.5, 1.0, 3.0, 5.0, 10.0, 20.0, 30.0];

pub(super) fn labels(kind: ResourceType) -> Labels {
    [("type", kind.short_name())]
}

/// Keeps a handle to each series, since finding one in its family takes a lock.
fn by_type<M: Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> PerType<M>
where
    Family<Labels, M>: prometheus_client::registry::Metric,
{
    let family = Family::<Labels, M>::default();
    let mut series = PerType::default();
    for kind in ResourceType::ALL {
        series[kind] = family.get_or_create(&labels(kind)).clone();
    }
    registry.register(name, help, family);
    series
}

/// Adds one to a gauge for as long as it lives.
pub(super) struct Counted(Gauge);

impl Counted {
    pub(super) fn new(gauge: &Gauge) -> Self {
        gauge.inc();
        Self(gauge.clone())
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dec();
    }
}
