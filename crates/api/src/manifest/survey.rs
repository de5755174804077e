//! Reading for a tool that looks at a mesh once, and so can afford to keep more than a control plane does.

use super::identify::Identity;
use super::position::{Finder, locate_problems};
use super::yaml::Documents;
use super::{Manifests, Note, details, for_each_manifest, mesh_config, object, segments, text, workload};
use crate::kube::Details;
use crate::tree::{Entry, Node, Value};
use crate::{Kind, Span, Text};

/// How a resource was written.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Written {
    /// All of its text.
    pub span: Span,
    /// Its `kind`, which tells a Deployment from the other workloads.
    pub kind: Text,
    pub names_namespace: bool,
    pub details: Details,
}

/// As [`parse`](super::parse), and also controllers, webhooks, CRDs and the injector's settings. Each resource has its [`Written`], and one
/// that names no namespace is in `namespace`.
pub fn parse_for_survey(bytes: &[u8], namespace: &str) -> Result<Manifests, Vec<Note>> {
    let text = text(bytes)?;
    let mut manifests = Manifests::default();
    for_each_manifest(text, &mut |node, identity| {
        match identify(node, identity) {
            (Identity::Ours(kind), written_kind) => {
                let placed = in_namespace(node, namespace);
                let node = placed.as_ref().unwrap_or(node);
                let mut located = match kind {
                    Kind::MeshConfig => mesh_config::read(node, text)?,
                    _ => locate_problems(object::read(kind, node), node),
                };
                let details = details::read(kind, node);
                let kind = written_kind.unwrap_or(Text::new_static(kind.name()));
                located.written =
                    Some(Box::new(Written { span: node.span, kind, names_namespace: placed.is_none(), details }));
                manifests.resources.push(located);
            }
            (Identity::Skipped(skipped), _) => manifests.skipped.push(skipped),
            (Identity::Foreign, _) => manifests.foreign.push(node.span),
            (Identity::Unknown(note), _) => manifests.unidentified.push(note),
        }
        Ok(())
    })?;
    Ok(manifests)
}

/// Revises what a mesh skips, and gives its `kind` as written.
fn identify(node: &Node, identity: Identity) -> (Identity, Option<Text>) {
    let Identity::Skipped(skipped) = identity else { return (identity, None) };
    if let Some(kind) = details::kind_of(&skipped) {
        return (Identity::Ours(kind), None);
    }
    match workload::identify(node, Identity::Skipped(skipped.clone())) {
        Identity::Skipped(_) => (Identity::Skipped(skipped), None),
        revised => (revised, Some(skipped.kind)),
    }
}

/// The document with a namespace, unless it has one.
pub(super) fn in_namespace(node: &Node, namespace: &str) -> Option<Node> {
    fn with(map: &Node, key: &'static str, value: Value) -> Node {
        let old = map.entries().iter().find(|entry| entry.key == key);
        let (key_span, span) = old.map_or((map.span, map.span), |old| (old.key_span, old.node.span));
        let entry = Entry { key: Text::new_static(key), key_span, node: Node { value, span } };
        let others = map.entries().iter().filter(|entry| entry.key != key).cloned();
        Node { value: Value::Map(others.chain([entry]).collect()), span: map.span }
    }
    let metadata = node.get("metadata")?;
    let is_unnamed = metadata.get("namespace").is_none_or(|written| written.as_str() == Some(""));
    is_unnamed.then(|| with(node, "metadata", with(metadata, "namespace", Value::String(namespace.into())).value))
}

impl Written {
    /// Where in `file` the field that displays as `field` starts, or else the nearest field around it. Only this
    /// resource's text is parsed, which fails if it uses an anchor from another's.
    pub fn find(&self, file: &[u8], field: &str) -> Option<u32> {
        let own = std::str::from_utf8(file.get(self.span.range())?).ok()?;
        // The first key of a list's item must line up with the others.
        let before = if own.starts_with('{') { &[] } else { &file[..self.span.start as usize] };
        let indent = before.iter().rev().take_while(|byte| matches!(byte, b' ' | b'-')).count();
        let node = Documents::new(&format!("{:indent$}{own}", "")).next().ok()??;
        let found = Finder::default().find(&node, &segments(field));
        Some(self.span.start + found.start.saturating_sub(indent as u32))
    }
}
