//! Where a proxy sends spans, how many, and with which tags.

use std::collections::BTreeMap;

use lateen_api::{
    Labels,
    istio::{self, CustomTag},
    kube::Names,
    mesh::{Enrichment, ExtensionProvider, MeshConfig, ProxyConfig, TraceContext, Zipkin},
};
use lateen_model::{
    Direction, Fraction, Text,
    telemetry::{Collector, Exporter, SpanTag, Tracing, Workload},
};
use smol_str::format_smolstr;

use super::{Layer, collector::collector, matches, provider};
use crate::{
    Cx, Slot,
    proxy::{OptionsOf, Role, RoleOf, TraceSettingsOf},
    store::{self, non_empty, non_zero},
};

const DEFAULT_SAMPLING: f64 = 1.0;
const DEFAULT_MAX_PATH_LENGTH: u32 = 256;

/// What a proxy's spans take from its workload and its ProxyConfig.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct TraceSettings {
    service_name: Text,
    /// The same by OpenTelemetry's conventions.
    conventional_name: Text,
    sampling: Fraction,
    max_path_length: u32,
    has_istio_tags: bool,
    istio_tags: [(&'static str, Text); 5],
    custom_tags: BTreeMap<Text, SpanTag>,
}

impl TraceSettings {
    pub(crate) fn new(config: &ProxyConfig, mesh_id: &Text, workload: &Workload, labels: &Labels) -> Self {
        let conventional =
            ["instance", "name"].iter().find_map(|key| labels.get(&format_smolstr!("app.kubernetes.io/{key}")));
        Self {
            service_name: config.service_name(&Names::of(&workload.name, labels), &workload.namespace).into(),
            conventional_name: conventional.unwrap_or(&workload.name).clone(),
            sampling: Fraction::percent(non_zero(config.tracing.sampling).unwrap_or(DEFAULT_SAMPLING)),
            max_path_length: non_zero(config.tracing.max_path_tag_length).unwrap_or(DEFAULT_MAX_PATH_LENGTH),
            has_istio_tags: config.tracing.enable_istio_tags != Some(false),
            istio_tags: [
                ("istio.canonical_revision", workload.canonical_revision.clone()),
                ("istio.canonical_service", workload.canonical_service.clone()),
                ("istio.cluster_id", workload.cluster.clone()),
                ("istio.mesh_id", non_empty(mesh_id).unwrap_or(Text::new_static("unknown"))),
                ("istio.namespace", workload.namespace.clone()),
            ],
            custom_tags: config.tracing.custom_tags.iter().filter_map(span_tag).collect(),
        }
    }
}

/// Each field is the last layer's that sets it. `defaultConfig.tracing.zipkin` applies only where nothing else speaks.
pub(super) fn merge(cx: &Cx, mesh: &MeshConfig, layers: &[Layer], direction: Direction) -> Option<Tracing> {
    let all = || layers.iter().flat_map(|(spot, spec)| spot.items("tracing", &spec.tracing));
    let entries: Vec<_> =
        all().filter(|(spot, it)| spot.is_sound_except(&["customTags"]) && matches(&it.condition, direction)).collect();
    let latest = || entries.iter().rev();
    let switch = |field: fn(&istio::Tracing) -> Option<bool>| latest().find_map(|(_, entry)| field(entry));
    let named = latest().find_map(|(_, entry)| Some(&entry.providers.first()?.name));
    let tracer = match named.or(mesh.default_providers.tracing.first()) {
        _ if switch(|it| it.disable_span_reporting) == Some(true) => return None,
        Some(name) => tracer(cx, &*provider(mesh, name)?).ok()?,
        None if mesh.enable_tracing && all().next().is_none() => {
            legacy_tracer(cx, cx.ask(OptionsOf).zipkin.as_ref()?).ok()?
        }
        None => return None,
    };

    let own = cx.ask(TraceSettingsOf);
    let istio_tags = own.istio_tags.iter().filter(|_| switch(|it| it.enable_istio_tags).unwrap_or(own.has_istio_tags));
    let istio_tags = istio_tags.filter(|(_, value)| !value.is_empty());
    let mut tags: BTreeMap<_, _> =
        istio_tags.map(|(name, value)| (Text::new_static(name), SpanTag::Literal(value.clone()))).collect();
    match latest().find(|(_, entry)| !entry.custom_tags.is_empty()) {
        Some((spot, entry)) => {
            let sound = entry.custom_tags.iter().filter(|(name, _)| spot.field("customTags").key(name).is_sound());
            tags.extend(sound.filter_map(span_tag));
        }
        None => tags.extend(own.custom_tags.clone()),
    }
    Some(Tracing {
        collector: tracer.collector,
        exporter: tracer.exporter,
        service_name: if tracer.is_conventional { own.conventional_name.clone() } else { own.service_name.clone() },
        sampling: latest().find_map(|(_, it)| it.random_sampling_percentage).map_or(own.sampling, Fraction::percent),
        sample_by_request_id: switch(|it| it.use_request_id_for_trace_sampling) != Some(false),
        propagate: switch(|it| it.disable_context_propagation) != Some(true),
        upstream_span: cx.ask(RoleOf) == Role::Gateway,
        tags: tags.into_iter().collect(),
        max_path_length: non_zero(tracer.max_tag_length).unwrap_or(own.max_path_length),
        origin: entries.last().map(|(spot, _)| spot.origin()),
    })
}

fn span_tag((name, tag): (&Text, &CustomTag)) -> Option<(Text, SpanTag)> {
    let tag = match tag.clone() {
        CustomTag { literal: Some(it), .. } => SpanTag::Literal(it.value),
        CustomTag { formatter: Some(it), .. } => SpanTag::Format(it.value),
        CustomTag { environment: Some(it), .. } => SpanTag::Environment { name: it.name, default: it.default_value },
        CustomTag { header: Some(it), .. } => SpanTag::Header { name: it.name, default: it.default_value },
        _ => return None,
    };
    Some((name.clone(), tag))
}

pub(crate) struct Tracer {
    pub(crate) slot: Slot,
    pub(crate) exporter: Exporter,
    collector: Collector,
    max_tag_length: u32,
    is_conventional: bool,
}

/// Or why the provider takes no spans.
pub(crate) fn tracer(cx: &Cx, provider: &ExtensionProvider) -> Result<Tracer, Text> {
    if let Some(settings) = &provider.zipkin {
        return zipkin(cx, settings);
    }
    let otlp = provider.opentelemetry.as_ref().ok_or("it is neither `opentelemetry` nor `zipkin`")?;
    let is_conventional = otlp.service_attribute_enrichment == Enrichment::OpenTelemetry;
    let environment = is_conventional || otlp.resource_detectors.environment.is_some();
    let grpc = otlp.grpc.clone().unwrap_or_default();
    let (exporter, timeout, headers) = match &otlp.http {
        Some(http) => {
            (Exporter::OtlpHttp { path: path(&http.path, "/v1/traces"), environment }, http.timeout, &http.headers)
        }
        None => (Exporter::OtlpGrpc { environment }, grpc.timeout, &grpc.initial_metadata),
    };
    let (collector, slot) = collector(cx, (&otlp.service, otlp.port), timeout, headers)?;
    Ok(Tracer { slot, exporter, collector, max_tag_length: otlp.max_tag_length, is_conventional })
}

/// The address is one that a pod would resolve, so it may be `name.namespace`.
pub(crate) fn legacy_tracer(cx: &Cx, address: &str) -> Result<Tracer, Text> {
    let parts = address.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
    let (host, port) = parts.ok_or("the address is not `host:port`")?;
    let at = |service: Text| zipkin(cx, &Zipkin { service, port, ..Zipkin::default() });
    let qualified = format_smolstr!("{}.svc.{}", host.trim_end_matches(".svc"), store::settings(cx).domain);
    at(qualified).or_else(|_| at(host.into()))
}

fn zipkin(cx: &Cx, settings: &Zipkin) -> Result<Tracer, Text> {
    let (collector, slot) = collector(cx, (&settings.service, settings.port), settings.timeout, &settings.headers)?;
    let exporter = Exporter::Zipkin {
        path: path(&settings.path, "/api/v2/spans"),
        short_ids: settings.short_ids,
        w3c: settings.trace_context_option == TraceContext::B3AndW3c,
    };
    Ok(Tracer { slot, exporter, collector, max_tag_length: settings.max_tag_length, is_conventional: false })
}

fn path(path: &str, default: &str) -> Text {
    format_smolstr!("/{}", if path.is_empty() { default } else { path }.trim_start_matches('/'))
}
