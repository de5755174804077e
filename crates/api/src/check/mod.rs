//! The vocabulary of validation: a collector of problems, and rules for single values.

pub(crate) mod cel;
pub(crate) mod header_format;
pub(crate) mod http;
pub(crate) mod names;
pub(crate) mod numbers;
pub(crate) mod regex;
pub(crate) mod tls;

use std::collections::BTreeSet;

use crate::{FieldPath, Labels, Problem, Segment, Severity, Text};

/// Why a value is refused.
#[derive(Debug)]
pub(crate) struct Flaw {
    message: String,
    help: Option<String>,
}

pub(crate) type Verdict = Result<(), Flaw>;

impl Flaw {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), help: None }
    }

    /// "`value` is not `what`".
    pub(crate) fn not(value: &str, what: &str) -> Self {
        let shown = &value[..value.floor_char_boundary(80)];
        let ellipsis = if shown.len() < value.len() { "..." } else { "" };
        match value {
            "" => Self::new(format!("expected {what}, found nothing")),
            _ => Self::new(format!("`{}{ellipsis}` is not {what}", shown.escape_debug())),
        }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub(crate) fn suggest(self, written: &str, known: &[&str]) -> Self {
        Self { help: crate::decode::suggest(written, known), ..self }
    }
}

pub(crate) fn ensure(holds: bool, flaw: impl FnOnce() -> Flaw) -> Verdict {
    if holds { Ok(()) } else { Err(flaw()) }
}

/// Applies a rule to a string that is empty when absent.
pub(crate) fn if_set(text: &str, rule: impl FnOnce(&str) -> Verdict) -> Verdict {
    if text.is_empty() { Ok(()) } else { rule(text) }
}

pub(crate) fn if_some<T>(value: Option<T>, rule: impl FnOnce(T) -> Verdict) -> Verdict {
    value.map_or(Ok(()), rule)
}

/// The items of the list in the field `name`, with their paths.
pub(crate) fn items<'a, T>(
    at: &'a FieldPath,
    name: &'static str,
    list: &'a [T],
) -> impl Iterator<Item = (FieldPath, &'a T)> {
    list.iter().enumerate().map(move |(index, item)| (at.field(name).index(index), item))
}

/// Collects a resource's problems. Most methods take the path of a struct and the name of one of its fields.
pub(crate) struct Checker {
    pub(crate) namespace: Text,
    problems: Vec<Problem>,
    /// Where decoding failed. The defaults that stand in there are not the author's, and draw no further problems.
    undecoded: BTreeSet<Vec<Segment>>,
}

impl Checker {
    pub(crate) fn new(namespace: Text, problems: Vec<Problem>) -> Self {
        let undecoded = problems.iter().filter(|p| p.is_error()).map(|error| error.path.segments().to_vec()).collect();
        Self { namespace, problems, undecoded }
    }

    pub(crate) fn into_problems(self) -> Vec<Problem> {
        self.problems
    }

    fn report(&mut self, severity: Severity, path: FieldPath, Flaw { message, help }: Flaw) {
        let segments = path.segments();
        if !(1..=segments.len()).any(|length| self.undecoded.contains(&segments[..length])) {
            self.problems.push(Problem { severity, path, message, help });
        }
    }

    /// Whether one of the struct's own fields was misspelt or could not be decoded.
    pub(crate) fn has_undecoded_field(&self, at: &FieldPath) -> bool {
        let within = self.undecoded.range(at.segments().to_vec()..).take_while(|path| path.starts_with(at.segments()));
        within.into_iter().any(|path| path.len() == at.segments().len() + 1)
    }

    pub(crate) fn here(&mut self, at: &FieldPath, verdict: Verdict) {
        if let Err(flaw) = verdict {
            self.report(Severity::Error, at.clone(), flaw);
        }
    }

    pub(crate) fn field(&mut self, at: &FieldPath, name: &'static str, verdict: Verdict) {
        if let Err(flaw) = verdict {
            self.report(Severity::Error, at.field(name), flaw);
        }
    }

    pub(crate) fn require(&mut self, holds: bool, at: &FieldPath, name: &'static str, message: &str) {
        self.field(at, name, ensure(holds, || Flaw::new(message)));
    }

    /// Requires that a struct say something, unless a field that could not be read may have said it.
    pub(crate) fn require_content(&mut self, holds: bool, at: &FieldPath, message: &str) {
        if !holds && !self.has_undecoded_field(at) {
            self.here(at, Err(Flaw::new(message)));
        }
    }

    pub(crate) fn warn_if(&mut self, applies: bool, at: &FieldPath, name: &'static str, message: &str) {
        if applies {
            self.warn(at.field(name), message);
        }
    }

    pub(crate) fn warn(&mut self, path: FieldPath, message: &str) {
        self.report(Severity::Warning, path, Flaw::new(message));
    }

    /// Whether all is well. If not, the flaw is a warning that says what happens `instead`.
    pub(crate) fn tolerate(&mut self, path: FieldPath, verdict: Verdict, instead: &str) -> bool {
        let Err(flaw) = verdict else { return true };
        self.report(Severity::Warning, path, Flaw { message: format!("{}, so {instead}", flaw.message), ..flaw });
        false
    }

    pub(crate) fn optional<T>(
        &mut self,
        at: &FieldPath,
        name: &'static str,
        value: &Option<T>,
        check: impl FnOnce(&mut Self, &FieldPath, &T),
    ) {
        if let Some(value) = value {
            check(self, &at.field(name), value);
        }
    }

    pub(crate) fn each<T>(
        &mut self,
        at: &FieldPath,
        name: &'static str,
        list: &[T],
        mut check: impl FnMut(&mut Self, &FieldPath, &T),
    ) {
        items(at, name, list).for_each(|(at, item)| check(self, &at, item));
    }

    pub(crate) fn strings(
        &mut self,
        at: &FieldPath,
        name: &'static str,
        list: &[Text],
        rule: impl Fn(&str) -> Verdict,
    ) {
        self.each(at, name, list, |checker, at, text| checker.here(at, rule(text)));
    }

    pub(crate) fn entries(
        &mut self,
        at: &FieldPath,
        name: &'static str,
        map: &Labels,
        rule: impl Fn(&str, &str) -> Verdict,
    ) {
        for (key, value) in map {
            if let Err(flaw) = rule(key, value) {
                self.report(Severity::Error, at.field(name).key(key), flaw);
            }
        }
    }

    /// Refuses each item whose key an earlier item has. Items without a key are exempt.
    pub(crate) fn unique<'a, T, K: Ord>(
        &mut self,
        at: &FieldPath,
        name: &'static str,
        list: &'a [T],
        what: &str,
        key: impl Fn(&'a T) -> Option<K>,
    ) {
        let mut first = std::collections::BTreeMap::new();
        for (index, key) in list.iter().enumerate().filter_map(|(index, item)| Some((index, key(item)?))) {
            let earlier = *first.entry(key).or_insert(index);
            if earlier != index {
                let flaw = Flaw::new(format!("this has the same {what} as `{name}[{earlier}]`"));
                self.report(Severity::Error, at.field(name).index(index), flaw);
            }
        }
    }

    /// Refuses the items past the first `max`, so that those before still count.
    pub(crate) fn at_most<T>(&mut self, at: &FieldPath, name: &'static str, list: &[T], max: usize) {
        for index in max..list.len() {
            let flaw = Flaw::new(format!("`{name}` can have at most {max} items"));
            self.report(Severity::Error, at.field(name).index(index), flaw);
        }
    }

    /// Refuses each field that is set after the first one.
    pub(crate) fn exclusive(&mut self, at: &FieldPath, fields: &[(&'static str, bool)]) {
        let mut set = fields.iter().filter(|(_, is_set)| *is_set).map(|(name, _)| *name);
        let Some(first) = set.next() else { return };
        for name in set {
            let flaw = Flaw::new(format!("`{name}` cannot be used together with `{first}`")).help("remove one of them");
            self.field(at, name, Err(flaw));
        }
    }

    /// Requires exactly one of the fields. `what` begins the sentence "... needs one".
    pub(crate) fn one_of(&mut self, at: &FieldPath, what: &str, fields: &[(&'static str, bool)]) {
        self.exclusive(at, fields);
        let names: Vec<_> = fields.iter().map(|(name, _)| *name).collect();
        let message = format!("{what} needs {}", crate::decode::one_of(&names));
        self.require_content(fields.iter().any(|(_, is_set)| *is_set), at, &message);
    }

    /// Refuses each field that is set. `when` ends the sentence "it cannot be set ...".
    pub(crate) fn forbid(&mut self, at: &FieldPath, when: &str, fields: &[(&'static str, bool)]) {
        for (name, is_set) in fields {
            self.field(at, name, ensure(!is_set, || Flaw::new(format!("`{name}` cannot be set {when}"))));
        }
    }
}
