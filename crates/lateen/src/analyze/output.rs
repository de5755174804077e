//! Messages, in the forms that `istioctl analyze` prints.

use std::io::{IsTerminal, stdout};

use anyhow::Result;
use lateen_analyze::{Level, Message};
use lateen_survey::Survey;
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Format {
    Log,
    Json,
    Yaml,
}

#[derive(Serialize)]
pub(super) struct Line {
    code: &'static str,
    level: &'static str,
    origin: String,
    /// A cluster's resources have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    reference: Option<String>,
    message: String,
    #[serde(skip)]
    colour: &'static str,
}

impl Line {
    /// A resource that names no namespace is shown with one only if `shows_namespace`.
    pub(super) fn new(survey: &Survey, message: &Message, shows_namespace: bool) -> Self {
        let Message { code, resource, field, text, .. } = message;
        let written = survey.entry(resource).map(|entry| &entry.written);
        let kind = written.map_or(resource.kind.name(), |written| &written.kind);
        let is_qualified =
            !resource.namespace.is_empty() && (shows_namespace || written.is_some_and(|it| it.names_namespace));
        let namespace = if is_qualified { format!("{}/", resource.namespace.escape_debug()) } else { String::new() };
        Self {
            code: code.id(),
            level: code.level().name(),
            origin: format!("{kind} {namespace}{}", resource.name.escape_debug()),
            reference: survey.locate(resource, field).map(|location| location.to_string()),
            message: if field.is_empty() { text.clone() } else { format!("{field}: {text}") },
            colour: match code.level() {
                Level::Info => "",
                Level::Warning => "\x1b[33m",
                Level::Error => "\x1b[1;31m",
            },
        }
    }

    fn log(&self, is_coloured: bool) -> String {
        let Self { code, level, origin, reference, message, colour } = self;
        let (on, off) = if is_coloured { (*colour, "\x1b[0m") } else { ("", "") };
        let reference = reference.as_ref().map(|place| format!(" {place}")).unwrap_or_default();
        format!("{on}{level}{off} [{code}] ({origin}{reference}) {message}\n")
    }
}

pub(super) fn render(lines: &[Line], format: Format, colour: Option<bool>) -> Result<String> {
    let is_plain =
        std::env::var_os("NO_COLOR").is_some() || std::env::var_os("TERM").is_some_and(|name| name == "dumb");
    let is_coloured = colour.unwrap_or(stdout().is_terminal() && !is_plain);
    Ok(match format {
        Format::Log => lines.iter().map(|line| line.log(is_coloured)).collect(),
        Format::Json => serde_json::to_string_pretty(lines)? + "\n",
        Format::Yaml => serde_saphyr::to_string(&lines)?,
    })
}
