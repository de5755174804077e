//! Host names and wildcard patterns.

use std::{borrow::Borrow, fmt};

use serde::{Deserialize, Serialize};
use smol_str::StrExt;

use crate::Text;

/// A lower-case host name, or a pattern that starts with `*` and stands for every name with that ending.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Host(Text);

impl Host {
    pub fn new(name: &str) -> Self {
        Self(name.strip_suffix('.').unwrap_or(name).to_ascii_lowercase_smolstr())
    }

    pub fn any() -> Self {
        Self(Text::new_static("*"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn text(&self) -> Text {
        self.0.clone()
    }

    pub fn is_any(&self) -> bool {
        self.0 == "*"
    }

    pub fn is_wildcard(&self) -> bool {
        self.0.starts_with('*')
    }

    /// Whether every name that `other` stands for is one of these.
    pub fn covers(&self, other: &Self) -> bool {
        match self.0.strip_prefix('*') {
            Some(ending) => other.0.trim_start_matches('*').ends_with(ending),
            None => self == other,
        }
    }

    /// The names that both stand for.
    pub fn intersection<'a>(&'a self, other: &'a Self) -> Option<&'a Self> {
        if self.covers(other) { Some(other) } else { other.covers(self).then_some(self) }
    }

    /// Orders patterns that cover the same name: the greater one is the closer match.
    pub fn specificity(&self) -> (bool, usize) {
        (!self.is_wildcard(), self.0.len())
    }

    /// Where to file this pattern so that [`shelves`](Self::shelves) of any name that it covers includes the place.
    pub fn shelf(&self) -> Self {
        match (self.is_wildcard(), self.0.find('.')) {
            (false, _) | (true, Some(1)) => self.clone(),
            (true, Some(dot)) => Self(smol_str::format_smolstr!("*{}", &self.0[dot..])),
            (true, None) => Self::any(),
        }
    }

    /// Every place where a pattern that covers this one may be filed, closest first.
    pub fn shelves(&self) -> impl Iterator<Item = Self> {
        let endings = self.0.match_indices('.').map(|(dot, _)| Self(smol_str::format_smolstr!("*{}", &self.0[dot..])));
        (!self.is_wildcard()).then(|| self.clone()).into_iter().chain(endings).chain([Self::any()])
    }
}

impl Borrow<str> for Host {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATTERNS: [&str; 8] = ["*", "*com", "*.com", "*-a.b.com", "*.b.com", "b.com", "x-a.b.com", "*.x-a.b.com"];

    #[test]
    fn a_wildcard_covers_longer_names_only() {
        let covers = |pattern, name| Host::new(pattern).covers(&Host::new(name));
        assert!(covers("*.B.com", "x.y.b.com."));
        assert!(covers("*.com", "*.b.com"));
        assert!(!covers("*.b.com", "b.com"));
        assert!(!covers("*.b.com", "*.com"));
        assert!(!covers("b.com", "*.b.com"));
    }

    #[test]
    fn every_covering_pattern_is_on_one_of_a_names_shelves() {
        for pattern in PATTERNS.map(Host::new) {
            for name in PATTERNS.map(Host::new).iter().filter(|name| pattern.covers(name)) {
                assert!(name.shelves().any(|shelf| shelf == pattern.shelf()), "{pattern} covers {name}");
            }
        }
    }
}
