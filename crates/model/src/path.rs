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
        for piece in pieces {
            let digits =
                piece.split_at_checked(2).filter(|(digits, _)| digits.bytes().all(|byte| byte.is_ascii_hexdigit()));
            match digits.and_then(|(digits, rest)| Some((u8::from_str_radix(digits, 16).ok().filter(is_plain)?, rest)))
            {
                Some((byte, rest)) => plain.extend([char::from(byte)].into_iter().chain(rest.chars())),
                None => plain.extend(['%'].into_iter().chain(piece.chars())),
            }
        }
        plain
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
        assert_eq!(all("/../..//"), ["/../..//", "//", "/", "/"]);
    }
}
