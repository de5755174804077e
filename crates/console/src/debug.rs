//! What a control plane answers under `/debug` and `/scopej`, with istiod's field names, and what no dump may show.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub const PREFIX: &str = "/debug";
pub const SCOPES: &str = "/scopej";
pub const REDACTED: &str = "[redacted]";

/// One connected proxy in `syncz`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProxySync {
    pub cluster_id: String,
    /// `POD.NAMESPACE`
    pub proxy: String,
    pub namespace: String,
    pub proxy_type: String,
    pub istio_version: String,
    /// The replica that it is connected to.
    pub istiod: String,
    /// The types that it has asked for, by URL.
    pub resources: BTreeMap<String, TypeSync>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TypeSync {
    pub status: SyncStatus,
    /// The nonces of the last response, and of the last that was answered.
    pub sent: String,
    pub acked: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub last_error: String,
}

/// From best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum SyncStatus {
    Synced,
    #[default]
    NotSent,
    Stale,
    Error,
}

/// A part of the control plane's log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scope {
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub description: String,
    pub output_level: Level,
    #[serde(default)]
    pub stack_trace_level: Level,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    #[default]
    None,
    #[serde(alias = "fatal")]
    Error,
    Warn,
    Info,
    Debug,
}

impl Level {
    pub const ALL: [Self; 5] = [Self::None, Self::Error, Self::Warn, Self::Info, Self::Debug];

    pub fn name(self) -> &'static str {
        ["none", "error", "warn", "info", "debug"][self as usize]
    }
}

/// The fields of Envoy's configuration that hold private keys, token keys or a collector's credentials.
const PRIVATE: [&str; 9] = [
    "private_key",
    "private_key_provider",
    "password",
    "pkcs12",
    "generic_secret",
    "session_ticket_keys",
    "local_jwks",
    "initial_metadata",
    "kubectl.kubernetes.io/last-applied-configuration",
];

/// For Envoy's configuration as JSON.
pub fn redact(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(redact),
        Value::Object(fields) => {
            let calls_collector = fields.contains_key("http_uri");
            for (key, value) in fields {
                if PRIVATE.contains(&key.as_str()) || calls_collector && key == "request_headers_to_add" {
                    *value = REDACTED.into();
                } else {
                    redact(value);
                }
            }
        }
        _ => {}
    }
}
