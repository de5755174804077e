//! The part of the Common Expression Language that every data plane can evaluate: its operators, `has`, `size`, the
//! conversions and the tests on strings. It knows nothing of requests, which [`Attributes`] describes.
//!
//! There are no loops, so an evaluation visits each node at most once. With the limits below that bounds its cost.

mod evaluate;
mod parse;
mod syntax;
mod token;
mod value;

use smol_str::SmolStr;
pub use value::Value;

/// The longest expression, in bytes.
pub const MAX_LENGTH: usize = 4096;
/// The deepest nesting. Envoy's parser stops at 32, and a back end may wrap an expression in another.
pub const MAX_DEPTH: usize = 20;
/// The longest string that `+` makes, in bytes.
pub const MAX_TEXT: usize = 64 << 10;

/// What an expression is about.
pub trait Attributes {
    /// `request.headers['host']` asks for `["request", "headers", "host"]`. So do `has` and `in`, which only test for
    /// `Some`; a path that leads to further attributes may answer them with [`Value::Null`].
    fn get(&self, path: &[&str]) -> Option<Value>;
}

impl<F: Fn(&[&str]) -> Option<Value>> Attributes for F {
    fn get(&self, path: &[&str]) -> Option<Value> {
        self(path)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}, at byte {offset}")]
pub struct Error {
    pub problem: String,
    pub offset: usize,
}

impl Error {
    fn new(offset: usize, problem: impl Into<String>) -> Self {
        Self { problem: problem.into(), offset }
    }
}

#[derive(Debug)]
pub struct Program {
    root: syntax::Node,
    text: SmolStr,
}

impl Program {
    pub fn parse(text: &str) -> Result<Self, Error> {
        if text.len() > MAX_LENGTH {
            return Err(Error::new(MAX_LENGTH, "the expression is too long"));
        }
        let tokens = token::split(text)?;
        let plain = token::join(&tokens);
        if plain.len() > MAX_LENGTH {
            return Err(Error::new(text.len(), "the expression is too long"));
        }
        Ok(Self { root: parse::parse(&tokens)?, text: plain.into() })
    }

    /// The same expression on one line, without comments, and with no `%` that could end a format's operator.
    pub fn text(&self) -> &SmolStr {
        &self.text
    }

    /// The attributes that it reads, each as far as its path is constant.
    pub fn attributes(&self) -> Vec<Vec<&str>> {
        let mut paths = Vec::new();
        self.root.collect_attributes(&mut paths);
        paths
    }

    /// `None` is CEL's error: an absent attribute, a wrong type, an overflow.
    pub fn evaluate(&self, attributes: &dyn Attributes) -> Option<Value> {
        evaluate::evaluate(&self.root, attributes)
    }

    pub fn is_true(&self, attributes: &dyn Attributes) -> bool {
        matches!(self.evaluate(attributes), Some(Value::Bool(true)))
    }
}
