//! What happens to an HTTP request.
//!
//! A route is generic over how it names its destinations, so that the compiler can hold one before it knows for which
//! proxy and port.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Fraction, Origin, RequestMatch, Text, TextMatch, UpstreamId, native::sparse::is_default};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct VirtualHost {
    pub name: Text,
    /// Unique within a table. An exact name is preferred, then the longest wildcard.
    pub domains: Vec<Text>,
    /// The first that matches decides; with none, the answer is 404.
    pub routes: Vec<Route>,
    pub redirect_to_https: bool,
    /// Tells the upstream which attempt it is getting.
    pub attempt_count: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Route<T = Target> {
    pub name: Text,
    #[serde(default, skip_serializing_if = "is_default")]
    pub matches: RequestMatch,
    pub action: Action<T>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: Headers,
    #[serde(default, skip_serializing_if = "is_default")]
    pub fault: Option<Fault>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cors: Option<Cors>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stat_prefix: Option<Text>,
    /// Absent from the routes that the mesh has without any resource.
    #[serde(default, skip_serializing_if = "is_default")]
    pub origin: Option<Origin>,
}

impl<T> Route<T> {
    /// A route that does nothing but `action`, for every request.
    pub fn new(name: impl Into<Text>, action: Action<T>) -> Self {
        let (matches, headers) = Default::default();
        Self { name: name.into(), matches, action, headers, fault: None, cors: None, stat_prefix: None, origin: None }
    }

    /// The legs' and mirrors' destinations.
    pub fn targets(&self) -> impl Iterator<Item = &T> {
        let forward = match &self.action {
            Action::Forward(forward) => Some(forward),
            _ => None,
        };
        forward.into_iter().flat_map(|forward| {
            forward.legs.iter().map(|leg| &leg.target).chain(forward.mirrors.iter().map(|mirror| &mirror.target))
        })
    }

    /// The route's header edits and the leg's, in order. Of several legs' the route has the last word, as in Envoy.
    pub fn edits(&self, leg: Option<usize>) -> impl Iterator<Item = &Headers> {
        let legs = match &self.action {
            Action::Forward(forward) => &forward.legs[..],
            _ => &[],
        };
        let (of_route, of_leg) = (Some(&self.headers), leg.and_then(|leg| legs.get(leg)).map(|leg| &leg.headers));
        if legs.len() == 1 { [of_route, of_leg] } else { [of_leg, of_route] }.into_iter().flatten()
    }

    pub fn map_targets<U>(self, mut resolve: impl FnMut(T) -> U) -> Route<U> {
        let Self { name, matches, action, headers, fault, cors, stat_prefix, origin } = self;
        let action = match action {
            Action::Forward(forward) => Action::Forward(Box::new(forward.map_targets(&mut resolve))),
            Action::Redirect(redirect) => Action::Redirect(redirect),
            Action::Respond { status, body } => Action::Respond { status, body },
        };
        Route { name, matches, action, headers, fault, cors, stat_prefix, origin }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Action<T = Target> {
    Forward(Box<Forward<T>>),
    Redirect(Redirect),
    Respond { status: u16, body: Option<Vec<u8>> },
}

impl<T> Action<T> {
    pub fn status(status: u16) -> Self {
        Self::Respond { status, body: None }
    }
}

/// An upstream, with what a caller must do to use it as its policy asks.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Target {
    pub upstream: UpstreamId,
    #[serde(default, skip_serializing_if = "is_default")]
    pub hash_key: Option<HashKey>,
    /// The port's protocol is not declared, so the mesh handshake has to tell the server that this is HTTP.
    #[serde(default, skip_serializing_if = "is_default")]
    pub announce_http: bool,
}

impl From<UpstreamId> for Target {
    fn from(upstream: UpstreamId) -> Self {
        Self { upstream, hash_key: None, announce_http: false }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Forward<T = Target> {
    /// At least one. With several, no weight is 0.
    pub legs: Vec<Leg<T>>,
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    pub mirrors: Vec<Mirror<T>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: Option<PathRewrite>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub authority: Option<Text>,
    /// When the authority is rewritten, the old one is appended to `x-forwarded-host`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub forwarded_host: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeout: Option<Duration>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry: Option<Retry>,
    /// The answer when a leg's upstream does not exist.
    pub missing_status: u16,
}

impl<T> Forward<T> {
    pub fn new(legs: Vec<Leg<T>>) -> Self {
        Self {
            legs,
            mirrors: Vec::new(),
            path: None,
            authority: None,
            forwarded_host: false,
            timeout: None,
            retry: None,
            missing_status: 503,
        }
    }

    pub fn to(target: impl Into<T>) -> Self {
        Self::new(vec![Leg { target: target.into(), weight: 1, headers: Headers::default(), authority: None }])
    }

    fn map_targets<U>(self, resolve: &mut impl FnMut(T) -> U) -> Forward<U> {
        let Self { legs, mirrors, path, authority, forwarded_host, timeout, retry, missing_status } = self;
        let leg =
            |Leg { target, weight, headers, authority }| Leg { target: resolve(target), weight, headers, authority };
        let legs = legs.into_iter().map(leg).collect();
        let mirrors = mirrors.into_iter().map(|Mirror { target, share }| Mirror { target: resolve(target), share });
        Forward { legs, mirrors: mirrors.collect(), path, authority, forwarded_host, timeout, retry, missing_status }
    }
}

impl<T> From<Forward<T>> for Action<T> {
    fn from(forward: Forward<T>) -> Self {
        Self::Forward(Box::new(forward))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Leg<T = Target> {
    pub target: T,
    pub weight: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: Headers,
    #[serde(default, skip_serializing_if = "is_default")]
    pub authority: Option<Text>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Mirror<T = Target> {
    pub target: T,
    pub share: Fraction,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum PathRewrite {
    /// Replaces what the path match took: a prefix, or all of an exact or regex match.
    Matched(Text),
    /// Replaces the segments that the path match took, leaving neither a doubled nor a missing slash.
    Segments(Text),
    Whole(Text),
    Regex {
        pattern: Text,
        substitution: Text,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Redirect {
    /// 301, 302, 303, 307 or 308.
    pub status: u16,
    pub scheme: Option<Text>,
    pub authority: Option<Text>,
    pub port: RedirectPort,
    pub path: Option<PathRewrite>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum RedirectPort {
    /// Whatever the authority has, or the scheme's own.
    Implied,
    Number(u16),
    /// The port that the request came to. The compiler replaces it once that is known.
    OfRequest,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Headers {
    #[serde(default, skip_serializing_if = "is_default")]
    pub request: HeaderEdits,
    #[serde(default, skip_serializing_if = "is_default")]
    pub response: HeaderEdits,
}

/// Applied in the order remove, set, add. Values may hold `%OPERATOR%` placeholders, with `%%` for a percent sign.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct HeaderEdits {
    pub remove: Vec<Text>,
    pub set: Vec<(Text, Text)>,
    pub add: Vec<(Text, Text)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Retry {
    /// Further tries after the first.
    pub attempts: u32,
    /// Named conditions, such as `connect-failure` or `unavailable`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub conditions: Vec<Text>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub statuses: Vec<u16>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub per_try_timeout: Option<Duration>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub backoff: Option<Duration>,
    /// Avoids the endpoints already tried. Unless set, it does so when no hash picks the endpoint.
    #[serde(default, skip_serializing_if = "is_default")]
    pub other_endpoints: Option<bool>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub other_localities: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum HashKey {
    Header(Text),
    /// With a `ttl`, a missing cookie is made.
    Cookie {
        name: Text,
        path: Text,
        ttl: Option<Duration>,
        attributes: Vec<(Text, Text)>,
    },
    QueryParameter(Text),
    SourceAddress,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fault {
    pub delay: Option<Delay>,
    pub abort: Option<(Abort, Fraction)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Delay {
    pub time: Duration,
    pub share: Fraction,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Abort {
    Http(u16),
    Grpc(u8),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Cors {
    pub origins: Vec<TextMatch>,
    pub methods: Vec<Text>,
    pub headers: Vec<Text>,
    pub exposed: Vec<Text>,
    pub max_age: Option<Duration>,
    pub credentials: bool,
    /// A preflight from another origin goes to the upstream instead of being answered here.
    pub forward_unmatched: bool,
}
