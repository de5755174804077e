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
}

impl Metrics {
    pub(super) fn register(registry: &mut Registry) -> Self {
        let (connections, streams) = (Gauge::default(), Gauge::default());
        registry.register("lateen_xds_connections", "Open connections to the xDS ports", connections.clone());
        registry.register("pilot_xds", "Connected proxies", streams.clone());
        Self {
            connections,
            streams,
            pushes: by_type(registry, "pilot_xds_pushes", "Responses sent"),
            rejects: by_type(registry, "pilot_total_xds_rejects", "Responses that a proxy rejected"),
            sent_bytes: by_type(registry, "lateen_xds_sent_bytes", "Bytes of responses sent"),
        }
    }
}

type Labels = [(&'static str, &'static str); 1];

/// Keeps a handle to each series, since finding one in its family takes a lock.
fn by_type<M: Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> PerType<M>
where
    Family<Labels, M>: prometheus_client::registry::Metric,
{
    let family = Family::<Labels, M>::default();
    let mut series = PerType::default();
    for kind in ResourceType::ALL {
        series[kind] = family.get_or_create(&[("type", kind.short_name())]).clone();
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
