//! What the operator is told.

use std::cell::OnceCell;
use std::path::Path;
use std::{fmt, io};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use lateen_api::{Kind, Note, Problem, ResourceId, Severity, Skipped, Span};

/// A longer line, such as a whole file of JSON, is pointed at but not shown.
const MAX_EXCERPT_BYTES: usize = 1000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Report {
    pub severity: Severity,
    /// Several lines without colour, starting with `error:` or `warning:`, and with no final newline.
    pub text: String,
    /// A whole file is unusable or unwatched, not just one resource.
    pub(crate) is_fatal: bool,
    /// Where in its file it points.
    pub(crate) offset: u32,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

fn title(severity: Severity, text: String) -> Group<'static> {
    let level = match severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
    };
    Group::with_title(level.primary_title(text))
}

impl Report {
    fn render<'a>(severity: Severity, group: Group<'a>, help: Option<&'a str>) -> Self {
        let group = group.elements(help.map(|help| Level::HELP.message(help)));
        Self { severity, text: Renderer::plain().render(&[group]), is_fatal: false, offset: 0 }
    }

    fn plain(severity: Severity, message: String, help: Option<&str>) -> Self {
        Self::render(severity, title(severity, message), help)
    }

    fn fatal(self) -> Self {
        Self { is_fatal: true, ..self }
    }

    pub(crate) fn unreadable(path: &Path, error: &io::Error) -> Self {
        Self::plain(Severity::Error, format!("cannot read `{}`: {error}", path.display()), None).fatal()
    }

    pub(crate) fn cannot_watch(path: Option<&Path>, error: &io::Error) -> Self {
        let subject = path.map_or("files".into(), |path| format!("`{}`", path.display()));
        let help = "check the limits `fs.inotify.max_user_watches` and `fs.inotify.max_user_instances`";
        Self::plain(Severity::Error, format!("cannot watch {subject}: {error}"), Some(help)).fatal()
    }

    pub(crate) fn empty(path: &Path) -> Self {
        Self::plain(Severity::Warning, format!("`{}` is empty", path.display()), None)
    }

    pub(crate) fn emptied(path: &Path) -> Self {
        let message = format!("`{}` is empty, as if half saved; its previous content stays", path.display());
        Self::plain(Severity::Warning, message, Some("to remove its resources, delete the file"))
    }

    pub(crate) fn still_open(path: &Path) -> Self {
        let message = format!("`{}` is still being written; it will be read when it is closed", path.display());
        Self::plain(Severity::Warning, message, None)
    }

    pub(crate) fn no_manifests(path: &Path) -> Self {
        Self::plain(Severity::Warning, format!("`{}` has no .yaml, .yml or .json files", path.display()), None)
    }

    pub(crate) fn with_note(mut self, note: &str) -> Self {
        let gutter = self.text.lines().nth(1).map_or(2, |line| line.len() - line.trim_start().len() + 1);
        self.text.push_str(&format!("\n{:gutter$}= note: {note}", ""));
        self
    }
}

/// A file's bytes, for pointing into.
pub(crate) struct Source<'a> {
    path: &'a Path,
    bytes: &'a [u8],
    line_starts: OnceCell<Vec<usize>>,
}

impl<'a> Source<'a> {
    pub(crate) fn new(path: &'a Path, bytes: &'a [u8]) -> Self {
        Self { path, bytes, line_starts: OnceCell::new() }
    }

    fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| {
            let breaks = self.bytes.iter().enumerate().filter(|(_, byte)| **byte == b'\n');
            let first = if self.bytes.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
            [first].into_iter().chain(breaks.map(|(offset, _)| offset + 1)).collect()
        })
    }

    /// Counted from 1.
    pub(crate) fn line(&self, span: Span) -> usize {
        self.line_starts().partition_point(|start| *start <= span.start as usize).max(1)
    }

    pub(crate) fn problem(&self, id: &ResourceId, problem: &Problem, span: Span) -> Report {
        let message = format!("{}: {}", id.to_string().escape_debug(), problem.message);
        let excerpt = Excerpt { span, label: problem.path.to_string(), is_secret: id.kind == Kind::Secret };
        self.render(problem.severity, message, excerpt, problem.help.as_deref())
    }

    pub(crate) fn unparsable(&self, note: &Note) -> Report {
        // Without a parse there is no telling which lines are a Secret's.
        let mentions = |word: &[u8]| self.bytes.windows(word.len()).any(|window| window == word);
        let is_secret = mentions(b"kind: Secret") || mentions(b"\"Secret\"") || mentions(b"PRIVATE KEY");
        let excerpt = Excerpt { is_secret, ..Excerpt::at(note.span) };
        self.render(Severity::Error, note.message.clone(), excerpt, note.help.as_deref()).fatal()
    }

    pub(crate) fn unidentified(&self, note: &Note) -> Report {
        self.render(Severity::Error, note.message.clone(), Excerpt::at(note.span), note.help.as_deref())
    }

    pub(crate) fn foreign(&self, span: Span) -> Report {
        let message = "this document is ignored: it is not a Kubernetes manifest".into();
        self.render(Severity::Warning, message, Excerpt { is_secret: true, ..Excerpt::at(span) }, None)
    }

    pub(crate) fn unsupported(&self, skipped: &Skipped) -> Report {
        let Skipped { kind, namespace, name, span, .. } = skipped;
        let separator = if namespace.is_empty() { "" } else { "/" };
        let message = format!("{kind} {namespace}{separator}{name} has no effect: lateen does not support this kind");
        self.render(Severity::Warning, message, Excerpt::at(*span), None)
    }

    pub(crate) fn duplicate(&self, id: &ResourceId, span: Span) -> Report {
        let message = format!("{} is defined more than once", id.to_string().escape_debug());
        let excerpt = Excerpt { is_secret: id.kind == Kind::Secret, ..Excerpt::at(span) };
        self.render(Severity::Warning, message, excerpt, None)
    }

    fn render(&self, severity: Severity, message: String, excerpt: Excerpt, help: Option<&str>) -> Report {
        let Excerpt { span, label, is_secret } = excerpt;
        let number = self.line(span);
        let start = self.line_starts()[number - 1];
        let end = self.line_starts().get(number).copied().unwrap_or(self.bytes.len());
        let column = (span.start as usize).saturating_sub(start);
        let line = Some(&self.bytes[start..end]).filter(|line| line.len() <= MAX_EXCERPT_BYTES && !is_secret);
        let line = line.and_then(|line| std::str::from_utf8(line).ok()).map(|line| line.trim_end_matches(['\r', '\n']));
        // In JSON, a Secret may share its line with what is pointed at.
        let line = line.filter(|line| {
            !(line.contains("Secret") && ["\"data\"", "stringData", " data:"].iter().any(|key| line.contains(key)))
        });
        let (group, path) = (title(severity, message), self.path.to_string_lossy());
        let label = Some(label.as_str()).filter(|label| !label.is_empty());
        let group = match line {
            Some(line) => {
                let from = line.floor_char_boundary(column);
                let to = line.floor_char_boundary((span.end as usize).saturating_sub(start)).max(from);
                let annotation = AnnotationKind::Primary.span(from..to).label(label);
                group.element(Snippet::source(line).line_start(number).path(path).annotation(annotation))
            }
            None => group
                .element(Origin::path(path).line(number).char_column(column + 1))
                .elements(label.map(|label| Level::NOTE.message(format!("in `{label}`")))),
        };
        Report { offset: span.start, ..Report::render(severity, group, help) }
    }
}

struct Excerpt {
    span: Span,
    label: String,
    /// The line must not reach a log.
    is_secret: bool,
}

impl Excerpt {
    fn at(span: Span) -> Self {
        Self { span, label: String::new(), is_secret: false }
    }
}
