//! The Telemetry resource, and the mesh's settings for metrics, access logs and traces.
//!
//! Resources apply in layers: the root namespace's, the proxy's namespace's, then those that select the proxy. An entry
//! with an error is passed over, except that a bad expression or tag costs only itself.

mod collector;
mod default_format;
mod logs;
mod metrics;
mod tracing;

use std::sync::Arc;

pub(crate) use collector::{collector_slots, provider};
use lateen_api::{
    Kind, Labels, Object, ResourceId,
    istio::{self, ProviderRef, Side, SideMatch},
    kube::Names,
    mesh::MetadataExchangeMode,
};
use lateen_cel::Program;
use lateen_model::{
    Direction, Text,
    telemetry::{Expression, Reporting, Telemetry, Workload},
};
use lateen_reactive::Hashed;
pub(crate) use logs::sink;
pub(crate) use metrics::custom_metric;
pub(crate) use tracing::{TraceSettings, legacy_tracer, tracer};

use crate::{
    Cx,
    access::{Reach, by_namespace},
    pages::shared,
    proxy::{NamespaceOf, OptionsOf},
    spot::Spot,
    store::{self, object},
};

/// The fields whose errors leave the rest of a resource usable.
pub(crate) const SECTIONS: [&str; 3] = ["tracing", "metrics", "accessLogging"];

type Layer<'a> = (Spot<'a>, &'a istio::Telemetry);

pub fn telemetry(cx: &Cx, (): &()) -> Hashed<Telemetry> {
    let objects = applying(cx);
    let layers: Vec<_> = objects.iter().map(|it| (Spot::spec(Kind::Telemetry, it), &it.spec)).collect();
    let mesh = &store::mesh(cx).spec;
    let toward = |direction| {
        Arc::new(Reporting {
            metrics: metrics::merge(cx, mesh, &layers, direction),
            logs: logs::merge(cx, mesh, &layers, direction),
            tracing: tracing::merge(cx, mesh, &layers, direction).map(Arc::new),
            discreet: direction == Direction::Outbound && cx.ask(OptionsOf).exchange == MetadataExchangeMode::InMesh,
        })
    };
    shared(cx, Telemetry { client: toward(Direction::Outbound), server: toward(Direction::Inbound) })
}

fn applying(cx: &Cx) -> Vec<Arc<Object<istio::Telemetry>>> {
    let (root, own) = (store::mesh(cx).spec.root_namespace.clone(), cx.ask(NamespaceOf));
    let mut ids = Vec::from_iter(cx.get(namespace_wide, &root));
    ids.extend(cx.get(namespace_wide, &own).filter(|_| own != root));
    let selects = |id: &_| cx.get(Reach::of, id).is_some_and(|it| it != Reach::Selected(None) && it.covers_proxy(cx));
    ids.extend(usable_in(cx, &own).filter(selects));
    ids.iter().filter_map(|id| object!(cx, Telemetry, id)).collect()
}

/// The oldest that has neither a selector nor targets.
pub(crate) fn namespace_wide(cx: &Cx, namespace: &Text) -> Option<ResourceId> {
    usable_in(cx, namespace).find(|id| cx.get(Reach::of, id) == Some(Reach::Selected(None)))
}

fn usable_in(cx: &Cx, namespace: &Text) -> impl Iterator<Item = ResourceId> {
    fn is_usable(cx: &Cx, id: &ResourceId) -> bool {
        object!(cx, Telemetry, id).is_some_and(|it| Spot::usable(Kind::Telemetry, &it, &SECTIONS).is_some())
    }
    let ids: Vec<_> = cx.lookup(by_namespace, &(Kind::Telemetry, namespace.clone())).iter().map(|it| it.id()).collect();
    ids.into_iter().filter(|id| cx.get(is_usable, id))
}

fn covers(side: Side, direction: Direction) -> bool {
    !matches!((side, direction), (Side::Client, Direction::Inbound) | (Side::Server, Direction::Outbound))
}

fn matches(condition: &Option<SideMatch>, direction: Direction) -> bool {
    condition.as_ref().is_none_or(|it| covers(it.mode, direction))
}

fn names(providers: &[ProviderRef]) -> Option<Vec<Text>> {
    (!providers.is_empty()).then(|| providers.iter().map(|it| it.name.clone()).collect())
}

fn expression(spot: &Spot, text: &str) -> Option<Expression> {
    Some(Expression { text: Program::parse(text).ok()?.text().clone(), origin: spot.origin() })
}

/// `owner` is the name of the workload's topmost controller, or its own.
pub(crate) fn describe(cx: &Cx, namespace: &Text, owner: &str, labels: &Labels) -> Arc<Workload> {
    fn first_seen(_: &Cx, workload: &Arc<Workload>) -> Arc<Workload> {
        workload.clone()
    }
    let Names { workload: name, canonical_service, canonical_revision, app, version } = Names::of(owner, labels);
    let (namespace, cluster) = (namespace.clone(), store::settings(cx).cluster);
    let workload = Workload { name, namespace, canonical_service, canonical_revision, app, version, cluster };
    cx.get(first_seen, &Arc::new(workload))
}
