//! The application's probes and hooks that the agent runs for the kubelet, which has no mesh identity.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub const VARIABLE: &str = "ISTIO_KUBE_APP_PROBERS";

/// The agent answers here once the workload's callers have left.
pub const QUIET_PATH: &str = "/app-lifecycle/quiet";

/// By the path at which each is asked for.
pub type Probes = BTreeMap<String, Probe>;

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Probe {
    #[serde(flatten)]
    pub action: Action,
    #[serde(default)]
    pub timeout_seconds: u32,
}

/// As in a container, except that ports are numbers.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    HttpGet(HttpGet),
    TcpSocket {
        port: u16,
    },
    Grpc {
        port: u16,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        service: Option<String>,
    },
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HttpGet {
    pub port: u16,
    #[serde(default = "root")]
    pub path: String,
    #[serde(default)]
    pub scheme: Scheme,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub http_headers: Vec<Header>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Scheme {
    #[default]
    Http,
    Https,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Header {
    pub name: String,
    pub value: String,
}

fn root() -> String {
    "/".into()
}

impl Action {
    pub fn port(&self) -> u16 {
        let (Self::HttpGet(HttpGet { port, .. }) | Self::TcpSocket { port } | Self::Grpc { port, .. }) = self;
        *port
    }
}
