//! A parsed expression.

use regex::Regex;
use smol_str::SmolStr;

use crate::Value;

#[derive(Debug)]
pub(crate) enum Node {
    Literal(Value),
    /// A name, and the keys that follow it. `a.b` is the same as `a['b']`.
    Attribute(SmolStr, Vec<Self>),
    List(Vec<Self>),
    Map(Vec<[Self; 2]>),
    /// `&&` is settled by an operand that is false, and `||` by one that is true.
    Logic {
        settled_by: bool,
        operands: Vec<Self>,
    },
    Choice(Box<[Self; 3]>),
    Unary(Unary, Box<Self>),
    Binary(Binary, Box<[Self; 2]>),
    Matches(Box<Self>, Regex),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Unary {
    Not,
    Negate,
    Size,
    Int,
    Uint,
    Double,
    Text,
    Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Binary {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    /// Also `has(a.b)`, as `'b' in a`.
    In,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Index,
    Contains,
    StartsWith,
    EndsWith,
}

impl Node {
    pub(crate) fn binary(operator: Binary, left: Self, right: Self) -> Self {
        Self::Binary(operator, Box::new([left, right]))
    }

    pub(crate) fn as_text(&self) -> Option<&str> {
        match self {
            Self::Literal(Value::Text(text)) => Some(text),
            _ => None,
        }
    }

    fn children(&self) -> &[Self] {
        match self {
            Self::Literal(_) => &[],
            Self::Attribute(_, nodes) | Self::List(nodes) | Self::Logic { operands: nodes, .. } => nodes,
            Self::Map(entries) => entries.as_flattened(),
            Self::Choice(nodes) => &**nodes,
            Self::Binary(_, nodes) => &**nodes,
            Self::Unary(_, node) | Self::Matches(node, _) => std::slice::from_ref(node),
        }
    }

    /// Each key of an attribute counts as a level, as it does for Envoy.
    pub(crate) fn depth(&self) -> usize {
        let own = if let Self::Attribute(_, keys) = self { keys.len().max(1) } else { 1 };
        own + self.children().iter().map(Self::depth).max().unwrap_or(0)
    }

    pub(crate) fn collect_attributes<'a>(&'a self, paths: &mut Vec<Vec<&'a str>>) {
        if let Self::Attribute(name, keys) = self {
            paths.push([name.as_str()].into_iter().chain(keys.iter().map_while(Self::as_text)).collect());
        }
        self.children().iter().for_each(|child| child.collect_attributes(paths));
    }
}
