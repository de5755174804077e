//! Regular expressions, which are RE2's.

use super::{Flaw, Verdict, ensure, http, numbers};
use crate::limits::{MAX_REGEX_BYTES, MAX_REGEX_PROGRAM_SIZE};

pub(crate) fn pattern(text: &str) -> Verdict {
    groups(text).map(drop)
}

/// Checks a rewrite's replacement, in which `\1` stands for a group of `pattern`.
pub(crate) fn substitution(text: &str, pattern: &str) -> Verdict {
    numbers::length(text, 1..=usize::MAX)?;
    http::line(text)?;
    // A bad pattern is reported at its own field.
    let groups = groups(pattern).unwrap_or(usize::MAX);
    let mut chars = text.chars();
    while chars.any(|c| c == '\\') {
        match chars.next() {
            Some('\\') => {}
            Some(digit @ '0'..='9') => ensure(digit as usize - '0' as usize <= groups, || {
                Flaw::new(format!("`\\{digit}` names a group that the regex does not have"))
            })?,
            _ => return Err(Flaw::new("a `\\` must be followed by a digit or another `\\`")),
        }
    }
    Ok(())
}

/// Checks a pattern, and counts its capturing groups.
fn groups(text: &str) -> Result<usize, Flaw> {
    numbers::length(text, 1..=MAX_REGEX_BYTES)?;
    let invalid = |reason: String| {
        let help = if text.starts_with('*') { "write `.*` to match anything" } else { "regexes use RE2's syntax" };
        Flaw::new(format!("invalid regex: {reason}")).help(help)
    };
    let translated = lateen_re2::translate(text).map_err(invalid)?;
    let hir = regex_syntax::parse(&translated).map_err(|error| match error {
        regex_syntax::Error::Parse(error) => invalid(error.kind().to_string()),
        regex_syntax::Error::Translate(error) => invalid(error.kind().to_string()),
        error => invalid(error.to_string()),
    })?;
    ensure(lateen_re2::program_size(&hir) <= MAX_REGEX_PROGRAM_SIZE, || {
        Flaw::new(format!("the regex may compile to more than {MAX_REGEX_PROGRAM_SIZE} instructions"))
            .help("use smaller counts in `{n,m}`, or narrower classes")
    })?;
    Ok(hir.properties().explicit_captures_len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accepts_what_re2_accepts() {
        #[rustfmt::skip]
        let patterns = [
            r"^/a/(\d+)/\w*?$", r"/{id}", r"a{,3}", r"\Q(a\E+", r"[]a]", r"[a&&b]", r"[+--]", r"[[a]", r"[\d-x]",
            r"[[:alpha:]\pL\p{^Greek}]", r"(?i)a(?-i:b)", r"(?P<1>a)", r"\012\x41\x{263a}", r"\<\/\_", r".{1000}", "a|",
        ];
        for text in patterns {
            assert!(pattern(text).is_ok(), "{text}: {:?}", pattern(text));
        }
    }

    #[test]
    fn refuses_what_re2_refuses() {
        #[rustfmt::skip]
        let patterns = [
            "", "*", "(", ")", "[a", "(?=a)", "(?<!a)", r"(a)\1", "a**", "a++", "a{2}{3}", "a{1001}", "(a{50}){50}",
            "(?x)a", r"\u0041", r"\Z", r"[\b]", r"[a-\d]", "[z-a]", "[[:nope:]]", r"\p{greek}", "(?P<a>x)(?P<a>y)",
            r"\pL{1000}", "a\\", "a{3,2}",
        ];
        for text in patterns {
            assert!(pattern(text).is_err(), "{text}");
        }
    }

    #[test]
    fn substitutions_name_existing_groups() {
        assert!(substitution(r"/\1\\\0", "(a)").is_ok());
        for text in [r"\2", r"\d", "a\\", "a\n"] {
            assert!(substitution(text, "(a)").is_err(), "{text}");
        }
    }
}
