//! A route's changes to headers.

use ::http::{HeaderMap, HeaderName, HeaderValue};
use lateen_model::HeaderEdits;

use crate::record::{Format, Record};

/// Worked out before any is made, so that every placeholder sees the message as it came.
#[derive(Default)]
pub(super) struct Edits(Vec<(HeaderName, Edit)>);

enum Edit {
    Remove,
    Set(HeaderValue),
    Add(HeaderValue),
}

/// Placeholders that come to nothing, or to what cannot be in a header, give no header.
pub(crate) fn value_of(format: &str, record: &Record) -> Option<HeaderValue> {
    match format.contains('%') {
        true => Some(Format::parse(format).render(record, "")).filter(|it| !it.is_empty())?.try_into().ok(),
        false => format.try_into().ok(),
    }
}

impl Edits {
    pub(super) fn new<'a>(sources: impl Iterator<Item = &'a HeaderEdits>, record: &Record) -> Self {
        let mut edits = Vec::new();
        for HeaderEdits { remove, set, add } in sources {
            let removals = remove.iter().map(|name| (name, Some(Edit::Remove)));
            let set = set.iter().map(|(name, value)| (name, value_of(value, record).map(Edit::Set)));
            let add = add.iter().map(|(name, value)| (name, value_of(value, record).map(Edit::Add)));
            let all = removals.chain(set).chain(add);
            edits.extend(all.filter_map(|(name, edit)| Some((name.as_str().try_into().ok()?, edit?))));
        }
        Self(edits)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A message's framing is not a rule's to change.
    pub(super) fn apply(self, headers: &mut HeaderMap) {
        for (name, edit) in self.0 {
            match edit {
                Edit::Remove => drop(headers.remove(name)),
                _ if super::headers::is_framing(&name) => {}
                Edit::Set(value) => drop(headers.insert(name, value)),
                Edit::Add(value) => drop(headers.append(name, value)),
            }
        }
    }
}
