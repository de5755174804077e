//! Envoy's format language: `%OPERATOR(argument):length%`, with `%%` for a percent sign.

use std::fmt::Write;

use lateen_cel::Program;
use lateen_model::Text;

use super::{
    Record,
    operators::{Value, evaluate},
};

pub(crate) struct Format(Vec<Part>);

enum Part {
    Literal(String),
    Operator { source: Source, length: usize },
}

enum Source {
    Named { name: Text, argument: Text },
    Expression(Box<Program>),
}

impl Source {
    fn new(name: &str, argument: &str) -> Self {
        let program = (name == "CEL").then(|| Program::parse(argument).ok()).flatten();
        program.map_or_else(
            || Self::Named { name: name.into(), argument: argument.into() },
            |it| Self::Expression(it.into()),
        )
    }

    fn value(&self, record: &Record) -> Option<Value> {
        match self {
            Self::Named { name, argument } => evaluate(record, name, argument),
            Self::Expression(program) => Some(Value::Text(program.evaluate(record)?.to_string())),
        }
    }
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
                Part::Operator { source, length } => match source.value(record) {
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
    pub(crate) fn to_json(&self, record: &Record, missing: &str) -> serde_json::Value {
        let [Part::Operator { source, length }] = &self.0[..] else { return self.render(record, missing).into() };
        match source.value(record) {
            None => serde_json::Value::Null,
            Some(Value::Number(number)) => number.into(),
            Some(Value::Text(text)) => text.chars().take(*length).collect::<String>().into(),
        }
    }
}

fn operator(text: &str) -> Option<(Part, &str)> {
    let end = text.find(|letter| !matches!(letter, 'A'..='Z' | '0'..='9' | '_')).filter(|end| *end > 0)?;
    let (name, rest) = text.split_at(end);
    let (argument, (length, rest)) = match rest.strip_prefix('(') {
        // An expression may have parentheses of its own.
        Some(inner) => inner.match_indices(')').find_map(|(at, _)| Some((&inner[..at], ending(&inner[at + 1..])?)))?,
        None => ("", ending(rest)?),
    };
    Some((Part::Operator { source: Source::new(name, argument), length }, rest))
}

/// The limit on the value's length, and what follows the operator.
fn ending(text: &str) -> Option<(usize, &str)> {
    let (length, rest) = text.split_once('%')?;
    Some((if length.is_empty() { usize::MAX } else { length.strip_prefix(':')?.parse().ok()? }, rest))
}
