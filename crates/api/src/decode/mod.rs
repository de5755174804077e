//! Lenient decoding of a tree into typed values.
//!
//! This is not serde, which stops at the first error and cannot say at which path it happened.

#[macro_use]
mod macros;
mod field;
#[cfg(test)]
mod shape;
mod values;

pub(crate) use field::{Field, same_field};
#[cfg(test)]
pub(crate) use shape::Shape;

use crate::tree::{Node, Value};
use crate::{FieldPath, Problem, Segment, Severity, Text};

pub(crate) trait Decode: Sized {
    /// For generating CRDs, which a test does.
    #[cfg(test)]
    const SHAPE: Shape = Shape::Any;

    /// Returns `None` only after reporting why.
    fn decode(node: &Node, decoder: &mut Decoder) -> Option<Self>;
}

/// Whose rules a document follows.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    /// Protobuf's JSON: fields may be in snake case, and numbers may be quoted.
    Istio,
    /// As `Istio`, but unknown fields are warnings: mesh settings outlive the release they were written for.
    Mesh,
    GatewayApi,
    /// We know only some of the fields, so the others are not errors.
    Core,
}

impl Dialect {
    fn is_protobuf(self) -> bool {
        matches!(self, Self::Istio | Self::Mesh)
    }
}

enum Step {
    Field(&'static Field),
    Segment(Segment),
}

pub(crate) struct Decoder {
    pub(crate) dialect: Dialect,
    pub(crate) problems: Vec<Problem>,
    steps: Vec<Step>,
}

impl Decoder {
    pub(crate) fn new(dialect: Dialect) -> Self {
        Self { dialect, problems: Vec::new(), steps: Vec::new() }
    }

    pub(crate) fn within<T>(&mut self, segment: Segment, read: impl FnOnce(&mut Self) -> T) -> T {
        self.step(Step::Segment(segment), read)
    }

    fn step<T>(&mut self, step: Step, read: impl FnOnce(&mut Self) -> T) -> T {
        self.steps.push(step);
        let result = read(self);
        self.steps.pop();
        result
    }

    /// Decodes the field `name` of `node`, or gives the default.
    pub(crate) fn field<T: Decode + Default>(&mut self, node: &Node, name: &'static str) -> T {
        let segment = Segment::Field(Text::new_static(name));
        node.get(name).and_then(|node| self.within(segment, |decoder| T::decode(node, decoder))).unwrap_or_default()
    }

    pub(crate) fn assign<T: Decode>(&mut self, target: &mut T, node: &Node) {
        if let Some(value) = T::decode(node, self) {
            *target = value;
        }
    }

    pub(crate) fn fail<T>(&mut self, message: impl Into<String>, help: Option<String>) -> Option<T> {
        self.report(Severity::Error, message.into(), help);
        None
    }

    fn report(&mut self, severity: Severity, message: String, help: Option<String>) {
        let segments = self.steps.iter().map(|step| match step {
            Step::Field(field) => Segment::Field(field.json_name().into()),
            Step::Segment(segment) => segment.clone(),
        });
        let path = FieldPath::from_iter(segments);
        self.problems.push(Problem { severity, path, message, help });
    }

    pub(crate) fn expected<T>(&mut self, expected: &str, node: &Node) -> Option<T> {
        let help = match (expected, &node.value) {
            ("a string", Value::Bool(_) | Value::Integer(_) | Value::Float(_)) => Some("put the value in quotes"),
            ("a list", _) => Some("start each item with `- `"),
            ("a map", Value::List(_)) => Some("remove the `- ` before the first key"),
            (_, Value::Null) => Some("fill it in, or remove it"),
            _ => None,
        };
        self.fail(format!("expected {expected}, found {}", node.type_name()), help.map(String::from))
    }

    /// Calls `assign` with the Rust name and the value of each field that is present.
    pub(crate) fn record(
        &mut self,
        node: &Node,
        fields: &'static [Field],
        assign: &mut dyn FnMut(&'static str, &Node, &mut Self),
    ) -> Option<()> {
        let Value::Map(entries) = &node.value else { return self.expected("a map", node) };
        let snake_case = self.dialect.is_protobuf();
        // One bit for each field; no struct has as many as 128.
        let mut seen = 0u128;
        for entry in entries.iter() {
            match fields.iter().enumerate().find(|(_, field)| field.is_named(&entry.key, snake_case)) {
                Some(_) if entry.node.is_null() => {}
                Some((position, field)) => self.step(Step::Field(field), |decoder| {
                    if seen & 1 << position != 0 {
                        decoder.fail::<()>(format!("`{}` is given twice", entry.key), Some("remove one".into()));
                    } else if field.is_non_empty && entry.node.is_empty() {
                        decoder.fail::<()>("it cannot be zero or empty", Some("fill it in, or remove it".into()));
                    } else {
                        assign(field.name, &entry.node, decoder);
                    }
                    seen |= 1 << position;
                }),
                None if self.dialect == Dialect::Core => {}
                None => self.unknown_field(&entry.key, &fields.iter().map(Field::json_name).collect::<Vec<_>>()),
            }
        }
        for (position, field) in fields.iter().enumerate() {
            if field.is_required && seen & 1 << position == 0 {
                let name = field.json_name();
                self.step(Step::Field(field), |decoder| decoder.fail::<()>(format!("`{name}` is required"), None));
            }
        }
        Some(())
    }

    pub(crate) fn unknown_field(&mut self, key: &Text, known: &[impl AsRef<str>]) {
        let message = format!("{} `{}`", Problem::UNKNOWN_FIELD, key.escape_debug());
        let severity = if self.dialect == Dialect::Mesh { Severity::Warning } else { Severity::Error };
        self.within(Segment::Field(key.clone()), |decoder| decoder.report(severity, message, suggest(key, known)));
    }

    /// The position of the node's string among `choices`.
    pub(crate) fn choice(&mut self, node: &Node, choices: &[&str]) -> Option<usize> {
        let Some(text) = node.as_str() else { return self.expected(&one_of(choices), node) };
        let position = choices.iter().position(|choice| *choice == text);
        position.or_else(|| self.fail(format!("unknown value `{}`", text.escape_debug()), suggest(text, choices)))
    }
}

/// The names in `known` that `written` may be a misspelling of: at most three, the likeliest first.
pub fn closest_matches<T: AsRef<str>>(written: &str, known: impl IntoIterator<Item = T>) -> Vec<T> {
    const MAX_MATCHES: usize = 3;
    const MAX_WRITTEN_BYTES: usize = 320;
    if written.len() > MAX_WRITTEN_BYTES {
        return Vec::new();
    }
    let written = written.to_lowercase();
    let letters = written.chars().count();
    let limit = letters.max(3) / 3;
    let measured = known.into_iter().filter(|name| name.as_ref().chars().count().abs_diff(letters) <= limit);
    let measured = measured.map(|name| (strsim::osa_distance(&written, &name.as_ref().to_lowercase()), name));
    let mut near: Vec<_> = measured.filter(|(distance, _)| *distance <= limit).collect();
    near.sort_by_key(|(distance, _)| *distance);
    near.into_iter().map(|(_, name)| name).take(MAX_MATCHES).collect()
}

pub(crate) fn closest<'a>(written: &str, known: &'a [impl AsRef<str>]) -> Option<&'a str> {
    closest_matches(written, known.iter().map(AsRef::as_ref)).first().copied()
}

/// Help for a name that is not among `known`.
pub(crate) fn suggest(written: &str, known: &[impl AsRef<str>]) -> Option<String> {
    match closest(written, known) {
        Some(name) => Some(format!("did you mean `{name}`?")),
        None => (1..=20).contains(&known.len()).then(|| format!("expected {}", one_of(known))),
    }
}

pub(crate) fn one_of(names: &[impl AsRef<str>]) -> String {
    let quoted: Vec<_> = names.iter().map(|name| format!("`{}`", name.as_ref())).collect();
    match quoted.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => quoted.concat(),
    }
}

#[cfg(test)]
mod tests {
    use super::closest;

    #[test]
    fn nearness_is_counted_in_letters() {
        assert_eq!(closest("Sidécar", &["Gateway", "Sidecar"]), Some("Sidecar"));
        assert_eq!(closest("Ｓｉｄｅｃａｒ", &["Gateway", "Sidecar"]), None);
    }
}
