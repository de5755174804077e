//! Bytes to resources.

mod core_kinds;
#[cfg(test)]
pub(crate) mod corpus_tests;
mod details;
mod identify;
mod mesh_config;
mod object;
mod position;
mod survey;
mod workload;
mod yaml;

use identify::{Identity, identify};
pub use mesh_config::parse_untyped;
pub use survey::{Written, parse_for_survey};
use yaml::Documents;

use crate::limits::MAX_FILE_BYTES;
use crate::tree::{Node, Value};
use crate::{FieldPath, Kind, Resource, ResourceId, Segment, Span, Text};

/// Which kinds are read.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Scope {
    /// Those that configure a mesh.
    #[default]
    Mesh,
    /// Also what it takes to run pods. A Pod is then a [`Kind::Workload`], as a Deployment is.
    Cluster,
}

/// What a file holds.
#[derive(Debug, Default)]
pub struct Manifests {
    pub resources: Vec<Located>,
    pub skipped: Vec<Skipped>,
    /// Documents that cannot be told to be any resource, such as one with a misspelt kind or without a name.
    pub unidentified: Vec<Note>,
    /// Documents that are not manifests at all, such as Helm values.
    pub foreign: Vec<Span>,
}

/// A resource and where it was written. Positions are kept apart, so that moving text changes no resource.
#[derive(Debug)]
pub struct Located {
    pub resource: Resource,
    /// Its `metadata.name`.
    pub span: Span,
    /// One for each of its problems.
    pub problem_spans: Vec<Span>,
    /// Only from [`parse_for_survey`].
    pub written: Option<Box<Written>>,
}

/// A document of a kind that a mesh does not read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Skipped {
    pub api_version: Text,
    pub kind: Text,
    pub namespace: Text,
    pub name: Text,
    /// Its `kind`.
    pub span: Span,
    /// It is one of Istio's or Gateway API's kinds, so its author expects it to have an effect.
    pub unsupported: bool,
}

/// An error that belongs to no resource.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Note {
    pub span: Span,
    pub message: String,
    pub help: Option<String>,
}

impl Note {
    fn new(span: Span, message: impl Into<String>, help: Option<String>) -> Self {
        Self { span, message: message.into(), help }
    }
}

/// Reads and validates a file of YAML or JSON. It fails, with at least one note, only if the file as a whole cannot
/// be trusted: it does not parse, or it holds mesh settings that have errors.
pub fn parse(bytes: &[u8]) -> Result<Manifests, Vec<Note>> {
    parse_in(Scope::Mesh, bytes)
}

/// As [`parse`], for the kinds in `scope`.
pub fn parse_in(scope: Scope, bytes: &[u8]) -> Result<Manifests, Vec<Note>> {
    read(scope, bytes, None)
}

/// As [`parse`], but a resource that names no namespace is in `namespace`.
pub fn parse_in_namespace(bytes: &[u8], namespace: &str) -> Result<Manifests, Vec<Note>> {
    read(Scope::Mesh, bytes, Some(namespace))
}

fn read(scope: Scope, bytes: &[u8], namespace: Option<&str>) -> Result<Manifests, Vec<Note>> {
    let text = text(bytes)?;
    let mut manifests = Manifests::default();
    for_each_manifest(text, &mut |node, identity| {
        let placed = namespace.and_then(|namespace| survey::in_namespace(node, namespace));
        let node = placed.as_ref().unwrap_or(node);
        match if scope == Scope::Cluster { workload::identify(node, identity) } else { identity } {
            Identity::Ours(Kind::MeshConfig) => {
                manifests.resources.push(mesh_config::read(node, text)?);
                if scope == Scope::Cluster {
                    manifests.resources.push(position::locate_problems(object::read(Kind::ProxyDefaults, node), node));
                }
            }
            Identity::Ours(kind) => manifests.resources.push(position::locate_problems(object::read(kind, node), node)),
            Identity::Skipped(skipped) => manifests.skipped.push(skipped),
            Identity::Foreign => manifests.foreign.push(node.span),
            Identity::Unknown(note) => manifests.unidentified.push(note),
        }
        Ok(())
    })?;
    Ok(manifests)
}

/// Where a field of a resource is written, or else the nearest field around it. This parses the file again, so
/// that nobody has to keep positions for the resources that nothing is wrong with.
pub fn locate(bytes: &[u8], id: &ResourceId, path: &FieldPath) -> Option<Span> {
    within(bytes, id, |node| position::Finder::default().find(node, path.segments()))
}

/// Where a whole resource is written, and where the field that displays as `field` is.
pub fn outline(bytes: &[u8], id: &ResourceId, field: &str) -> Option<(Span, Span)> {
    let path = segments(field);
    within(bytes, id, |node| (node.span, position::Finder::default().find(node, &path)))
}

/// Reads a displayed [`FieldPath`] back. A key in quotes may hold dots.
fn segments(field: &str) -> Vec<Segment> {
    let mut path = Vec::new();
    for (position, part) in field.split('"').enumerate() {
        if position % 2 == 1 {
            path.push(Segment::Key(part.into()));
        } else {
            let steps = part.split(['.', '[', ']']).filter(|step| !step.is_empty());
            path.extend(steps.map(|step| step.parse().map_or_else(|_| Segment::Key(step.into()), Segment::Index)));
        }
    }
    path
}

fn within<T>(bytes: &[u8], id: &ResourceId, look: impl Fn(&Node) -> T) -> Option<T> {
    let mut found = None;
    for_each_manifest(text(bytes).ok()?, &mut |node, identity| {
        if matches!(identity, Identity::Ours(kind) if kind == id.kind) && object::id(id.kind, node) == *id {
            found = Some(look(node));
        }
        Ok(())
    })
    .ok()?;
    found
}

fn text(bytes: &[u8]) -> Result<&str, Vec<Note>> {
    if bytes.len() > MAX_FILE_BYTES {
        let message = format!("the file is larger than {} MiB", MAX_FILE_BYTES >> 20);
        return Err(vec![Note::new(Span::default(), message, Some("split it into several files".into()))]);
    }
    std::str::from_utf8(bytes).map_err(|error| {
        let start = error.valid_up_to() as u32;
        vec![Note::new(Span { start, end: start }, "the file is not UTF-8 text", Some("save it as UTF-8".into()))]
    })
}

type Visit<'a> = dyn FnMut(&Node, Identity) -> Result<(), Vec<Note>> + 'a;

fn for_each_manifest(text: &str, visit: &mut Visit<'_>) -> Result<(), Vec<Note>> {
    let mut documents = Documents::new(text);
    while let Some(document) = documents.next().map_err(|note| vec![note])? {
        if !matches!(document.value, Value::Map(_) | Value::List(_)) {
            return Err(vec![identify::not_a_manifest(&document)]);
        }
        unpack(&document, None, None, visit)?;
    }
    Ok(())
}

/// Items of a typed list, such as `PodList`, may leave their version and kind to the list.
fn unpack(node: &Node, version: Option<&str>, kind: Option<&str>, visit: &mut Visit<'_>) -> Result<(), Vec<Note>> {
    if let Value::List(items) = &node.value {
        return items.iter().try_for_each(|item| unpack(item, version, kind, visit));
    }
    let version = node.get("apiVersion").and_then(Node::as_str).or(version);
    let kind = node.get("kind").and_then(Node::as_str).or(kind);
    match (kind.and_then(|kind| kind.strip_suffix("List")), node.get("items")) {
        (Some(""), Some(items)) => unpack(items, None, None, visit),
        (Some(kind), Some(items)) => unpack(items, version, Some(kind), visit),
        (Some(_), None) if node.get("spec").is_none() => Ok(()),
        _ => visit(node, identify(node, version, kind)),
    }
}
