//! Decides one request or connection.

use std::{
    collections::BTreeMap,
    net::{IpAddr, SocketAddr},
};

use super::{Access, AccessRule, Authorizer, Caller, Operation, PathSegment, Pattern, Peer, Rules};
use crate::Text;

#[derive(Clone, Copy, Debug)]
pub struct Attempt<'a> {
    /// The name in the caller's certificate.
    pub peer: Option<&'a str>,
    pub source: IpAddr,
    pub remote: IpAddr,
    pub destination: SocketAddr,
    pub server_name: &'a str,
    pub request: Option<Request<'a>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// Already normalised; see [`PathNormalization::apply`](crate::PathNormalization::apply).
    pub path: &'a str,
    /// Lower-case names, with `:method` and `:authority`. A repeated header is here once for each value.
    pub headers: &'a [(&'a str, &'a str)],
    /// Of its valid token: the texts of each claim, by its path.
    pub claims: &'a BTreeMap<Vec<Text>, Vec<Text>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict<'r> {
    /// With the rule that allows it, if any was needed.
    Allowed(Option<&'r AccessRule>),
    Denied(&'r AccessRule),
    /// There are rules that allow, and none matches.
    NotAllowed,
}

impl Verdict<'_> {
    pub fn is_allowed(self) -> bool {
        matches!(self, Self::Allowed(_))
    }
}

impl Access {
    /// The verdict of the enforced rules. The [`authorizers`](Self::authorizers) must agree as well.
    pub fn verdict(&self, attempt: &Attempt) -> Verdict<'_> {
        self.enforced.verdict(attempt)
    }

    pub fn authorizers(&self, attempt: &Attempt) -> impl Iterator<Item = &Authorizer> {
        let asked =
            self.delegations.iter().filter(|delegation| delegation.rules.iter().any(|rule| rule.matches(attempt)));
        asked.map(|delegation| &delegation.authorizer)
    }
}

impl Rules {
    pub fn verdict(&self, attempt: &Attempt) -> Verdict<'_> {
        match (self.deny.iter().find(|rule| rule.matches(attempt)), &self.allow) {
            (Some(rule), _) => Verdict::Denied(rule),
            (None, None) => Verdict::Allowed(None),
            (None, Some(rules)) => rules
                .iter()
                .find(|rule| rule.matches(attempt))
                .map_or(Verdict::NotAllowed, |rule| Verdict::Allowed(Some(rule))),
        }
    }
}

impl AccessRule {
    pub fn matches(&self, attempt: &Attempt) -> bool {
        self.caller.holds(&|test| test.holds(attempt)) && self.operation.holds(&|test| test.holds(attempt))
    }
}

impl Caller {
    pub fn holds(&self, attempt: &Attempt) -> bool {
        match self {
            Self::Peer(test) => attempt.peer.is_some_and(|name| test.holds(name)),
            Self::Source(block) => block.contains(&attempt.source),
            Self::Remote(block) => block.contains(&attempt.remote),
            Self::Claim { path, value } => {
                let texts = attempt.request.and_then(|request| request.claims.get(path));
                texts.is_some_and(|texts| texts.iter().any(|text| value.matches(text)))
            }
        }
    }
}

impl Peer {
    pub fn holds(&self, name: &str) -> bool {
        let Some(principal) = name.strip_prefix("spiffe://") else { return *self == Self::Anyone };
        let Some((domain, path)) = principal.split_once('/') else {
            return *self == Self::Anyone || matches!(self, Self::Principal(pattern) if pattern.matches(principal));
        };
        // The path is pairs of a key and a value, and other issuers put pairs of their own among Istio's.
        let segments: Vec<_> = path.split('/').collect();
        let mut pairs = segments.chunks_exact(2);
        match self {
            Self::Anyone => true,
            Self::Principal(pattern) => pattern.matches(principal),
            Self::TrustDomain(pattern) => pattern.matches(domain),
            Self::Namespace(parts) => pairs.any(|pair| pair[0] == "ns" && fits(parts, pair[1])),
            Self::Account { namespace, name } => {
                pairs.any(|pair| pair == ["ns", namespace]) && pairs.any(|pair| pair == ["sa", name])
            }
        }
    }
}

/// Whether `text` is `parts` with anything between them.
fn fits(parts: &[Text], text: &str) -> bool {
    match parts {
        [] => false,
        [whole] => text == whole,
        [first, middle @ .., last] => {
            let inner = text.strip_prefix(first.as_str()).and_then(|rest| rest.strip_suffix(last.as_str()));
            inner
                .and_then(|inner| middle.iter().try_fold(inner, |rest, part| Some(rest.split_once(part.as_str())?.1)))
                .is_some()
        }
    }
}

impl Operation {
    pub fn holds(&self, attempt: &Attempt) -> bool {
        let path = || attempt.request.and_then(|request| request.path.split(['?', '#']).next());
        match self {
            Self::Port(port) => attempt.destination.port() == *port,
            Self::Destination(block) => block.contains(&attempt.destination.ip()),
            Self::ServerName(pattern) => pattern.matches(attempt.server_name),
            Self::Header { name, value, ignore_case } => {
                let mut values =
                    attempt.request.iter().flat_map(|request| request.headers).filter(|(it, _)| it == name);
                values.any(|(_, text)| match value {
                    Pattern::Any => true,
                    _ if *ignore_case => value.matches_ignoring_case(text),
                    _ => value.matches(text),
                })
            }
            Self::Path(pattern) => path().is_some_and(|path| pattern.matches(path)),
            Self::PathTemplate(template) => {
                path().is_some_and(|path| follows(template, &path.split('/').collect::<Vec<_>>()))
            }
            Self::FilterMetadata { .. } => false,
        }
    }
}

/// Only literals follow a `Many`, so it takes whatever they leave.
fn follows(template: &[PathSegment], segments: &[&str]) -> bool {
    match (template, segments) {
        ([], []) => true,
        ([PathSegment::Many, rest @ ..], _) => {
            segments.len() > rest.len() && follows(rest, &segments[segments.len() - rest.len()..])
        }
        ([PathSegment::One, rest @ ..], [first, others @ ..]) => !first.is_empty() && follows(rest, others),
        ([PathSegment::Literal(text), rest @ ..], [first, others @ ..]) => text == first && follows(rest, others),
        _ => false,
    }
}
