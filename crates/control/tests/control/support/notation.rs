//! Manifests without their boilerplate.
//!
//! An entry is `Kind namespace/name [more metadata] {spec}`, in YAML's flow style, and goes on until the next line that
//! starts with a kind. The metadata is optional, and top-level fields may stand in place of the spec. Kinds are spelt
//! as in [`Kind`]. `CERTIFICATE_PEM` and `KEY_PEM` stand for a key pair that is also a root.

use lateen_api::{Kind, Resource, ResourceId};
use serde_json::json;

use super::pki::SELF_SIGNED;

/// The resources of a fixture, none of which may have an error.
pub(crate) fn resources(text: &str) -> Vec<Resource> {
    let resources = unchecked(text);
    for resource in &resources {
        assert!(!has_error(resource), "{}: {:?}", resource.id(), resource.problems());
    }
    resources
}

pub(crate) fn unchecked(text: &str) -> Vec<Resource> {
    parse(&yaml(text)).unwrap_or_else(|| panic!("cannot parse:\n{text}"))
}

pub(crate) fn parse(yaml: &str) -> Option<Vec<Resource>> {
    Some(lateen_api::parse(yaml.as_bytes()).ok()?.resources.into_iter().map(|it| it.resource).collect())
}

pub(crate) fn has_error(resource: &Resource) -> bool {
    resource.problems().iter().any(|problem| problem.is_error())
}

pub(crate) fn yaml(text: &str) -> String {
    let mut entries: Vec<String> = Vec::new();
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        match line.split_once(' ').and_then(|(word, _)| kind(word)) {
            Some(_) => entries.push(line.into()),
            None => *entries.last_mut().unwrap() += &format!(" {line}"),
        }
    }
    entries.iter().map(|entry| document(entry)).collect()
}

/// Reads `Kind namespace/name`.
pub(crate) fn id(text: &str) -> ResourceId {
    let (word, path) = text.split_once(' ').unwrap();
    let (namespace, name) = path.split_once('/').unwrap_or(("", path));
    ResourceId { kind: kind(word).unwrap(), namespace: namespace.into(), name: name.into() }
}

fn kind(word: &str) -> Option<Kind> {
    Kind::ALL.iter().copied().find(|kind| format!("{kind:?}") == word)
}

fn document(entry: &str) -> String {
    let (end, _) = entry.match_indices(' ').nth(1).unwrap();
    let (ResourceId { kind, namespace, name }, rest) = (id(&entry[..end]), entry[end..].trim());
    let (metadata, body) = rest.strip_prefix('[').map_or(("", rest), |rest| rest.split_once(']').unwrap());
    let body = match body.trim() {
        settings if kind == Kind::MeshConfig => format!("data: {{mesh: {}}}", json!(settings)),
        spec if spec.starts_with('{') => format!("spec: {spec}"),
        fields => fields.into(),
    };
    let body = body
        .replace("CERTIFICATE_PEM", &json!(SELF_SIGNED.certificate).to_string())
        .replace("KEY_PEM", &json!(SELF_SIGNED.key).to_string());
    let version = format!("{}/{}", kind.group(), kind.versions()[0]);
    let version = version.trim_start_matches('/');
    let namespace = if namespace.is_empty() { String::new() } else { format!("namespace: {namespace}, ") };
    format!("---\n{{apiVersion: {version}, kind: {kind}, metadata: {{name: {name}, {namespace}{metadata}}}, {body}}}\n")
}
