//! Tables and documents that are safe to show in a terminal.

use anyhow::Result;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[value(alias = "table")]
    Short,
    Json,
    Yaml,
}

impl Format {
    /// YAML if that is asked for, and else JSON.
    pub fn document(self, value: &impl Serialize) -> Result<String> {
        let text = match self {
            Self::Yaml => serde_saphyr::to_string(value)?,
            _ => serde_json::to_string_pretty(value)? + "\n",
        };
        // JSON lets some control characters stand as they are.
        let escaped = |letter: char| match letter {
            _ if letter.is_control() && letter != '\n' => format!("\\u{:04x}", u32::from(letter)),
            _ => letter.into(),
        };
        Ok(text.chars().map(escaped).collect())
    }
}

/// Text from the network must not move the cursor or change colours.
pub fn inert(text: &str) -> String {
    text.chars().map(|letter| if letter.is_control() { char::REPLACEMENT_CHARACTER } else { letter }).collect()
}

/// The same, with its line breaks.
pub fn inert_lines(text: &str) -> String {
    text.lines().map(|line| inert(line) + "\n").collect()
}

pub fn table<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    grid(&headings, rows.map(Vec::from))
}

/// A table whose columns are not known in advance.
pub(crate) fn grid(headings: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let headings = headings.iter().map(ToString::to_string).collect();
    let rows: Vec<Vec<_>> = [headings].into_iter().chain(rows).collect();
    let width = |column| rows.iter().filter_map(|row| row.get(column)).map(|it: &String| it.chars().count()).max();
    let widths: Vec<_> = (0usize..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let padded = |(cell, width): (&String, &usize)| inert(cell) + &" ".repeat(width + 2 - cell.chars().count());
        format!("{}\n", row.iter().zip(&widths).map(padded).collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

/// A line to follow an error's message, or nothing.
pub(crate) fn suggestion<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    let names: Vec<_> = names.into_iter().map(|name| format!("`{}`", name.as_ref())).collect();
    if names.is_empty() { String::new() } else { format!("\n  = help: did you mean {}?", names.join(" or ")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_control_character_gets_through() {
        let hostile = "a\x1b[2J\u{9b}\x7f\r";
        let documents = [Format::Json, Format::Yaml].map(|format| format.document(&[hostile]).unwrap());
        for text in documents.iter().chain([&table(["NAME"], [[hostile.to_owned()]].into_iter())]) {
            assert!(!text.replace('\n', "").contains(char::is_control), "{text:?}");
        }
        assert_eq!(serde_json::from_str::<[String; 1]>(&documents[0]).unwrap(), [hostile]);
    }
}
