//! From a field's path to its place in the text.

use std::collections::BTreeMap;

use super::Located;
use crate::decode::same_field;
use crate::tree::{Entry, Node, Value};
use crate::{FieldPath, Resource, Segment, Span};

pub(super) fn locate_problems(resource: Resource, node: &Node) -> Located {
    let mut finder = Finder::default();
    let problem_spans = resource.problems().iter().map(|problem| finder.find(node, problem.path.segments())).collect();
    Located { span: name_span(node), problem_spans, resource, written: None }
}

pub(super) fn name_span(node: &Node) -> Span {
    Finder::default().find(node, FieldPath::metadata().field("name").segments())
}

/// Indexes large maps as it meets them, so that a problem at every key is not quadratic.
#[derive(Default)]
pub(super) struct Finder<'a> {
    indexes: BTreeMap<*const Entry, BTreeMap<&'a str, &'a Entry>>,
}

impl<'a> Finder<'a> {
    /// Follows `path` as far as it exists. A scalar is shown with its key, a collection by its key alone.
    pub(super) fn find(&mut self, mut node: &'a Node, path: &[Segment]) -> Span {
        let mut span = node.span;
        for segment in path {
            let (child, child_span) = match (segment, &node.value) {
                (Segment::Index(index), Value::List(items)) if *index < items.len() => {
                    (&items[*index], items[*index].span)
                }
                (Segment::Field(name) | Segment::Key(name), Value::Map(entries)) => match self.entry(entries, name) {
                    Some(entry) => (&entry.node, entry_span(entry)),
                    None => break,
                },
                _ => break,
            };
            (node, span) = (child, child_span);
        }
        span
    }

    fn entry(&mut self, entries: &'a [Entry], name: &str) -> Option<&'a Entry> {
        let exact = if entries.len() > 32 {
            let index = || entries.iter().map(|entry| (entry.key.as_str(), entry)).collect();
            self.indexes.entry(entries.as_ptr()).or_insert_with(index).get(name).copied()
        } else {
            entries.iter().rfind(|entry| entry.key == name)
        };
        exact.or_else(|| entries.iter().find(|entry| same_field(&entry.key, name)))
    }
}

fn entry_span(entry: &Entry) -> Span {
    match entry.node.value {
        Value::List(_) | Value::Map(_) | Value::Null => entry.key_span,
        // An alias's value was written earlier.
        _ => Span { start: entry.key_span.start, end: entry.node.span.end.max(entry.key_span.end) },
    }
}
