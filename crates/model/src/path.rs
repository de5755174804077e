//! The one spelling of a path that policy, routing and the application all see.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum PathNormalization {
    None,
    /// Needless escapes are undone, backslashes become slashes, and dot segments are resolved.
    #[default]
    Base,
    MergeSlashes,
    /// Escaped slashes and backslashes count as slashes too.
    DecodeAndMergeSlashes,
}

impl PathNormalization {
    /// A quick test that holds for most targets, and only for those that [`apply`](Self::apply) would not change.
    pub fn leaves(self, target: &str) -> bool {
        let path = target.split_once('?').map_or(target, |(path, _)| path).as_bytes();
        let is_odd = |pair: &[u8]| matches!(pair, [b'/', b'/' | b'.'] | [_, b'%' | b'\\']);
        self == Self::None || path.starts_with(b"/") && !path.windows(2).any(is_odd)
    }

    /// The query is left as it is.
    pub fn apply(self, target: &str) -> String {
        if self == Self::None {
            return target.into();
        }
        let (path, query) = target.split_at(target.find('?').unwrap_or(target.len()));
        let path = self.unescape(path).replace('\\', "/");
        let mut segments = Vec::new();
        let mut parts = path.split('/').skip(1).peekable();
        while let Some(part) = parts.next() {
            match part {
                "." => {}
                ".." => drop(segments.pop()),
                _ => segments.push(part),
            }
            if matches!(part, "." | "..") && parts.peek().is_none() {
                segments.push("");
            }
        }
        if self != Self::Base {
            let last = segments.pop();
            segments.retain(|segment| !segment.is_empty());
            segments.extend(last);
        }
        format!("/{}{query}", segments.join("/"))
    }

    fn unescape(self, path: &str) -> String {
        let is_plain = |byte: &u8| {
            byte.is_ascii_alphanumeric()
                || b"-._~".contains(byte)
                || self == Self::DecodeAndMergeSlashes && b"/\\".contains(byte)
        };
        let mut pieces = path.split('%');
        let mut plain = String::from(pieces.next().unwrap_or_default());
        let mut strays = Vec::new();
        for piece in pieces {
            let digits =
                piece.split_at_checked(2).filter(|(digits, _)| digits.bytes().all(|byte| byte.is_ascii_hexdigit()));
            strays.extend(digits.is_none().then_some(plain.len()));
            match digits.and_then(|(digits, rest)| Some((u8::from_str_radix(digits, 16).ok().filter(is_plain)?, rest)))
            {
                Some((byte, rest)) => plain.extend([char::from(byte)].into_iter().chain(rest.chars())),
                None => plain.extend(['%'].into_iter().chain(piece.chars())),
            }
        }
        // Undoing an escape must not complete another, as in `%2%65`, which the application would then undo.
        let is_escape =
            |at: &usize| plain.as_bytes().get(at + 1..at + 3).is_some_and(|it| it.iter().all(u8::is_ascii_hexdigit));
        strays.retain(is_escape);
        let ends = strays.iter().map(|at| at + 1).chain([plain.len()]);
        let parts = ends.scan(0, |start, end| Some(&plain[std::mem::replace(start, end)..end]));
        parts.collect::<Vec<_>>().join("25")
    }
}

#[cfg(test)]
mod tests {
    use super::PathNormalization::*;

    #[test]
    fn each_mode_does_what_the_one_before_does_and_more() {
        let all = |path| [None, Base, MergeSlashes, DecodeAndMergeSlashes].map(|mode| mode.apply(path));
        assert_eq!(all("/x/../%61//b?c=/../"), ["/x/../%61//b?c=/../", "/a//b?c=/../", "/a/b?c=/../", "/a/b?c=/../"]);
        assert_eq!(all("/a\\b/%2e%2E"), ["/a\\b/%2e%2E", "/a/", "/a/", "/a/"]);
        assert_eq!(all("/a%2f..%5Cb%20"), ["/a%2f..%5Cb%20", "/a%2f..%5Cb%20", "/a%2f..%5Cb%20", "/b%20"]);
        assert_eq!(Base.apply("/%2%65%%32%65/%zz%"), "/%252e%252e/%zz%");
        assert_eq!(all("/../..//"), ["/../..//", "//", "/", "/"]);
    }
}
