//! Providers by name, and the services that they send to.

use std::{borrow::Cow, time::Duration};

use lateen_api::mesh::{CollectorHeader, ExtensionProvider, FileLog, MeshConfig, Prometheus};
use lateen_model::{Text, telemetry::Collector};

use super::{legacy_tracer, sink, telemetry, tracer};
use crate::{Cx, Slot, proxy::OptionsOf, registry::provider_slot, store};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);

/// Case does not matter. Two need no declaring.
pub(crate) fn provider<'a>(mesh: &'a MeshConfig, name: &str) -> Option<Cow<'a, ExtensionProvider>> {
    let declared = mesh.extension_providers.iter().find(|it| it.name.eq_ignore_ascii_case(name));
    declared.map(Cow::Borrowed).or_else(|| {
        let mut provider = ExtensionProvider { name: name.to_ascii_lowercase().into(), ..Default::default() };
        match provider.name.as_str() {
            "prometheus" => provider.prometheus = Some(Prometheus {}),
            "envoy" => provider.envoy_file_access_log = Some(FileLog::default()),
            _ => return None,
        }
        Some(Cow::Owned(provider))
    })
}

/// Or why there is none.
pub(super) fn collector(
    cx: &Cx,
    (service, port): (&Text, u16),
    timeout: Option<Duration>,
    headers: &[CollectorHeader],
) -> Result<(Collector, Slot), Text> {
    let (host, slot) = cx.get(provider_slot, &(service.clone(), port))?;
    let headers = headers.iter().filter(|it| it.env_name.is_empty());
    let headers = headers.map(|it| (it.name.to_ascii_lowercase().into(), it.value.clone())).collect();
    Ok((Collector { upstream: slot.id(), host, timeout: timeout.unwrap_or(DEFAULT_TIMEOUT), headers }, slot))
}

/// The upstreams of the proxy's collectors.
pub(crate) fn collector_slots(cx: &Cx) -> Vec<Slot> {
    let used: Vec<_> = cx.get(telemetry, &()).collectors().map(|it| it.upstream.clone()).collect();
    if used.is_empty() {
        return Vec::new();
    }
    let mesh = store::mesh(cx);
    let declared = mesh.spec.extension_providers.iter().flat_map(|provider| {
        let of_log = sink(cx, &mesh.spec, provider).ok().and_then(|(_, slot)| slot);
        of_log.into_iter().chain(tracer(cx, provider).ok().map(|it| it.slot))
    });
    let legacy = cx.ask(OptionsOf).zipkin.as_ref().and_then(|it| legacy_tracer(cx, it).ok());
    declared.chain(legacy.map(|it| it.slot)).filter(|slot| used.contains(&slot.id())).collect()
}
