//! Text with wildcards. Nothing else in it is special.

use serde::{Deserialize, Serialize};

use crate::Text;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Pattern {
    Exact(Text),
    /// These three are never empty.
    Prefix(Text),
    Suffix(Text),
    Contains(Text),
    /// Anything but the empty text.
    Any,
}

impl Pattern {
    /// A `*` is a wildcard at the start or else at the end, and a plain character anywhere else.
    pub fn parse(text: &str) -> Self {
        match (text.strip_prefix('*'), text.strip_suffix('*')) {
            (Some(""), _) => Self::Any,
            (Some(suffix), _) => Self::Suffix(suffix.into()),
            (_, Some(prefix)) => Self::Prefix(prefix.into()),
            _ => Self::Exact(text.into()),
        }
    }

    pub fn matches(&self, text: &str) -> bool {
        self.compare(text, |a, b| a == b)
    }

    pub fn matches_ignoring_case(&self, text: &str) -> bool {
        self.compare(text, <[u8]>::eq_ignore_ascii_case)
    }

    fn compare(&self, text: &str, same: fn(&[u8], &[u8]) -> bool) -> bool {
        let text = text.as_bytes();
        let at =
            |start: usize, part: &Text| text.get(start..start + part.len()).is_some_and(|it| same(it, part.as_bytes()));
        match self {
            Self::Exact(whole) => same(text, whole.as_bytes()),
            Self::Prefix(prefix) => at(0, prefix),
            Self::Suffix(suffix) => text.len().checked_sub(suffix.len()).is_some_and(|start| at(start, suffix)),
            Self::Contains(part) => (0..text.len()).any(|start| at(start, part)),
            Self::Any => !text.is_empty(),
        }
    }
}
