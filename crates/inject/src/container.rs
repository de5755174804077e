//! The parts of a pod that injection adds, with only the fields that it sets.

use std::collections::BTreeMap;

use lateen_api::Text;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::values::Scalar;

pub(crate) const PROXY: &str = "istio-proxy";
pub(crate) const INIT: &str = "istio-init";
pub(crate) const VALIDATION: &str = lateen_handoff::capture::VALIDATION_CONTAINER;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Container {
    pub(crate) name: &'static str,
    pub(crate) image: String,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub(crate) image_pull_policy: Text,
    pub(crate) args: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) env: Vec<Variable>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) ports: Vec<Port>,
    pub(crate) resources: Resources,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) restart_policy: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) lifecycle: Option<Lifecycle>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) startup_probe: Option<Probe>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) readiness_probe: Option<Probe>,
    pub(crate) security_context: Security,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) volume_mounts: Vec<Mount>,
}

#[derive(Serialize)]
pub(crate) struct Variable {
    pub(crate) name: Text,
    #[serde(flatten)]
    source: Source,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Source {
    Value(String),
    ValueFrom(Reference),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum Reference {
    FieldRef { field_path: &'static str },
    ResourceFieldRef { resource: &'static str, divisor: &'static str },
}

impl Variable {
    pub(crate) fn new(name: &str, value: impl ToString) -> Self {
        Self { name: name.into(), source: Source::Value(value.to_string()) }
    }

    /// The value of one of the pod's fields.
    pub(crate) fn field(name: &str, field_path: &'static str) -> Self {
        Self { name: name.into(), source: Source::ValueFrom(Reference::FieldRef { field_path }) }
    }

    /// The container's limit on CPU, rounded up to whole cores.
    pub(crate) fn cores(name: &str) -> Self {
        let limit = Reference::ResourceFieldRef { resource: "limits.cpu", divisor: "1" };
        Self { name: name.into(), source: Source::ValueFrom(limit) }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Port {
    pub(crate) name: &'static str,
    pub(crate) container_port: u16,
    pub(crate) protocol: &'static str,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Resources {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) requests: BTreeMap<Text, Scalar>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) limits: BTreeMap<Text, Scalar>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Lifecycle {
    PostStart {
        exec: Command,
    },
    PreStop {
        exec: Command,
    },
    #[serde(untagged)]
    Given(Map<String, Value>),
}

#[derive(Serialize)]
pub(crate) struct Command {
    pub(crate) command: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Probe {
    pub(crate) http_get: HttpGet,
    pub(crate) initial_delay_seconds: u32,
    pub(crate) period_seconds: u32,
    pub(crate) timeout_seconds: u32,
    pub(crate) failure_threshold: u32,
}

#[derive(Serialize)]
pub(crate) struct HttpGet {
    pub(crate) path: String,
    pub(crate) port: u16,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Security {
    run_as_user: u32,
    run_as_group: u32,
    run_as_non_root: bool,
    privileged: bool,
    allow_privilege_escalation: bool,
    read_only_root_filesystem: bool,
    capabilities: Capabilities,
}

#[derive(Default, Serialize)]
struct Capabilities {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    add: Vec<&'static str>,
    drop: [&'static str; 1],
}

impl Security {
    /// Kubernetes gives added capabilities only to root, so a container that needs any runs as root.
    pub(crate) fn new(user: u32, group: u32, add: Vec<&'static str>, privileged: bool) -> Self {
        Self {
            run_as_user: if add.is_empty() { user } else { 0 },
            run_as_group: group,
            run_as_non_root: add.is_empty(),
            privileged,
            allow_privilege_escalation: privileged,
            read_only_root_filesystem: true,
            capabilities: Capabilities { add, drop: ["ALL"] },
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Mount {
    pub(crate) name: &'static str,
    pub(crate) mount_path: &'static str,
}

/// A part as JSON, to which a user's fields can then be added.
pub(crate) fn to_json(part: impl Serialize) -> Value {
    json!(part)
}
