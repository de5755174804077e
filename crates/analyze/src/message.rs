//! What an analysis says.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Display;

use lateen_api::{Kind, ResourceId, closest_matches};

use crate::Code;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub code: Code,
    pub resource: ResourceId,
    /// A path such as `spec.http[0]`, or empty for the whole resource.
    pub field: String,
    /// One line, without control characters.
    pub text: String,
    pub analyzer: &'static str,
}

impl Message {
    /// Its resource's, or the resource itself. Empty for the other kinds that belong to the whole cluster.
    pub fn namespace(&self) -> &str {
        if self.resource.kind == Kind::Namespace { &self.resource.name } else { &self.resource.namespace }
    }
}

#[derive(Default)]
pub(crate) struct Messages {
    /// The one that is running.
    pub(crate) analyzer: &'static str,
    by_resource: BTreeMap<ResourceId, Vec<Message>>,
}

impl Messages {
    pub(crate) fn add(&mut self, code: Code, id: &ResourceId, field: impl Display, text: impl Display) {
        let (field, text) = (printable(field), printable(text));
        let message = Message { code, resource: id.clone(), field, text, analyzer: self.analyzer };
        self.by_resource.entry(id.clone()).or_default().push(message);
    }

    pub(crate) fn about(&mut self, id: &ResourceId) -> &mut [Message] {
        self.by_resource.get_mut(id).map_or(&mut [], Vec::as_mut_slice)
    }

    pub(crate) fn into_sorted(self) -> Vec<Message> {
        let mut all: Vec<_> = self.by_resource.into_values().flatten().collect();
        // Stable, so that those of one resource stay in the order of its text.
        all.sort_by_key(|message| (Reverse(message.code.level()), message.code));
        all.dedup();
        all
    }
}

fn printable(text: impl Display) -> String {
    let text = text.to_string();
    if !text.contains(char::is_control) {
        return text;
    }
    text.chars().map(|it| if it.is_control() { it.escape_debug().to_string() } else { it.into() }).collect()
}

/// The first few, in backticks.
pub(crate) fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    const MAX_LISTED: usize = 5;
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(MAX_LISTED).map(|item| format!("`{item}`")).collect();
    format!("{}{}", shown.join(", "), if items.next().is_some() { " and more" } else { "" })
}

/// "; did you mean `x`?", or nothing.
pub(crate) fn suggestion<T: AsRef<str>>(written: &str, known: impl IntoIterator<Item = T>) -> String {
    let near = closest_matches(written, known);
    near.first().map(|name| format!("; did you mean `{}`?", name.as_ref())).unwrap_or_default()
}
