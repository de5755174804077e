//! A request, as far as routing looks at it.

use std::{borrow::Cow, collections::BTreeMap};

use http::{HeaderMap, header::COOKIE};

use crate::Text;

/// The texts of each claim of a valid token, by the claim's path.
pub type Claims = BTreeMap<Vec<Text>, Vec<Text>>;

pub trait Request {
    /// The normalised path, with its query.
    fn target(&self) -> &str;
    /// The values of a repeated header are joined by commas. `:method`, `:authority` and `:scheme` count as headers.
    fn header(&self, name: &str) -> Option<Cow<'_, str>>;
    fn claims(&self) -> &Claims;
}

/// The path, and the query with its `?`.
pub(super) fn split(target: &str) -> (&str, &str) {
    target.split_at(target.find('?').unwrap_or(target.len()))
}

/// The first value, still percent-encoded.
pub fn query_parameter<'a>(target: &'a str, name: &str) -> Option<&'a str> {
    let mut pairs = target.split_once('?')?.1.split('&').map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    pairs.find(|(key, _)| *key == name).map(|(_, value)| value)
}

/// The values of a repeated header, with commas between them.
pub fn joined<'a>(headers: &'a HeaderMap, name: &str) -> Option<Cow<'a, str>> {
    let values = headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
    values.reduce(|list, next| format!("{list},{next}").into())
}

pub fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let pairs = headers.get_all(COOKIE).into_iter().flat_map(|it| it.as_bytes().split(|byte| *byte == b';'));
    let mut pairs = pairs.filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='));
    pairs.find(|(key, _)| *key == name).map(|(_, value)| value.trim_matches('"'))
}

pub fn without_port(authority: &str) -> &str {
    authority.rsplit_once(':').filter(|(_, port)| !port.contains(']')).map_or(authority, |(host, _)| host)
}
