//! Findings about Telemetry resources and the mesh's providers of telemetry.

use std::fmt::Display;

use lateen_api::{
    Object, ResourceId,
    istio::{ProviderRef, Telemetry},
    mesh::{CollectorHeader, ExtensionProvider, MeshConfig},
};
use lateen_cel::Program;
use lateen_model::{HttpVersion, Text, telemetry::Exporter};

use super::{Code, Findings, access::targets, no_effect::UNSUPPORTED};
use crate::{
    Cx, Slot,
    access::Reach,
    spot::Spot,
    store,
    telemetry::{SECTIONS, custom_metric, legacy_tracer, namespace_wide, provider, sink, tracer},
};

/// The names with which an attribute can start.
const ATTRIBUTES: &str = "connection destination downstream_peer filter_state metadata node request response source \
    upstream upstream_filter_state upstream_peer xds";

#[derive(Clone, Copy)]
enum Signal {
    Metrics,
    Logs,
    Spans,
}

pub(super) fn resource(cx: &Cx, id: &ResourceId, object: &Object<Telemetry>, found: &mut Findings) {
    let (spec, mesh) = (&object.spec, &store::mesh(cx).spec);
    let Some(spot) = Spot::usable(id.kind, object, &SECTIONS) else { return found.ignored() };
    targets(cx, id, spec.target_ref.iter().chain(&spec.target_refs), found);
    let older = cx.get(namespace_wide, &id.namespace).filter(|first| first != id);
    if let (Some(older), Some(Reach::Selected(None))) = (older, cx.get(Reach::of, id)) {
        found.add(Code::Shadowed, "spec", format!("the older {older} applies to the namespace instead"));
    }
    let check = |signal, spot: &Spot, providers: &[ProviderRef], found: &mut Findings| {
        let names = providers.iter().map(|it| &it.name);
        references(cx, mesh, signal, spot.field("providers").path(), names, found);
    };
    for (spot, entry) in spot.items("tracing", &spec.tracing) {
        check(Signal::Spans, &spot, &entry.providers, found);
    }
    for (spot, entry) in spot.items("accessLogging", &spec.access_logging) {
        check(Signal::Logs, &spot, &entry.providers, found);
        entry.filter.iter().for_each(|it| attributes(&spot.field("filter").field("expression"), &it.expression, found));
    }
    for (spot, entry) in spot.items("metrics", &spec.metrics) {
        check(Signal::Metrics, &spot, &entry.providers, found);
        for (spot, change) in spot.items("overrides", &entry.overrides) {
            let custom = change.condition.as_ref().and_then(|it| it.custom_metric.as_ref());
            if custom.is_some_and(|name| custom_metric(name).is_none()) {
                let why = "this has no effect: there are only the standard metrics";
                found.add(Code::NoEffect, spot.field("match").field("customMetric").path(), why);
            }
            for (name, tag) in &change.tag_overrides {
                attributes(&spot.field("tagOverrides").key(name).field("value"), &tag.value, found);
            }
        }
    }
}

fn attributes(spot: &Spot, expression: &str, found: &mut Findings) {
    let Ok(program) = Program::parse(expression) else { return };
    for name in program.attributes().iter().filter_map(|path| path.first()) {
        if !ATTRIBUTES.split(' ').any(|known| known == *name) {
            found.add(Code::Unresolved, spot.path(), format!("there is no attribute `{name}`; a string needs quotes"));
        }
    }
}

fn references<'a>(
    cx: &Cx,
    mesh: &MeshConfig,
    signal: Signal,
    list: impl Display,
    names: impl Iterator<Item = &'a Text>,
    found: &mut Findings,
) {
    for (index, name) in names.enumerate() {
        let at = format!("{list}[{index}]");
        let outcome = provider(mesh, name).ok_or(Text::from("the mesh's `extensionProviders` do not have it"));
        let outcome = outcome.and_then(|provider| match signal {
            Signal::Metrics => provider.prometheus.as_ref().map(drop).ok_or("it is not `prometheus`".into()),
            Signal::Logs => sink(cx, mesh, &provider).map(drop),
            Signal::Spans => tracer(cx, &provider).map(drop),
        });
        if matches!(signal, Signal::Spans) && index > 0 {
            found.add(Code::NoEffect, at, "this has no effect: only the first provider traces, as in Istio");
        } else if let Err(reason) = outcome {
            found.add(Code::Unresolved, at, format!("nothing is sent to `{name}`, because {reason}"));
        }
    }
}

pub(super) fn mesh(cx: &Cx, mesh: &MeshConfig, found: &mut Findings) {
    let defaults = &mesh.default_providers;
    for (signal, field, names) in [
        (Signal::Metrics, "metrics", &defaults.metrics),
        (Signal::Logs, "accessLogging", &defaults.access_logging),
        (Signal::Spans, "tracing", &defaults.tracing),
    ] {
        references(cx, mesh, signal, format_args!("data.mesh.defaultProviders.{field}"), names.iter(), found);
    }
    if let Some(Err(reason)) = mesh.default_config.tracing.zipkin.as_ref().map(|it| legacy_tracer(cx, &it.address)) {
        let message = format!("nothing is sent to it, because {reason}");
        found.add(Code::Unresolved, "data.mesh.defaultConfig.tracing.zipkin.address", message);
    }
    for (index, provider) in mesh.extension_providers.iter().enumerate() {
        let at = format!("data.mesh.extensionProviders[{index}]");
        for field in unsupported(provider) {
            found.add(Code::NoEffect, format_args!("{at}.{field}"), UNSUPPORTED);
        }
        let by_grpc = tracer(cx, provider).ok().filter(|it| matches!(it.exporter, Exporter::OtlpGrpc { .. }));
        let slot = by_grpc.map(|it| it.slot).or_else(|| sink(cx, mesh, provider).ok()?.1);
        if slot.is_some_and(|slot| !speaks_http2(cx, &slot)) {
            found.add(Code::Unresolved, at, "Envoy cannot export by gRPC to this port: declare its protocol as `grpc`");
        }
    }
}

fn speaks_http2(cx: &Cx, slot: &Slot) -> bool {
    crate::upstream(cx, slot).is_some_and(|upstream| upstream.http == HttpVersion::Http2)
}

fn unsupported(provider: &ExtensionProvider) -> impl Iterator<Item = &'static str> {
    let from_environment = |headers: &[CollectorHeader]| headers.iter().any(|header| !header.env_name.is_empty());
    let otlp = provider.opentelemetry.clone().unwrap_or_default();
    let fields = [
        ("datadog", provider.datadog.is_some()),
        ("envoyHttpAls", provider.envoy_http_als.is_some()),
        ("envoyTcpAls", provider.envoy_tcp_als.is_some()),
        ("lightstep", provider.lightstep.is_some()),
        ("opencensus", provider.opencensus.is_some()),
        ("sds", provider.sds.is_some()),
        ("skywalking", provider.skywalking.is_some()),
        ("stackdriver", provider.stackdriver.is_some()),
        ("opentelemetry.dynatraceSampler", otlp.dynatrace_sampler.is_some()),
        ("opentelemetry.resourceDetectors.dynatrace", otlp.resource_detectors.dynatrace.is_some()),
        ("opentelemetry.http.headers[].envName", otlp.http.is_some_and(|it| from_environment(&it.headers))),
        (
            "opentelemetry.grpc.initialMetadata[].envName",
            otlp.grpc.is_some_and(|it| from_environment(&it.initial_metadata)),
        ),
        ("zipkin.headers[].envName", provider.zipkin.as_ref().is_some_and(|it| from_environment(&it.headers))),
    ];
    fields.into_iter().filter(|(_, is_set)| *is_set).map(|(field, _)| field)
}
