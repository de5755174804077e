//! Conditions and destinations, as a user is told of them.

use std::fmt::{self, Display, Formatter};

use crate::{
    PathMatch, RequestMatch, Text, TextMatch, UpstreamId, ValueMatch,
    access::{AccessRule, Caller, Condition, Operation, PathSegment, Pattern, Peer},
};

/// Without the cluster's domain.
pub fn short_host(host: &str) -> String {
    match host.split_once(".svc.") {
        Some((name, rest)) => format!("{name}{}", rest.find(':').map_or("", |at| &rest[at..])),
        None => host.into(),
    }
}

impl UpstreamId {
    pub fn in_words(&self) -> String {
        match self {
            Self::Outbound { host, port, subset } | Self::Relay { host, port, subset } => match subset.as_str() {
                "" => format!("{}:{port}", short_host(host.as_str())),
                subset => format!("{}:{port}, subset {subset}", short_host(host.as_str())),
            },
            Self::Inbound { .. } | Self::InboundPassthrough => "the application".into(),
            Self::Passthrough => "the address that was dialled".into(),
            Self::RequestedHost => "the host that is asked for".into(),
            Self::BlackHole => "nowhere".into(),
            Self::Unresolved => "a destination that does not exist".into(),
        }
    }
}

impl Display for TextMatch {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact(text) => write!(f, "is {text}"),
            Self::Prefix(text) => write!(f, "starts with {text}"),
            Self::Regex(text) => write!(f, "matches {text}"),
        }
    }
}

fn condition(subject: &str, test: &ValueMatch, negated: bool) -> String {
    let test = if let ValueMatch::Text(test) = test { test.to_string() } else { "is present".into() };
    if negated { format!("not ({subject} {test})") } else { format!("{subject} {test}") }
}

/// It is empty for the match that has no conditions.
impl Display for RequestMatch {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let case = if self.ignore_path_case { " in any case" } else { "" };
        let path = (self.path != PathMatch::default()).then(|| match &self.path {
            PathMatch::Text(test) => format!("path {test}{case}"),
            PathMatch::Segments(path) => format!("path is under {path}/{case}"),
        });
        let headers = self.headers.iter().map(|it| condition(it.name.trim_start_matches(':'), &it.value, it.negated));
        let query = self.query.iter().map(|(name, value)| condition(&format!("?{name}"), value, false));
        let claims =
            self.claims.iter().map(|it| condition(&format!("claim {}", it.path.join(".")), &it.value, it.negated));
        f.write_str(&path.into_iter().chain(headers).chain(query).chain(claims).collect::<Vec<_>>().join(" and "))
    }
}

/// As it is written in a policy.
impl Display for Pattern {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact(text) => f.write_str(text),
            Self::Prefix(text) => write!(f, "{text}*"),
            Self::Suffix(text) => write!(f, "*{text}"),
            Self::Contains(text) => write!(f, "*{text}*"),
            Self::Any => f.write_str("*"),
        }
    }
}

/// A test of one attribute for one value.
pub trait Test {
    fn subject(&self) -> String;
    fn value(&self) -> String;
}

impl Test for Caller {
    fn subject(&self) -> String {
        match self {
            Self::Peer(Peer::Anyone | Peer::Principal(_)) => "principal".into(),
            Self::Peer(Peer::TrustDomain(_)) => "trust domain".into(),
            Self::Peer(Peer::Namespace(_)) => "namespace".into(),
            Self::Peer(Peer::Account { .. }) => "service account".into(),
            Self::Source(_) => "source address".into(),
            Self::Remote(_) => "client address".into(),
            Self::Claim { path, .. } => format!("claim {}", path.join(".")),
        }
    }

    fn value(&self) -> String {
        match self {
            Self::Peer(Peer::Anyone) => "*".into(),
            Self::Peer(Peer::Principal(value) | Peer::TrustDomain(value)) | Self::Claim { value, .. } => {
                value.to_string()
            }
            Self::Peer(Peer::Namespace(parts)) => parts.join("*"),
            Self::Peer(Peer::Account { namespace, name }) => format!("{namespace}/{name}"),
            Self::Source(block) | Self::Remote(block) => block.to_string(),
        }
    }
}

impl Test for Operation {
    fn subject(&self) -> String {
        match self {
            Self::Port(_) => "port".into(),
            Self::Destination(_) => "destination address".into(),
            Self::ServerName(_) => "server name".into(),
            Self::Header { name, .. } if name == ":authority" => "host".into(),
            Self::Header { name, .. } => name.trim_start_matches(':').into(),
            Self::Path(_) | Self::PathTemplate(_) => "path".into(),
            Self::FilterMetadata { filter, key, .. } => format!("metadata {filter}[{key}]"),
        }
    }

    fn value(&self) -> String {
        match self {
            Self::Port(port) => port.to_string(),
            Self::Destination(block) => block.to_string(),
            Self::ServerName(value)
            | Self::Header { value, .. }
            | Self::Path(value)
            | Self::FilterMetadata { value, .. } => value.to_string(),
            Self::PathTemplate(segments) => {
                let written = segments.iter().map(|segment| match segment {
                    PathSegment::Literal(text) => text.clone(),
                    PathSegment::One => Text::new_static("{*}"),
                    PathSegment::Many => Text::new_static("{**}"),
                });
                written.collect::<Vec<_>>().join("/")
            }
        }
    }
}

impl<T: Test> Condition<T> {
    /// The attribute and its values, if this only lists values for one.
    fn as_list(&self) -> Option<(String, Vec<String>)> {
        match self {
            Self::Is(test) => Some((test.subject(), vec![test.value()])),
            Self::Any(parts) => {
                let lists = parts.iter().map(Self::as_list).collect::<Option<Vec<_>>>()?;
                let subject = lists.first()?.0.clone();
                let is_one = lists.iter().all(|(other, _)| *other == subject);
                is_one.then(|| (subject, lists.into_iter().flat_map(|(_, values)| values).collect()))
            }
            _ => None,
        }
    }

    fn has_alternatives(&self) -> bool {
        matches!(self, Self::Any(_)) && self.as_list().is_none()
    }

    fn beside_and(&self) -> String {
        if self.has_alternatives() { format!("({self})") } else { self.to_string() }
    }

    /// The fewest parts that would have to hold for the whole to.
    pub fn misses(&self, test: &impl Fn(&T) -> bool) -> Vec<&Self> {
        match self {
            _ if self.holds(test) => Vec::new(),
            Self::All(parts) => parts.iter().flat_map(|part| part.misses(test)).collect(),
            Self::Any(parts) if self.has_alternatives() => {
                parts.iter().map(|part| part.misses(test)).min_by_key(Vec::len).unwrap_or_default()
            }
            _ => vec![self],
        }
    }
}

impl<T: Test> Display for Condition<T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match (self, self.as_list()) {
            (_, Some((subject, values))) => write!(f, "{subject} is {}", values.join(" or ")),
            (Self::Not(inner), _) => match inner.as_list() {
                Some((subject, values)) => write!(f, "{subject} is not {}", values.join(" or ")),
                None => write!(f, "not ({inner})"),
            },
            (Self::All(parts), _) => f.write_str(&parts.iter().map(Self::beside_and).collect::<Vec<_>>().join(" and ")),
            (Self::Any(parts), _) => f.write_str(&parts.iter().map(Self::to_string).collect::<Vec<_>>().join(", or ")),
            (Self::Constant(false), _) => f.write_str("no call"),
            _ => f.write_str("any call"),
        }
    }
}

impl Display for AccessRule {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match (&self.caller, &self.operation) {
            (Condition::Constant(true), operation) => operation.fmt(f),
            (caller, Condition::Constant(true)) => caller.fmt(f),
            (caller, operation) => write!(f, "{} and {}", caller.beside_and(), operation.beside_and()),
        }
    }
}
