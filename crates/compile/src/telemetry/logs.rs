//! Which access logs a proxy writes.

use std::{collections::BTreeMap, sync::Arc};

use lateen_api::mesh::{self, AccessLogEncoding, ExtensionProvider, MeshConfig};
use lateen_model::{
    Direction, Origin, Text,
    telemetry::{AccessLog, Expression, LogFormat, LogSink, OtlpLog},
};
use serde_json::Value;
use smol_str::{ToSmolStr, format_smolstr};

use super::{Layer, collector::collector, default_format, expression, matches, names, provider};
use crate::{Cx, Slot, store::non_empty};

#[derive(Default)]
struct Choice {
    disabled: bool,
    filter: Option<Expression>,
    origin: Option<Origin>,
}

/// `accessLogFile` applies only where no provider does, not even a disabled one.
pub(super) fn merge(cx: &Cx, mesh: &MeshConfig, layers: &[Layer], direction: Direction) -> Vec<Arc<AccessLog>> {
    let resolve = |(name, choice): (Text, _)| Some((sink(cx, mesh, &*provider(mesh, &name)?).ok()?.0, choice));
    let mut chosen: Vec<_> = choices(mesh, layers, direction).into_iter().filter_map(resolve).collect();
    if let Some(path) = non_empty(&mesh.access_log_file).filter(|_| chosen.is_empty()) {
        chosen.push((LogSink::File { path, format: mesh_format(mesh), omit_empty: false }, Choice::default()));
    }
    let unmatched_connections = !mesh.disable_envoy_listener_log;
    let enabled = chosen.into_iter().filter(|(_, choice)| !choice.disabled);
    enabled
        .map(|(sink, Choice { filter, origin, .. })| {
            Arc::new(AccessLog { sink, filter, unmatched_connections, origin })
        })
        .collect()
}

/// An entry that names no provider is for those of the entry before it. Those of the last layer to name any are in use.
fn choices(mesh: &MeshConfig, layers: &[Layer], direction: Direction) -> BTreeMap<Text, Choice> {
    let defaults = &mesh.default_providers.access_logging;
    if layers.iter().all(|(_, spec)| spec.access_logging.is_empty()) {
        return defaults.iter().map(|name| (name.clone(), Choice::default())).collect();
    }
    let (mut in_use, mut providers, mut choices) = (defaults.clone(), defaults.clone(), BTreeMap::<_, Choice>::new());
    for (spot, spec) in layers {
        let mut named = Vec::new();
        let entries = spot.items("accessLogging", &spec.access_logging);
        for (spot, entry) in entries.filter(|(spot, _)| spot.is_sound_except(&["filter"])) {
            providers = names(&entry.providers).unwrap_or(providers);
            if !matches(&entry.condition, direction) {
                continue;
            }
            named.extend(names(&entry.providers).unwrap_or_default());
            for name in &providers {
                let choice = choices.entry(name.clone()).or_default();
                (choice.disabled, choice.origin) = (entry.disabled == Some(true), Some(spot.origin()));
                if entry.filter.is_some() || !entry.providers.is_empty() {
                    choice.filter =
                        entry.filter.as_ref().and_then(|it| expression(&spot.field("filter"), &it.expression));
                }
            }
        }
        if !named.is_empty() {
            in_use = named;
        }
    }
    choices.retain(|name, _| in_use.contains(name));
    choices
}

/// With the upstream of its collector, or why the provider takes no logs.
pub(crate) fn sink(cx: &Cx, mesh: &MeshConfig, provider: &ExtensionProvider) -> Result<(LogSink, Option<Slot>), Text> {
    if let Some(mesh::FileLog { path, log_format, omit_empty_values }) = &provider.envoy_file_access_log {
        let format = match &log_format.labels {
            Some(labels) if labels.is_empty() => LogFormat::Json(default_format::json()),
            Some(labels) => LogFormat::Json(Value::Object(labels.clone()).to_smolstr()),
            None if provider.name == "envoy" && log_format.text.is_empty() => mesh_format(mesh),
            None => line(&log_format.text),
        };
        let path = non_empty(path).unwrap_or(Text::new_static("/dev/stdout"));
        return Ok((LogSink::File { path, format, omit_empty: *omit_empty_values }, None));
    }
    let otlp = provider.envoy_otel_als.as_ref().ok_or("it is neither `envoyFileAccessLog` nor `envoyOtelAls`")?;
    let (collector, slot) = collector(cx, (&otlp.service, otlp.port), None, &[])?;
    let labels = otlp.log_format.labels.iter().flatten();
    let log = OtlpLog {
        collector,
        name: non_empty(&otlp.log_name).unwrap_or(Text::new_static("otel_envoy_accesslog")),
        body: non_empty(&otlp.log_format.text).unwrap_or_else(default_format::text),
        attributes: labels.filter_map(|(name, format)| Some((name.into(), format.as_str()?.into()))).collect(),
    };
    Ok((LogSink::Otlp(log), Some(slot)))
}

fn mesh_format(mesh: &MeshConfig) -> LogFormat {
    match mesh.access_log_encoding {
        AccessLogEncoding::Text => line(&mesh.access_log_format),
        AccessLogEncoding::Json => {
            LogFormat::Json(non_empty(&mesh.access_log_format).unwrap_or_else(default_format::json))
        }
    }
}

fn line(format: &Text) -> LogFormat {
    let format = non_empty(format).unwrap_or_else(default_format::text);
    LogFormat::Text(format_smolstr!("{}\n", format.trim_end_matches('\n')))
}
