//! Envoy's format language: `%OPERATOR(argument):length%`, with `%%` for a percent sign.

use std::fmt::Write;

use lateen_model::Text;

use super::{
    Record,
    operators::{Value, evaluate},
};

pub(crate) struct Format(Vec<Part>);

enum Part {
    Literal(String),
    Operator { name: Text, argument: Text, length: usize },
}

impl Format {
    /// Validation has let through only well-formed ones. Anything else is taken literally.
    pub(crate) fn parse(text: &str) -> Self {
        let (mut parts, mut rest) = (Vec::new(), text);
        while let Some((before, after)) = rest.split_once('%') {
            parts.extend((!before.is_empty()).then(|| Part::Literal(before.into())));
            let percent = || (Part::Literal("%".into()), after.strip_prefix('%').unwrap_or(after));
            let part;
            (part, rest) = operator(after).unwrap_or_else(percent);
            parts.push(part);
        }
        parts.extend((!rest.is_empty()).then(|| Part::Literal(rest.into())));
        Self(parts)
    }

    /// What a peer has supplied cannot start a new line: control characters are escaped.
    pub(crate) fn render(&self, record: &Record, missing: &str) -> String {
        let mut out = String::new();
        for part in &self.0 {
            match part {
                Part::Literal(text) => out += text,
                Part::Operator { name, argument, length } => match evaluate(record, name, argument) {
                    None => out += missing,
                    Some(Value::Number(number)) => drop(write!(out, "{number}")),
                    Some(Value::Text(text)) => {
                        for letter in text.chars().take(*length) {
                            if letter.is_control() { out.extend(letter.escape_default()) } else { out.push(letter) }
                        }
                    }
                },
            }
        }
        out
    }

    /// A lone operator keeps its type.
    pub(super) fn to_json(&self, record: &Record) -> serde_json::Value {
        let [Part::Operator { name, argument, length }] = &self.0[..] else { return self.render(record, "-").into() };
        match evaluate(record, name, argument) {
            None => serde_json::Value::Null,
            Some(Value::Number(number)) => number.into(),
            Some(Value::Text(text)) => text.chars().take(*length).collect::<String>().into(),
        }
    }
}

fn operator(text: &str) -> Option<(Part, &str)> {
    let end = text.find(|letter| !matches!(letter, 'A'..='Z' | '0'..='9' | '_')).filter(|end| *end > 0)?;
    let (name, rest) = text.split_at(end);
    let (argument, rest) = rest.strip_prefix('(').map_or(Some(("", rest)), |inner| inner.split_once(')'))?;
    let (length, rest) = rest.split_once('%')?;
    let length = if length.is_empty() { usize::MAX } else { length.strip_prefix(':')?.parse().ok()? };
    Some((Part::Operator { name: name.into(), argument: argument.into(), length }, rest))
}
