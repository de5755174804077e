//! A ProxyConfig as it is written, which is built up from layers.

use lateen_api::mesh::ProxyConfig;
use serde_json::{Map, Value};

pub const VARIABLE: &str = "PROXY_CONFIG";
pub const ANNOTATION: &str = "proxy.istio.io/config";
/// The annotation that goes over every layer's `statusPort`.
pub const STATUS_PORT_ANNOTATION: &str = "status.sidecar.istio.io/port";

/// A later layer adds to these, and replaces any other field whole.
const MERGED: [&str; 2] = ["proxyHeaders", "proxyMetadata"];
const WITHOUT_EFFECT: [&str; 20] = [
    "availabilityZone",
    "discoveryRefreshDelay",
    "envoyAccessLogService",
    "envoyMetricsService",
    "envoyMetricsServiceAddress",
    "extraStatTags",
    "image",
    "privateKeyProvider",
    "proxyBootstrapTemplatePath",
    "readinessProbe",
    "sds",
    "statNameLength",
    "statsCompression",
    "statsdUdpAddress",
    "tracing.datadog",
    "tracing.lightstep",
    "tracing.openCensusAgent",
    "tracing.stackdriver",
    "tracing.tlsSettings",
    "zipkinAddress",
];

#[derive(Clone, Debug, Default)]
pub struct Fields(Map<String, Value>);

impl Fields {
    /// Reads YAML or JSON.
    pub fn parse(text: &str) -> Result<Self, String> {
        Self::of(lateen_api::parse_untyped(text)?)
    }

    /// The `defaultConfig` in the text of a mesh's settings.
    pub fn mesh_defaults(text: &str) -> Result<Self, String> {
        Self::of(Self::parse(text)?.0.remove("defaultConfig").unwrap_or_default())
    }

    fn of(value: Value) -> Result<Self, String> {
        match value {
            Value::Object(fields) => {
                Ok(Self(fields.into_iter().map(|(name, value)| (camel_case(&name), value)).collect()))
            }
            Value::Null => Ok(Self::default()),
            _ => Err("it is not a map".into()),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        match (self.0.get_mut(name), value.into()) {
            (Some(Value::Object(old)), Value::Object(new)) if MERGED.contains(&name) => old.extend(new),
            (_, value) => drop(self.0.insert(name.into(), value)),
        }
    }

    pub fn overlay(&mut self, layer: Self) {
        layer.0.into_iter().for_each(|(name, value)| self.set(&name, value));
    }

    pub fn check(&self) -> Result<ProxyConfig, String> {
        ProxyConfig::parse(self.to_json().to_string().as_bytes())
    }

    /// The fields that no proxy acts on.
    pub fn without_effect(&self) -> impl Iterator<Item = &'static str> {
        WITHOUT_EFFECT.into_iter().filter(|name| match name.split_once('.') {
            Some((outer, inner)) => self.0.get(outer).is_some_and(|fields| fields.get(inner).is_some()),
            None => self.has(name),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn to_json(&self) -> Value {
        self.0.clone().into()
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
