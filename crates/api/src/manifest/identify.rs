//! Which kind of resource a document is.

use super::{Note, Skipped};
use crate::decode::{closest, one_of, suggest};
use crate::tree::{Node, Value};
use crate::{Kind, Text, gateway_api};

pub(super) enum Identity {
    Ours(Kind),
    Skipped(Skipped),
    Foreign,
    Unknown(Note),
}

/// Kinds of Istio and Gateway API that are not read, by group.
const UNSUPPORTED: &[(&str, &[&str])] = &[
    ("networking.istio.io", &[]),
    ("security.istio.io", &[]),
    ("telemetry.istio.io", &[]),
    ("extensions.istio.io", &[]),
    (gateway_api::GROUP, &["BackendTLSPolicy", "ListenerSet", "TCPRoute", "TLSRoute", "UDPRoute"]),
];

pub(super) fn not_a_manifest(node: &Node) -> Note {
    let help = "a manifest is a map with `apiVersion`, `kind` and `metadata`";
    Note::new(node.span, format!("expected a manifest, found {}", node.type_name()), Some(help.into()))
}

pub(super) fn identify(node: &Node, api_version: Option<&str>, kind: Option<&str>) -> Identity {
    try_identify(node, api_version, kind).unwrap_or_else(Identity::Unknown)
}

fn try_identify(node: &Node, api_version: Option<&str>, name: Option<&str>) -> Result<Identity, Note> {
    if !matches!(node.value, Value::Map(_)) {
        return Err(not_a_manifest(node));
    }
    for key in ["apiVersion", "kind", "metadata", "spec"] {
        if let Some(second) = node.entries().iter().filter(|entry| entry.key == key).nth(1) {
            let help = "put a line with `---` between two resources";
            return Err(Note::new(second.key_span, format!("`{key}` is given twice"), Some(help.into())));
        }
    }
    let has_manifest_keys = ["kind", "metadata", "spec"].iter().any(|key| node.get(key).is_some());
    if !has_manifest_keys && name.is_none() && api_version.is_none_or(|version| !version.contains('/')) {
        return Ok(Identity::Foreign);
    }
    let api_version = api_version.ok_or_else(|| missing(node, "apiVersion"))?;
    let name = name.ok_or_else(|| missing(node, "kind"))?;
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let span_of = |key| node.get(key).unwrap_or(node).span;
    let metadata = |key| node.get("metadata").and_then(|metadata| metadata.get(key)?.as_str()).unwrap_or_default();
    let skip = |unsupported| {
        let [api_version, kind, namespace, name] =
            [api_version, name, metadata("namespace"), metadata("name")].map(Text::from);
        Ok(Identity::Skipped(Skipped { api_version, kind, namespace, name, span: span_of("kind"), unsupported }))
    };

    let Some(mut kind) = Kind::ALL.iter().copied().find(|kind| kind.group() == group && kind.name() == name) else {
        if unsupported_kinds(group).any(|kind| kind == name) || group == "gateway.networking.x-k8s.io" {
            return skip(true);
        }
        return match misspelling(group, name) {
            Some((key, message, help)) => Err(Note::new(span_of(key), message, help)),
            None => skip(false),
        };
    };
    if name == "ConfigMap" {
        kind = match (metadata("namespace"), metadata("name")) {
            ("istio-system", "istio") => Kind::MeshConfig,
            _ if node.get("data").is_some_and(|data| data.get("ca.crt").is_some()) => Kind::ConfigMap,
            _ => return skip(false),
        };
    }
    if !kind.versions().contains(&version) {
        let message = format!("{kind} has no version `{}`", version.escape_debug());
        return Err(Note::new(span_of("apiVersion"), message, Some(format!("use {}", one_of(kind.versions())))));
    }
    if metadata("name").is_empty() {
        let help = "give it a `metadata.name` that is a string";
        return Err(Note::new(span_of("kind"), format!("this {kind} has no name"), Some(help.into())));
    }
    Ok(Identity::Ours(kind))
}

fn missing(node: &Node, key: &str) -> Note {
    let message = format!("the document has no `{key}`");
    match node.entries().iter().find(|entry| closest(&entry.key, &[key]).is_some()) {
        Some(entry) if entry.key == key => Note::new(entry.key_span, format!("`{key}` must be a string"), None),
        Some(entry) => Note::new(entry.key_span, message, Some(format!("did you mean `{key}`?"))),
        None => Note::new(node.span, message, None),
    }
}

fn unsupported_kinds(group: &str) -> impl Iterator<Item = &'static str> {
    UNSUPPORTED.iter().filter(move |(known, _)| *known == group).flat_map(|(_, kinds)| kinds.iter().copied())
}

fn kinds_in(group: &str) -> Vec<&'static str> {
    let ours = Kind::ALL.iter().filter(|kind| kind.group() == group).map(|kind| kind.name());
    ours.chain(unsupported_kinds(group)).collect()
}

/// The field at fault, a message and help, if an unknown kind is a slip for a known one, not another tool's.
fn misspelling(group: &str, name: &str) -> Option<(&'static str, String, Option<String>)> {
    let groups: Vec<_> = UNSUPPORTED.iter().map(|(group, _)| *group).collect();
    let is_mesh_group = groups.contains(&group);
    let is_meant = |known: &str| is_mesh_group || strsim::osa_distance(group, known) <= 2;
    let shown = name.escape_debug();
    if let Some(home) = groups.iter().find(|known| is_meant(known) && kinds_in(known).contains(&name)) {
        let message = format!("there is no {name} in the group `{}`", group.escape_debug());
        return Some(("apiVersion", message, Some(format!("did you mean `{home}`?"))));
    }
    let known = kinds_in(group);
    let is_slip = is_mesh_group || known.iter().any(|kind| strsim::osa_distance(kind, name) == 1);
    is_slip.then(|| ("kind", format!("unknown kind `{shown}`"), suggest(name, &known)))
}
