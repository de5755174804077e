//! How the proxy introduces itself to the control plane.

use anyhow::{Context, Result};
use lateen_api::kube::Names;
use lateen_api::mesh::ProxyConfig;
use lateen_handoff::proxy_config::Fields;
use lateen_xds::{Locality, Node};
use prost_types::value::Kind;
use serde_json::{Map, Value, json};

use super::settings::Pod;
use super::{Environment, Role};

/// The release whose agent this one stands for. Control planes and EnvoyFilters match on it.
const ISTIO_VERSION: &str = "1.31.0";

/// The node, in protobuf's JSON.
pub(super) fn describe(
    role: Role,
    pod: &Pod,
    domain: &str,
    environment: &Environment,
    proxy: &ProxyConfig,
    proxy_fields: &Fields,
) -> Result<Value> {
    let mut metadata = json!({
        "CLUSTER_ID": "Kubernetes",
        "INTERCEPTION_MODE": proxy.interception_mode.as_str(),
        "ISTIO_VERSION": ISTIO_VERSION,
    });
    if !proxy.mesh_id.is_empty() {
        metadata["MESH_ID"] = proxy.mesh_id.as_str().into();
    }
    for (key, value) in environment.with_prefix("ISTIO_META_") {
        metadata[key] = value.into();
    }
    let (mut labels, mut annotations) = (json!(pod.labels), json!(pod.annotations));
    for (suffix, text) in environment.with_prefix("ISTIO_METAJSON_") {
        let fields = serde_json::from_str::<Map<_, _>>(text);
        let merged = match suffix {
            "LABELS" => &mut labels,
            "ANNOTATIONS" => &mut annotations,
            _ => &mut metadata,
        };
        for (key, value) in fields.with_context(|| format!("ISTIO_METAJSON_{suffix} is not a JSON object"))? {
            merged[key] = value;
        }
    }
    let locality = locality(&labels);
    let ips: Vec<_> = pod.ips.iter().map(ToString::to_string).collect();
    metadata["NAME"] = json!(pod.name);
    metadata["NAMESPACE"] = json!(pod.namespace);
    metadata["SERVICE_ACCOUNT"] = json!(pod.account);
    metadata["INSTANCE_IPS"] = ips.join(",").into();
    metadata["LABELS"] = labels;
    metadata["ANNOTATIONS"] = annotations;
    // One that is sent stands in for the mesh's `defaultConfig`, which a proxy that was given none is to follow.
    if !proxy_fields.is_empty() {
        metadata["PROXY_CONFIG"] = proxy_fields.to_json();
    }
    let kind = match role {
        Role::Sidecar => "sidecar",
        Role::Router => "router",
        Role::Waypoint => "waypoint",
        Role::Node => "ztunnel",
    };
    let cluster = proxy.service_name(&names(&metadata), &pod.namespace);
    let id = format!("{kind}~{}~{}.{}~{domain}", pod.ip, pod.name, pod.namespace);
    Ok(json!({"id": id, "cluster": cluster, "locality": locality, "metadata": metadata}))
}

pub(super) fn names(metadata: &Value) -> Names {
    let labels = metadata["LABELS"].as_object().into_iter().flatten();
    let labels = labels.filter_map(|(key, value)| Some((key.into(), value.as_str()?.into()))).collect();
    Names::of(metadata["WORKLOAD_NAME"].as_str().or(metadata["NAME"].as_str()).unwrap_or_default(), &labels)
}

fn locality(labels: &Value) -> Map<String, Value> {
    let label = ["topology.istio.io/locality", "istio-locality"].into_iter().find_map(|name| labels[name].as_str());
    // A label's value cannot hold a slash, so dots stand in.
    let parts = label.into_iter().flat_map(|label| label.split(if label.contains('/') { '/' } else { '.' }));
    ["region", "zone", "sub_zone"].into_iter().zip(parts).map(|(key, part)| (key.into(), part.into())).collect()
}

/// The same node, for a stream of the agent's own.
pub(super) fn to_wire(node: &Value) -> Node {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let [region, zone, sub_zone] = ["region", "zone", "sub_zone"].map(|key| text(&node["locality"][key]));
    Node {
        id: text(&node["id"]),
        cluster: text(&node["cluster"]),
        metadata: node["metadata"].as_object().map(wire_struct).unwrap_or_default(),
        locality: Locality { region, zone, sub_zone },
        user_agent: "lateen-agent".into(),
        ..Node::default()
    }
}

pub(super) fn wire_struct(fields: &Map<String, Value>) -> prost_types::Struct {
    prost_types::Struct { fields: fields.iter().map(|(key, value)| (key.clone(), wire_value(value))).collect() }
}

fn wire_value(value: &Value) -> prost_types::Value {
    let kind = match value {
        Value::Null => Kind::NullValue(0),
        Value::Bool(flag) => Kind::BoolValue(*flag),
        Value::Number(number) => Kind::NumberValue(number.as_f64().unwrap_or_default()),
        Value::String(text) => Kind::StringValue(text.clone()),
        Value::Array(items) => {
            Kind::ListValue(prost_types::ListValue { values: items.iter().map(wire_value).collect() })
        }
        Value::Object(fields) => Kind::StructValue(wire_struct(fields)),
    };
    kind.into()
}
