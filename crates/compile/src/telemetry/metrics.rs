//! Which of the standard metrics a proxy keeps, and with which labels.

use lateen_api::{
    istio::{self, MetricMatch, StandardMetric, TagOperation},
    mesh::MeshConfig,
};
use lateen_model::{
    Direction, Text,
    telemetry::{Metric, Metrics},
};

use super::{Layer, covers, expression, names, provider};
use crate::{
    Cx,
    proxy::{Role, RoleOf},
    spot::Spot,
};

/// An entry that names no provider is for those of the entry before it. The last that are named are in use.
pub(super) fn merge(cx: &Cx, mesh: &MeshConfig, layers: &[Layer], direction: Direction) -> Option<Metrics> {
    let mut providers = mesh.default_providers.metrics.clone();
    let mut entries = Vec::new();
    for (spot, entry) in layers.iter().flat_map(|(spot, spec)| spot.items("metrics", &spec.metrics)) {
        if spot.is_sound_except(&["overrides"]) {
            providers = names(&entry.providers).unwrap_or(providers);
            entries.push((providers.clone(), spot, entry));
        }
    }
    let chosen = providers.iter().find(|name| provider(mesh, name).is_some_and(|it| it.prometheus.is_some()))?;

    let host_fallback = direction == Direction::Outbound && cx.ask(RoleOf) == Role::Sidecar;
    let (mut metrics, mut is_off) = (Metrics { host_fallback, ..Metrics::default() }, false);
    for (_, spot, entry) in entries.iter().filter(|(providers, ..)| providers.contains(chosen)) {
        metrics.tcp_interval = entry.reporting_interval.unwrap_or(metrics.tcp_interval);
        for (spot, change) in spot.items("overrides", &entry.overrides) {
            let condition = change.condition.clone().unwrap_or_default();
            if !spot.is_sound_except(&["tagOverrides"]) || !covers(condition.mode, direction) {
                continue;
            }
            // As in Istio, any later override turns them all on again.
            let selected = selected(&condition);
            is_off = selected == Metric::ALL && change.disabled == Some(true);
            if !is_off {
                apply(&mut metrics, &selected, &spot, change);
            }
        }
    }
    metrics.overrides.retain(|_, it| *it != Default::default());
    (!is_off).then_some(metrics)
}

fn apply(metrics: &mut Metrics, selected: &[Metric], spot: &Spot, change: &istio::MetricOverride) {
    let labels = change.tag_overrides.iter().filter_map(|(name, tag)| {
        let spot = Some(spot.field("tagOverrides").key(name)).filter(Spot::is_sound)?;
        let value = if tag.operation == TagOperation::Upsert { Some(expression(&spot, &tag.value)?) } else { None };
        Some((label_name(name), value))
    });
    let labels: Vec<_> = labels.collect();
    for metric in selected {
        let merged = metrics.overrides.entry(*metric).or_default();
        merged.disabled = change.disabled.unwrap_or(merged.disabled);
        merged.labels.extend(labels.iter().cloned());
    }
}

/// Prometheus allows letters, digits and `_`, and no digit first.
fn label_name(name: &str) -> Text {
    let start = name.starts_with(|c: char| c.is_ascii_digit()).then_some('_');
    start.into_iter().chain(name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })).collect()
}

/// A standard metric may be given by its name in Prometheus. There are no others.
pub(crate) fn custom_metric(name: &str) -> Option<Metric> {
    Metric::ALL.into_iter().find(|metric| metric.name() == name)
}

fn selected(condition: &MetricMatch) -> Vec<Metric> {
    if let Some(name) = &condition.custom_metric {
        return Vec::from_iter(custom_metric(name));
    }
    vec![match condition.metric.unwrap_or_default() {
        StandardMetric::AllMetrics => return Metric::ALL.into(),
        StandardMetric::RequestCount => Metric::Requests,
        StandardMetric::RequestDuration => Metric::RequestDuration,
        StandardMetric::RequestSize => Metric::RequestBytes,
        StandardMetric::ResponseSize => Metric::ResponseBytes,
        StandardMetric::TcpOpenedConnections => Metric::TcpOpened,
        StandardMetric::TcpClosedConnections => Metric::TcpClosed,
        StandardMetric::TcpSentBytes => Metric::TcpSentBytes,
        StandardMetric::TcpReceivedBytes => Metric::TcpReceivedBytes,
        StandardMetric::GrpcRequestMessages => Metric::RequestMessages,
        StandardMetric::GrpcResponseMessages => Metric::ResponseMessages,
    }]
}
