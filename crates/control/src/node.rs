//! Reads what a proxy says of itself in its xDS node.

use std::{net::IpAddr, sync::Arc};

use lateen_api::{Labels, mesh::ProxyConfig};
use lateen_compile::{Capture, Claims, Identity, Role};
use lateen_model::{Locality, Text, native};
use lateen_xds::{Node, Peer};
use prost_types::{Struct, Value, value::Kind};

/// The node's metadata that changes its configuration. The rest is dropped, so that it costs no memory.
const SWITCHES: [&str; 9] = [
    "DISABLE_HBONE_SEND",
    "DNS_CAPTURE",
    "ENABLE_SELF_DISCOVERY",
    "HTTP10",
    "HTTP_PROXY_PORT",
    "IDLE_TIMEOUT",
    "MESH_ID",
    "UNPRIVILEGED_POD",
    "WORKLOAD_NAME",
];

/// The id is `ROLE~IP~NAME.NAMESPACE~DOMAIN`, and is all that is needed; metadata says more.
pub fn claims(node: &Node, peer: &Peer) -> Result<Claims, String> {
    let metadata = &node.metadata;
    let text = |key: &str| string(metadata.fields.get(key)?).filter(|text| !text.is_empty());
    let [role, ip, workload, _domain] = node.id.split('~').collect::<Vec<_>>()[..] else {
        return Err("the node id must have the form `sidecar~IP~POD.NAMESPACE~NAMESPACE.svc.cluster.local`".into());
    };
    let native = text("GENERATOR") == Some(native::GENERATOR);
    let role = match (role, text("GENERATOR").filter(|_| !native)) {
        ("sidecar" | "router", Some("grpc")) => Role::Grpc,
        ("sidecar", None) => Role::Sidecar,
        ("router", None) => Role::Gateway,
        ("waypoint", None) => Role::Waypoint,
        ("ztunnel", None) => Role::Node,
        (_, Some(generator)) if generator != "grpc" => {
            return Err(format!("the generator {generator:?} is not supported"));
        }
        _ => return Err(format!("the node type {role:?} is not supported")),
    };
    let (name, namespace) = workload.rsplit_once('.').unwrap_or((workload, "default"));
    let mut addresses: Vec<IpAddr> =
        text("INSTANCE_IPS").unwrap_or(ip).split(',').filter_map(|ip| ip.trim().parse().ok()).collect();
    addresses.dedup();
    let config =
        metadata.fields.get("PROXY_CONFIG").map(|config| ProxyConfig::parse(json(config).to_string().as_bytes()));
    let lateen_xds::Locality { region, zone, sub_zone } = &node.locality;
    Ok(Claims {
        role,
        native,
        namespace: text("NAMESPACE").unwrap_or(namespace).into(),
        name: name.into(),
        account: text("SERVICE_ACCOUNT").map(Text::from),
        addresses,
        labels: match metadata.fields.get("LABELS").and_then(|labels| labels.kind.as_ref()) {
            Some(Kind::StructValue(labels)) => strings(labels, |_| true),
            _ => Labels::new(),
        },
        locality: Locality { region: region.into(), zone: zone.into(), subzone: sub_zone.into() },
        node: text("NODE_NAME").unwrap_or_default().into(),
        network: text("NETWORK").unwrap_or_default().into(),
        config: config.transpose().map_err(|error| format!("PROXY_CONFIG: {error}"))?.map(Arc::new),
        capture: text("INTERCEPTION_MODE").map(Capture::named),
        switches: strings(metadata, |key| SWITCHES.contains(&key)),
        meters: lateen_backend::meters(node),
        proven: peer.identity.as_ref().map(|id| Identity {
            trust_domain: id.trust_domain.as_str().into(),
            namespace: id.namespace.as_str().into(),
            account: id.account.as_str().into(),
        }),
    })
}

pub(crate) fn version(node: &Node) -> Text {
    const MAX_BYTES: usize = 64;
    let version = node.metadata.fields.get("ISTIO_VERSION").and_then(string).unwrap_or_default();
    version[..version.floor_char_boundary(MAX_BYTES)].into()
}

fn string(value: &Value) -> Option<&str> {
    match &value.kind {
        Some(Kind::StringValue(text)) => Some(text),
        _ => None,
    }
}

fn strings(fields: &Struct, wanted: fn(&str) -> bool) -> Labels {
    let fields = fields.fields.iter().filter(|(key, _)| wanted(key));
    fields.filter_map(|(key, value)| Some((key.into(), string(value)?.into()))).collect()
}

fn json(value: &Value) -> serde_json::Value {
    match &value.kind {
        Some(Kind::StructValue(fields)) => {
            fields.fields.iter().map(|(key, value)| (key.clone(), json(value))).collect()
        }
        Some(Kind::ListValue(list)) => list.values.iter().map(json).collect(),
        Some(Kind::StringValue(text)) => text.as_str().into(),
        Some(Kind::BoolValue(value)) => (*value).into(),
        // Protobuf's Struct has only floats, and settings want whole numbers.
        Some(Kind::NumberValue(number)) if number.fract() == 0.0 => (*number as i64).into(),
        Some(Kind::NumberValue(number)) => (*number).into(),
        Some(Kind::NullValue(_)) | None => serde_json::Value::Null,
    }
}
