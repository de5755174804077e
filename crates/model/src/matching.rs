//! Which requests a route takes.

use serde::{Deserialize, Serialize};

use crate::{Text, native::sparse::is_default};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TextMatch {
    Exact(Text),
    Prefix(Text),
    /// RE2 syntax, against the whole value.
    Regex(Text),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ValueMatch {
    Present,
    Text(TextMatch),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum PathMatch {
    Text(TextMatch),
    /// Whole segments: `/a` takes `/a` and `/a/b`, but not `/ab`. It never ends in a slash.
    Segments(Text),
}

impl Default for PathMatch {
    fn default() -> Self {
        Self::Text(TextMatch::Prefix(Text::new_static("/")))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct HeaderMatch {
    /// Lower case; `:method`, `:authority` and `:scheme` stand for those parts of the request.
    pub name: Text,
    pub value: ValueMatch,
    /// Takes the requests that `value` does not, including those without the header.
    pub negated: bool,
}

/// A condition on a claim of the request's valid token, which may be a text or a list of them.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ClaimMatch {
    pub path: Vec<Text>,
    pub value: ValueMatch,
    pub negated: bool,
}

/// All parts must hold. The default takes every request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RequestMatch {
    pub path: PathMatch,
    #[serde(default, skip_serializing_if = "is_default")]
    pub ignore_path_case: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: Vec<HeaderMatch>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub query: Vec<(Text, ValueMatch)>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub claims: Vec<ClaimMatch>,
}

impl RequestMatch {
    /// Each condition as a match of its own.
    pub fn parts(&self) -> impl Iterator<Item = Self> {
        let path = Self { path: self.path.clone(), ignore_path_case: self.ignore_path_case, ..Self::default() };
        let headers = self.headers.iter().map(|it| Self { headers: vec![it.clone()], ..Self::default() });
        let query = self.query.iter().map(|it| Self { query: vec![it.clone()], ..Self::default() });
        let claims = self.claims.iter().map(|it| Self { claims: vec![it.clone()], ..Self::default() });
        Some(path).filter(|path| !path.takes_everything()).into_iter().chain(headers).chain(query).chain(claims)
    }

    pub fn takes_everything(&self) -> bool {
        let any_path = match &self.path {
            PathMatch::Text(TextMatch::Prefix(prefix)) => matches!(&**prefix, "" | "/"),
            PathMatch::Text(TextMatch::Regex(regex)) => regex == ".*",
            _ => false,
        };
        any_path && self.headers.is_empty() && self.query.is_empty() && self.claims.is_empty()
    }
}
