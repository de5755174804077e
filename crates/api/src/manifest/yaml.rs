//! YAML, and so JSON, to trees.

use std::collections::{BTreeMap, BTreeSet};

use granit_parser::{Event, Parser, ScalarStyle, StrInput};

use super::Note;
use crate::Span;
use crate::limits::{MAX_ALIAS_BYTES, MAX_DEPTH};
use crate::tree::{Entry, Node, Value};

/// What a value counts for, beside its text, against [`MAX_ALIAS_BYTES`].
const NODE_BYTES: usize = 16;

/// A node, and how large it would be with its aliases written out.
#[derive(Clone)]
struct Measured {
    node: Node,
    bytes: usize,
    depth: usize,
}

/// Yields one document at a time, so that a long file never has more than one tree in memory.
pub(super) struct Documents<'a> {
    parser: Parser<'a, StrInput<'a>>,
    text: &'a str,
    /// The length of the byte-order mark, which the parser does not see.
    offset: usize,
    anchors: BTreeMap<usize, Measured>,
    alias_bytes: usize,
}

impl<'a> Documents<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let body = text.trim_start_matches('\u{feff}');
        let offset = text.len() - body.len();
        Self { parser: Parser::new_from_str(body), text, offset, anchors: BTreeMap::new(), alias_bytes: 0 }
    }

    /// The next document that is not empty.
    pub(super) fn next(&mut self) -> Result<Option<Node>, Note> {
        loop {
            let (event, span) = self.event()?;
            match event {
                Event::StreamEnd { .. } => return Ok(None),
                Event::StreamStart { .. } | Event::DocumentStart { .. } | Event::DocumentEnd { .. } => {
                    self.anchors.clear();
                }
                event => match self.value(event, span, 0)?.node {
                    node if node.is_null() => {}
                    node => return Ok(Some(node)),
                },
            }
        }
    }

    fn span(&self, start: Option<usize>, end: Option<usize>) -> Span {
        let position = |offset: Option<usize>| (offset.unwrap_or(0) + self.offset) as u32;
        Span { start: position(start), end: position(end) }
    }

    fn event(&mut self) -> Result<(Event<'a>, Span), Note> {
        match self.parser.next_event() {
            None => Ok((Event::stream_end(), Span::default())),
            Some(Ok((event, span))) => Ok((event, self.span(span.start.byte_offset(), span.end.byte_offset()))),
            Some(Err(error)) => {
                let span = self.span(error.marker().byte_offset(), error.marker().byte_offset());
                Err(self.syntax_error(span, &error.info()))
            }
        }
    }

    fn syntax_error(&self, span: Span, reason: &str) -> Note {
        let help = self.text.contains("{{").then(|| "if this is a template, render it first".into());
        Note::new(span, format!("invalid YAML: {reason}"), help)
    }

    fn value(&mut self, event: Event<'a>, span: Span, depth: usize) -> Result<Measured, Note> {
        let too_deep = || Note::new(span, format!("values are nested more than {MAX_DEPTH} deep"), None);
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        let anchor = event.anchor_id();
        let measured = match event {
            Event::Scalar { value, style, tag, .. } => {
                let is_string =
                    tag.map_or(!matches!(style, ScalarStyle::Plain { .. }), |tag| tag.is_yaml_core_schema_tag("str"));
                let resolved = if is_string { None } else { plain_scalar(&value) };
                let node = Node { value: resolved.unwrap_or_else(|| Value::String(value.as_ref().into())), span };
                Measured { node, bytes: NODE_BYTES + value.len(), depth: 0 }
            }
            Event::SequenceStart { .. } => self.collection(span, depth, |_, items| Ok(Value::List(items.into())))?,
            Event::MappingStart { .. } => self.collection(span, depth, Self::map)?,
            Event::Alias { anchor_id, .. } => {
                let target = self.anchors.get(&anchor_id).cloned();
                let target = target.ok_or_else(|| self.syntax_error(span, "this alias has no finished anchor"))?;
                self.alias_bytes += target.bytes;
                if self.alias_bytes > MAX_ALIAS_BYTES {
                    return Err(Note::new(span, format!("aliases expand to over {} MiB", MAX_ALIAS_BYTES >> 20), None));
                }
                return if depth + target.depth > MAX_DEPTH { Err(too_deep()) } else { Ok(target) };
            }
            _ => return Err(self.syntax_error(span, "expected a value")),
        };
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, measured.clone());
        }
        Ok(measured)
    }

    fn collection(
        &mut self,
        start: Span,
        depth: usize,
        build: fn(&Self, Vec<Node>) -> Result<Value, Note>,
    ) -> Result<Measured, Note> {
        let (mut children, mut bytes, mut deepest) = (Vec::new(), NODE_BYTES, 0);
        loop {
            let (event, span) = self.event()?;
            if matches!(event, Event::SequenceEnd { .. } | Event::MappingEnd { .. }) {
                let node =
                    Node { value: build(self, children)?, span: Span { end: span.end.max(start.start), ..start } };
                return Ok(Measured { node, bytes, depth: deepest + 1 });
            }
            let child = self.value(event, span, depth + 1)?;
            bytes += child.bytes;
            deepest = deepest.max(child.depth);
            children.push(child.node);
        }
    }

    /// Pairs up keys and values. A key that is written wins over merged ones, and an earlier merge over a later.
    fn map(&self, children: Vec<Node>) -> Result<Value, Note> {
        let (mut entries, mut merged) = (Vec::with_capacity(children.len() / 2), Vec::new());
        let mut children = children.into_iter();
        while let (Some(key), Some(node)) = (children.next(), children.next()) {
            let key_span = key.span;
            let key = match key.value {
                Value::String(text) => text,
                Value::List(_) | Value::Map(_) => return Err(self.syntax_error(key_span, "a key must be a string")),
                _ => self.text.get(key_span.range()).unwrap_or_default().into(),
            };
            match &node.value {
                Value::List(sources) if key == "<<" => merged.extend(sources.iter().cloned()),
                _ if key == "<<" => merged.push(node),
                _ => entries.push(Entry { key, key_span, node }),
            }
        }
        if !merged.is_empty() {
            let mut keys: BTreeSet<_> = entries.iter().map(|entry| entry.key.clone()).collect();
            for source in merged {
                let Value::Map(source) = source.value else {
                    return Err(self.syntax_error(source.span, "only maps can be merged with `<<`"));
                };
                entries.extend(source.iter().filter(|entry| keys.insert(entry.key.clone())).cloned());
            }
        }
        Ok(Value::Map(entries.into()))
    }
}

/// What unquoted text means, unless it is a string. Numbers are YAML 1.1's, as kubectl reads them.
fn plain_scalar(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => return Some(Value::Null),
        "true" | "True" | "TRUE" => return Some(Value::Bool(true)),
        "false" | "False" | "FALSE" => return Some(Value::Bool(false)),
        _ => {}
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return None;
    }
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let number = unsigned.replace('_', "");
    let mut radixes = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8), ("", 10)].into_iter();
    match radixes.find_map(|(prefix, radix)| u64::from_str_radix(number.strip_prefix(prefix)?, radix).ok()) {
        Some(integer) => Some(Value::Integer(i128::from(sign) * i128::from(integer))),
        None => {
            let float = number.parse::<f64>().ok().filter(|float| float.is_finite())?;
            Some(Value::Float(f64::from(sign) * float))
        }
    }
}
