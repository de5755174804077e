//! Matching texts. A regex is compiled when it is first needed, since most of a large table's never are.

use std::{
    collections::BTreeMap,
    sync::{Arc, PoisonError, RwLock},
};

use regex::Regex;

use crate::{Text, TextMatch, ValueMatch};

#[derive(Debug, Default)]
pub(super) struct Regexes {
    whole: Compiled,
    anywhere: Compiled,
}

/// Validation has let through only what compiles. Anything else matches nothing.
type Compiled = RwLock<BTreeMap<Text, Option<Arc<Regex>>>>;

fn compiled(cache: &Compiled, pattern: &Text, frame: fn(&str) -> String) -> Option<Arc<Regex>> {
    if let Some(known) = cache.read().unwrap_or_else(PoisonError::into_inner).get(pattern) {
        return known.clone();
    }
    let regex = lateen_re2::translate(pattern).ok().and_then(|it| Regex::new(&frame(&it)).ok()).map(Arc::new);
    cache.write().unwrap_or_else(PoisonError::into_inner).insert(pattern.clone(), regex.clone());
    regex
}

impl Regexes {
    pub(super) fn takes(&self, wanted: &TextMatch, text: &str) -> bool {
        match wanted {
            TextMatch::Exact(whole) => text == whole,
            TextMatch::Prefix(prefix) => text.starts_with(prefix.as_str()),
            TextMatch::Regex(pattern) => {
                compiled(&self.whole, pattern, |it| format!("^(?:{it})$")).is_some_and(|regex| regex.is_match(text))
            }
        }
    }

    pub(super) fn takes_value(&self, wanted: &ValueMatch, value: Option<&str>) -> bool {
        value.is_some_and(|value| match wanted {
            ValueMatch::Present => true,
            ValueMatch::Text(wanted) => self.takes(wanted, value),
        })
    }

    /// Replaces every match. In the substitution, `\1` stands for a group and `\\` for a backslash.
    pub(super) fn replace(&self, pattern: &Text, substitution: &str, text: &str) -> String {
        let Some(regex) = compiled(&self.anywhere, pattern, str::to_owned) else { return text.into() };
        let expand = |groups: &regex::Captures| {
            let (mut out, mut letters) = (String::new(), substitution.chars());
            while let Some(letter) = letters.next() {
                let escaped = if letter == '\\' { letters.next() } else { None };
                match escaped.and_then(|escaped| escaped.to_digit(10)) {
                    Some(group) => out += groups.get(group as usize).map_or("", |found| found.as_str()),
                    None => out.push(escaped.unwrap_or(letter)),
                }
            }
            out
        };
        regex.replace_all(text, expand).into_owned()
    }
}
