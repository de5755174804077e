//! A file of manifests as its documents, so that those which are not changed keep their text.

use std::borrow::Cow;

use anyhow::{Result, anyhow};
use serde_json::Value;
use serde_saphyr::DuplicateKeyPolicy;

const SEPARATOR: &str = "---";
/// In one document, which may be a list of all of a cluster's workloads.
const MAX_VALUES: usize = 5_000_000;

pub(super) struct Document<'a> {
    text: Cow<'a, str>,
    /// Null if it has only comments.
    pub(super) value: Value,
}

/// Splits where kubectl does, at each line that starts with `---`.
pub(super) fn read(text: &str) -> Result<Vec<Document<'_>>> {
    let text = text.trim_start_matches('\u{feff}');
    let is_separator = |start: &usize| {
        let starts_line = *start == 0 || text[..*start].ends_with(['\n', '\r']);
        starts_line && text[start + SEPARATOR.len()..].chars().next().is_none_or(char::is_whitespace)
    };
    let separators = text.match_indices(SEPARATOR).map(|(start, _)| start).filter(is_separator);
    let (mut documents, mut start) = (Vec::new(), 0);
    for end in separators.chain([text.len()]) {
        let body = &text[start..end];
        if !body.trim().is_empty() && !body.starts_with("%YAML") {
            let value = parse(body).map_err(|error| {
                // Parsed again at its place in the file, so that the message has the file's line numbers.
                let placed = "\n".repeat(text[..start].matches('\n').count()) + body;
                anyhow!("invalid YAML: {}", parse(&placed).err().unwrap_or(error))
            })?;
            documents.push(Document {
                text: body.trim_start_matches([' ', '\t']).trim_start_matches(['\r', '\n']).into(),
                value,
            });
        }
        start = end + SEPARATOR.len();
    }
    Ok(documents)
}

/// By YAML 1.1, as kubectl reads it: `0644` is octal, `yes` is true, and the last of two equal keys counts.
fn parse(text: &str) -> Result<Value, String> {
    let options = serde_saphyr::options! {
        legacy_octal_numbers: true,
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        budget: serde_saphyr::budget! { max_nodes: MAX_VALUES, max_events: 2 * MAX_VALUES, enforce_alias_anchor_ratio: false },
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options)
        .map_err(|error| error.render_with_formatter(&serde_saphyr::UserMessageFormatter))
}

impl Document<'_> {
    /// Writes the text anew from the value.
    pub(super) fn rewrite(&mut self) -> Result<()> {
        let options = serde_saphyr::ser_options! { compact_list_indent: true, prefer_block_scalars: false };
        self.text = serde_saphyr::to_string_with_options(&self.value, options)?.into();
        Ok(())
    }
}

/// kubectl takes a file that starts with a brace for JSON, which has no separators, so one goes first.
pub(super) fn write(documents: &[Document<'_>]) -> String {
    let parts = documents
        .iter()
        .flat_map(|Document { text, .. }| [SEPARATOR, "\n", text, if text.ends_with('\n') { "" } else { "\n" }]);
    parts.collect::<String>().replace("\r\n", "\n")
}
