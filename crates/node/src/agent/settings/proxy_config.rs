//! The ProxyConfig, from its layers.

use std::path::Path;

use anyhow::{Context, Error, Result, bail};
use lateen_api::mesh::ProxyConfig;
use serde_json::{Map, Value};

use super::{Environment, Pod};
use crate::agent::files;

const ANNOTATION: &str = "proxy.istio.io/config";
const WITHOUT_EFFECT: [&str; 16] = [
    "availabilityZone",
    "discoveryRefreshDelay",
    "envoyAccessLogService",
    "envoyMetricsService",
    "envoyMetricsServiceAddress",
    "extraStatTags",
    "privateKeyProvider",
    "proxyBootstrapTemplatePath",
    "readinessProbe",
    "sds",
    "statNameLength",
    "statsCompression",
    "statsdUdpAddress",
    "tracing",
    "tracingServiceName",
    "zipkinAddress",
];

pub(super) type Fields = Map<String, Value>;

/// The mesh's `defaultConfig`, then `PROXY_CONFIG`, then the pod's annotation. A later field replaces an earlier.
pub(super) fn read(mesh_file: &Path, environment: &Environment, pod: &Pod) -> Result<(ProxyConfig, Fields)> {
    let mut fields = Fields::new();
    if let Some(text) = files::read_optional(mesh_file)? {
        let mut mesh = object(&text).with_context(|| format!("cannot use {}", mesh_file.display()))?;
        if let Some(Value::Object(defaults)) = mesh.remove("defaultConfig") {
            overlay(&mut fields, defaults);
        }
    }
    let annotated = pod.annotations.get(ANNOTATION).map(String::as_str);
    for (source, text) in [("PROXY_CONFIG", environment.get("PROXY_CONFIG")), (ANNOTATION, annotated)] {
        overlay(&mut fields, object(text.unwrap_or("{}")).with_context(|| format!("cannot use {source}"))?);
    }
    let config = ProxyConfig::parse(&serde_json::to_vec(&fields)?).map_err(Error::msg);
    Ok((config.context("cannot use the ProxyConfig")?, fields))
}

pub(super) fn warnings(fields: &Fields) -> impl Iterator<Item = String> {
    let ignored = fields.keys().filter(|field| WITHOUT_EFFECT.contains(&field.as_str()));
    ignored.map(|field| format!("the ProxyConfig's field {field} has no effect"))
}

fn overlay(fields: &mut Fields, layer: Fields) {
    for (name, value) in layer {
        let name = camel_case(&name);
        match (fields.get_mut(&name), value) {
            (Some(Value::Object(old)), Value::Object(new)) if name == "proxyMetadata" => old.extend(new),
            (_, value) => drop(fields.insert(name, value)),
        }
    }
}

/// Protobuf's JSON allows either spelling of a field.
fn camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let mut spelt = words.next().unwrap_or_default().to_owned();
    for mut letters in words.map(str::chars) {
        spelt.extend(letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters));
    }
    spelt
}

fn object(text: &str) -> Result<Fields> {
    match lateen_api::parse_untyped(text).map_err(Error::msg)? {
        Value::Object(fields) => Ok(fields),
        Value::Null => Ok(Fields::new()),
        _ => bail!("it is not a map"),
    }
}
