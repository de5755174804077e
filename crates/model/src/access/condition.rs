//! Boolean expressions over a caller and over what it asks for.

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::Pattern;
use crate::Text;

/// Built through [`all`](Self::all), [`any`](Self::any) and `!`, which leave a constant only at the top and no list
/// shorter than two.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Condition<T> {
    Constant(bool),
    Is(T),
    Not(Box<Self>),
    All(Vec<Self>),
    Any(Vec<Self>),
}

impl<T> Condition<T> {
    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::combine(parts, true, Self::All)
    }

    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::combine(parts, false, Self::Any)
    }

    fn combine(parts: impl IntoIterator<Item = Self>, neutral: bool, list: fn(Vec<Self>) -> Self) -> Self {
        let mut kept = Vec::new();
        for part in parts {
            match part {
                Self::Constant(value) if value == neutral => {}
                Self::Constant(value) => return Self::Constant(value),
                part => kept.push(part),
            }
        }
        if kept.len() > 1 { list(kept) } else { kept.pop().unwrap_or(Self::Constant(neutral)) }
    }

    pub fn has_test(&self, wanted: &impl Fn(&T) -> bool) -> bool {
        match self {
            Self::Constant(_) => false,
            Self::Is(it) => wanted(it),
            Self::Not(inner) => inner.has_test(wanted),
            Self::All(parts) | Self::Any(parts) => parts.iter().any(|part| part.has_test(wanted)),
        }
    }

    pub fn tests(&self) -> Vec<&T> {
        match self {
            Self::Constant(_) => Vec::new(),
            Self::Is(it) => vec![it],
            Self::Not(inner) => inner.tests(),
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::tests).collect(),
        }
    }

    /// With a condition in place of each test.
    pub fn replace<'a, U>(&'a self, with: &impl Fn(&'a T) -> Condition<U>) -> Condition<U> {
        match self {
            Self::Constant(value) => Condition::Constant(*value),
            Self::Is(it) => with(it),
            Self::Not(inner) => !inner.replace(with),
            Self::All(parts) => Condition::all(parts.iter().map(|part| part.replace(with))),
            Self::Any(parts) => Condition::any(parts.iter().map(|part| part.replace(with))),
        }
    }

    pub fn holds(&self, test: &impl Fn(&T) -> bool) -> bool {
        match self {
            Self::Constant(value) => *value,
            Self::Is(it) => test(it),
            Self::Not(inner) => !inner.holds(test),
            Self::All(parts) => parts.iter().all(|part| part.holds(test)),
            Self::Any(parts) => parts.iter().any(|part| part.holds(test)),
        }
    }
}

impl<T> std::ops::Not for Condition<T> {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::Constant(value) => Self::Constant(!value),
            other => Self::Not(Box::new(other)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Caller {
    /// Never holds for a caller without a certificate.
    Peer(Peer),
    /// The address that the connection comes from.
    Source(IpNet),
    /// The client's address, as trusted proxies in front have reported it.
    Remote(IpNet),
    /// A claim of a valid token is this text, or is a list that has it.
    Claim { path: Vec<Text>, value: Pattern },
}

/// A test of the name in the caller's certificate, which in the mesh is `spiffe://DOMAIN/ns/NAMESPACE/sa/ACCOUNT`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Peer {
    Anyone,
    /// Everything after `spiffe://`.
    Principal(Pattern),
    TrustDomain(Pattern),
    /// The literal parts of a name, with a wildcard between each two.
    Namespace(Vec<Text>),
    Account {
        namespace: Text,
        name: Text,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Operation {
    Port(u16),
    Destination(IpNet),
    ServerName(Pattern),
    /// Any one of the header's values. Here [`Pattern::Any`] asks only that it be present.
    Header {
        name: Text,
        value: Pattern,
        ignore_case: bool,
    },
    /// After normalisation, without the query.
    Path(Pattern),
    /// The whole path, split at its slashes.
    PathTemplate(Vec<PathSegment>),
    /// What one of Envoy's filters has noted: a text or, with `in_list`, an item of a list.
    FilterMetadata {
        filter: Text,
        key: Text,
        value: Pattern,
        in_list: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum PathSegment {
    Literal(Text),
    /// One that is not empty.
    One,
    /// One or more, which may be empty.
    Many,
}
