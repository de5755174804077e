//! A proxy's view, in the shape of that proxy's own `/config_dump`. Secrets are never read.

use lateen_console::debug::redact;
use lateen_model::native::Piece;
use lateen_proto::admin::{self, DynamicListener, ListenersDump, ResourcesDump, Versioned};
use lateen_xds::{Resource, ResourceType, View};
use prost::Message;
use prost_types::Any;
use serde_json::{Value, json};

fn sorted(view: &View, kind: ResourceType) -> impl Iterator<Item = &Resource> {
    let mut resources: Vec<_> = view.table(kind).iter().collect();
    resources.sort_by_key(|resource| resource.name());
    resources.into_iter()
}

/// What `/debug/config_dump` answers.
pub fn config_dump(view: &View) -> Value {
    if view.table(ResourceType::Model).is_empty() { of_envoy(view) } else { of_native(view) }
}

fn of_native(view: &View) -> Value {
    let pieces = sorted(view, ResourceType::Model).filter_map(|it| match Piece::decode(&it.to_bytes()).ok()? {
        Piece::Credential(_) | Piece::Index(_) => None,
        piece => Some((it.name(), json!(piece.redacted()))),
    });
    pieces.collect()
}

fn of_envoy(view: &View) -> Value {
    let versioned = |key: &str, it: &Resource| json!({"version_info": it.version().to_string(), key: content(it)});
    let all = |kind, key| sorted(view, kind).map(|it| versioned(key, it)).collect::<Value>();
    let listener = |it: &Resource| json!({"name": it.name(), "active_state": versioned("listener", it)});
    let listeners: Value = sorted(view, ResourceType::Listener).map(listener).collect();
    json!({"configs": [
        {"@type": admin::CLUSTERS_DUMP, "dynamic_active_clusters": all(ResourceType::Cluster, "cluster")},
        {"@type": admin::LISTENERS_DUMP, "dynamic_listeners": listeners},
        {"@type": admin::ROUTES_DUMP, "dynamic_route_configs": all(ResourceType::Route, "route_config")},
    ]})
}

fn content(resource: &Resource) -> Value {
    let type_url = resource.kind().type_url();
    let mut content = lateen_proto_envoy::dump::to_json(type_url, &resource.to_bytes())
        .unwrap_or_else(|error| json!({"name": resource.name(), "unreadable": error.to_string()}));
    content["@type"] = type_url.into();
    redact(&mut content);
    content
}

/// The same for istioctl, which compares messages.
pub(super) fn as_messages(view: &View) -> Vec<Any> {
    let versioned = |it: &Resource| Versioned {
        version_info: it.version().to_string(),
        resource: Some(Any { type_url: it.kind().type_url().into(), value: without_shared_keys(it) }),
    };
    let all = |kind| ResourcesDump { dynamic: sorted(view, kind).map(versioned).collect() }.encode_to_vec();
    let listener = |it: &Resource| DynamicListener { name: it.name().into(), active_state: Some(versioned(it)) };
    let listeners = ListenersDump { dynamic_listeners: sorted(view, ResourceType::Listener).map(listener).collect() };
    let dumps = [
        (admin::CLUSTERS_DUMP, all(ResourceType::Cluster)),
        (admin::LISTENERS_DUMP, listeners.encode_to_vec()),
        (admin::ROUTES_DUMP, all(ResourceType::Route)),
    ];
    dumps.map(|(type_url, value)| Any { type_url: type_url.into(), value }).into()
}

/// A listener's key sets are JSON as the compiler writes it, and may have a symmetric key. Masking that in place keeps
/// every length around it true.
fn without_shared_keys(resource: &Resource) -> Vec<u8> {
    const START: &[u8] = br#""k":""#;
    let original = resource.to_bytes();
    let mut masked = original.to_vec();
    for start in memchr::memmem::find_iter(&original, START).filter(|_| resource.kind() == ResourceType::Listener) {
        let is_base64 = |byte: &&mut u8| byte.is_ascii_alphanumeric() || b"-_+/=".contains(byte);
        masked.iter_mut().skip(start + START.len()).take_while(is_base64).for_each(|byte| *byte = b'*');
    }
    masked
}
