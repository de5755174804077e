//! A mesh's resources, read once, with where each was written.
//!
//! A [`Survey`] holds what is written, in files or in a cluster. [`Survey::deployed`] adds what Kubernetes would make
//! of it, so that questions about traffic have answers before anything runs.

mod addresses;
mod deployed;
pub mod gateways;
mod injection;
mod overlay;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

pub use deployed::Deployed;
pub use injection::{is_gateway, wants_sidecar};
pub use lateen_api::closest_matches;
use lateen_api::{Kind, Located, Resource, ResourceId, Text, Written};
use lateen_files::{Check, FileText, Report, Snapshot};

/// What reports call standard input.
pub const STANDARD_INPUT: &str = "<stdin>";

#[derive(Clone, Debug, Default)]
pub struct Survey {
    entries: BTreeMap<ResourceId, Entry>,
    reports: Vec<Report>,
    unknown: BTreeSet<Kind>,
    has_cluster: bool,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub resource: Resource,
    pub written: Written,
    /// Absent for a cluster's.
    pub file: Option<Arc<FileText>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    pub file: Arc<Path>,
    /// From 1.
    pub line: usize,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |letter: char| if letter.is_control() { char::REPLACEMENT_CHARACTER } else { letter };
        write!(f, "{}:{}", self.file.to_string_lossy().chars().map(shown).collect::<String>(), self.line)
    }
}

/// It displays without a leading `error:`.
#[derive(Debug)]
pub enum Error {
    Missing(Arc<Path>),
    Unusable(lateen_files::Error),
    UnknownNamespace { name: String, closest: Option<Text> },
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing(path) => {
                let path = path.to_string_lossy();
                write!(f, "there is no `{}`; give a file or folder of manifests, or `-`", path.escape_debug())
            }
            Self::UnknownNamespace { name, closest } => {
                write!(f, "there is no namespace `{}`", name.escape_debug())?;
                closest.iter().try_for_each(|near| write!(f, "; did you mean `{}`?", near.escape_debug()))
            }
            Self::Unusable(reports) => f.write_str(reports.to_string().trim_start_matches("error: ")),
        }
    }
}

impl std::error::Error for Error {}

fn read(paths: &[impl AsRef<Path>], namespace: &str) -> Result<Snapshot, Error> {
    let mut check = Check::for_survey(namespace);
    for path in paths.iter().map(AsRef::as_ref) {
        match path.try_exists() {
            _ if path.as_os_str() == "-" => check.stream(STANDARD_INPUT, io::stdin().lock()),
            Ok(false) => return Err(Error::Missing(path.into())),
            _ => check.path(path),
        }
    }
    Ok(check.into_snapshot())
}

impl Survey {
    /// Reads files, folders, and standard input for `-`. A resource that names no namespace is in `namespace`.
    ///
    /// It fails if a file cannot be read or parsed, since that file may hold a rule that denies something.
    pub fn of_paths(paths: &[impl AsRef<Path>], namespace: &str) -> Result<Self, Error> {
        Self::of_whole(read(paths, namespace)?)
    }

    /// As [`Self::of_paths`], but whatever is not a manifest is passed over in silence.
    pub fn of_manifests_among(paths: &[impl AsRef<Path>], namespace: &str) -> Result<Self, Error> {
        Ok(Self::of_snapshot(Snapshot { reports: Vec::new(), ..read(paths, namespace)? }))
    }

    /// As if a file called `name` held the text.
    pub fn of_text(name: &str, text: &str) -> Result<Self, Error> {
        let mut check = Check::for_survey("default");
        check.stream(name, text.as_bytes());
        Self::of_whole(check.into_snapshot())
    }

    fn of_whole(snapshot: Snapshot) -> Result<Self, Error> {
        if snapshot.unusable.is_empty() {
            Ok(Self::of_snapshot(snapshot))
        } else {
            Err(Error::Unusable(lateen_files::Error { reports: snapshot.unusable }))
        }
    }

    fn of_snapshot(snapshot: Snapshot) -> Self {
        let entries = snapshot
            .definitions
            .into_iter()
            .map(|it| (it.resource.id(), Entry { resource: it.resource, written: it.written, file: Some(it.file) }));
        Self { entries: entries.collect(), reports: snapshot.reports, ..Self::default() }
    }

    /// What a cluster has listed. `unknown` has the kinds that it would not.
    pub fn of_cluster(resources: Vec<Located>, unknown: impl IntoIterator<Item = Kind>) -> Self {
        let entries = resources.into_iter().map(|Located { resource, written, .. }| {
            (resource.id(), Entry { resource, written: written.map(|it| *it).unwrap_or_default(), file: None })
        });
        Self {
            entries: entries.collect(),
            unknown: unknown.into_iter().collect(),
            has_cluster: true,
            ..Self::default()
        }
    }

    /// In the order of their ids.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values()
    }

    pub fn entry(&self, id: &ResourceId) -> Option<&Entry> {
        self.entries.get(id)
    }

    /// As written, in the order of their ids. Controllers are of [`Kind::Workload`], which a compiler passes over.
    pub fn resources(&self) -> impl Iterator<Item = &Resource> {
        self.entries().map(|entry| &entry.resource)
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Entry> {
        let first = ResourceId { kind, namespace: Text::default(), name: Text::default() };
        self.entries.range(first..).take_while(move |(id, _)| id.kind == kind).map(|(_, entry)| entry)
    }

    pub fn get(&self, id: &ResourceId) -> Option<&Resource> {
        Some(&self.entry(id)?.resource)
    }

    /// Where a field such as `spec.http[0]` is written, or else the nearest field around it. The empty field is the
    /// whole resource. `None` for a cluster's.
    pub fn locate(&self, id: &ResourceId, field: &str) -> Option<Location> {
        let entry = self.entry(id)?;
        let file = entry.file.as_ref()?;
        Some(Location { file: file.path().clone(), line: file.line(&entry.written, field) })
    }

    /// It fails for a namespace that neither a cluster nor the files over it have. Files alone may lack any.
    pub fn check_namespace(&self, name: &str) -> Result<(), Error> {
        let in_use = self.entries.keys().map(|id| if id.kind == Kind::Namespace { &id.name } else { &id.namespace });
        if !self.has_cluster || in_use.clone().any(|known| known == name) {
            return Ok(());
        }
        let closest = closest_matches(name, in_use.collect::<BTreeSet<_>>()).first().copied().cloned();
        Err(Error::UnknownNamespace { name: name.into(), closest })
    }

    /// What the user should hear about the files, such as a document that is no known resource.
    pub fn reports(&self) -> &[Report] {
        &self.reports
    }

    /// Whether a cluster was read, so that what the survey lacks does not exist.
    pub fn has_cluster(&self) -> bool {
        self.has_cluster
    }

    /// False if the cluster would not list the kind, as it may not Secrets.
    pub fn knows(&self, kind: Kind) -> bool {
        !self.unknown.contains(&kind)
    }
}
