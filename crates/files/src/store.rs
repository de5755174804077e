//! What each file defines, and what of that is in force.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hasher};
use std::io;
use std::ops::Bound;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use lateen_api::{Located, Manifests, Resource, ResourceId, Scope, Text, Written};

use crate::report::Source;
use crate::{Batch, Change, REMOVAL_DELAY, Report};

struct Definition {
    path: Arc<Path>,
    line: usize,
    resource: Resource,
    written: Option<Box<Written>>,
}

#[derive(Default)]
struct File {
    ids: Vec<ResourceId>,
    /// Of the bytes last seen, so that a rescan repeats neither work nor reports.
    hash: Option<u64>,
}

/// Which parser reads a file. A namespace is that of the resources that name none.
pub(crate) enum Reading {
    Scope(Scope),
    InNamespace(Text),
    Survey(Text),
}

impl Default for Reading {
    fn default() -> Self {
        Self::Scope(Scope::Mesh)
    }
}

#[derive(Default)]
pub(crate) struct Store {
    reading: Reading,
    files: BTreeMap<Arc<Path>, File>,
    broken: BTreeSet<Arc<Path>>,
    /// In the order of their paths. The last is in force, as after `kubectl apply`.
    definitions: BTreeMap<ResourceId, Vec<Definition>>,
    /// Definitions whose text has gone, and when they follow it.
    leaving: BTreeMap<(ResourceId, Arc<Path>), Instant>,

    /// What was in force at the last batch, for each resource touched since.
    delivered: BTreeMap<ResourceId, Option<Resource>>,
    delivered_broken: usize,
    /// Held back until the batch ends, when the other definition may have gone.
    duplicates: BTreeMap<ResourceId, Report>,
    reports: Vec<Report>,
    pub(crate) documents: usize,
    pub(crate) skipped: usize,
}

impl Store {
    pub(crate) fn new(scope: Scope) -> Self {
        Self::reading(Reading::Scope(scope))
    }

    pub(crate) fn reading(reading: Reading) -> Self {
        Self { reading, ..Self::default() }
    }

    /// The definitions in force that were read for a survey.
    pub(crate) fn into_written(self) -> impl Iterator<Item = (Arc<Path>, Resource, Written)> {
        let in_force = self.definitions.into_values().filter_map(|mut all| all.pop());
        in_force.filter_map(|it| Some((it.path, it.resource, *it.written?)))
    }

    pub(crate) fn report(&mut self, report: Report) {
        self.reports.push(report);
    }

    pub(crate) fn is_broken(&self, path: &Path) -> bool {
        self.broken.contains(path)
    }

    pub(crate) fn has_content(&self, path: &Path) -> bool {
        self.files.get(path).is_some_and(|file| !file.ids.is_empty())
    }

    pub(crate) fn files_under(&self, path: &Path) -> Vec<Arc<Path>> {
        let from_here = self.files.range::<Path, _>((Bound::Included(path), Bound::Unbounded));
        from_here.map(|(file, _)| file).take_while(|file| file.starts_with(path)).cloned().collect()
    }

    pub(crate) fn load(&mut self, path: &Arc<Path>, bytes: &[u8]) {
        let mut hasher = DefaultHasher::new();
        hasher.write(bytes);
        let hash = Some(hasher.finish());
        if std::mem::replace(&mut self.files.entry(path.clone()).or_default().hash, hash) == hash {
            return;
        }
        let source = Source::new(path, bytes);
        let earlier = self.reports.len();
        let parsed = match &self.reading {
            Reading::Scope(scope) => lateen_api::parse_in(*scope, bytes),
            Reading::InNamespace(namespace) => lateen_api::parse_in_namespace(bytes, namespace),
            Reading::Survey(namespace) => lateen_api::parse_for_survey(bytes, namespace),
        };
        match parsed {
            Ok(manifests) => self.accept(path, &source, manifests),
            Err(notes) => self.keep(path, notes.iter().map(|note| source.unparsable(note)).collect()),
        }
        self.reports[earlier..].sort_by_key(|report| report.offset);
    }

    pub(crate) fn unreadable(&mut self, path: &Arc<Path>, error: &io::Error) {
        self.files.entry(path.clone()).or_default().hash = None;
        self.keep(path, vec![Report::unreadable(path, error)]);
    }

    pub(crate) fn emptied(&mut self, path: &Arc<Path>) {
        self.files.entry(path.clone()).or_default().hash = None;
        self.broken.insert(path.clone());
        self.report(Report::emptied(path));
    }

    pub(crate) fn remove(&mut self, path: &Arc<Path>) {
        self.broken.remove(path);
        let ids = self.files.remove(path).map(|file| file.ids).unwrap_or_default();
        self.let_go(path, ids);
    }

    /// Leaves a broken file's previous content in force, even if the file was moved away a moment ago.
    fn keep(&mut self, path: &Arc<Path>, reports: Vec<Report>) {
        let returning = self.leaving.extract_if(.., |(_, from), _| from == path).map(|((id, _), _)| id);
        let ids = &mut self.files.entry(path.clone()).or_default().ids;
        ids.extend(returning);
        let note = |report: Report| match ids.len() {
            0 => report,
            _ => report.with_note("the file's previous content stays in force"),
        };
        self.reports.extend(reports.into_iter().map(note));
        self.broken.insert(path.clone());
    }

    fn accept(&mut self, path: &Arc<Path>, source: &Source<'_>, manifests: Manifests) {
        let Manifests { resources, skipped, unidentified, foreign } = manifests;
        self.documents += resources.len();
        self.skipped += skipped.len();
        self.broken.remove(path);
        self.reports.extend(unidentified.iter().map(|note| source.unidentified(note)));
        self.reports.extend(foreign.iter().map(|span| source.foreign(*span)));
        let mut ids = BTreeSet::new();
        for located in resources {
            let id = located.resource.id();
            let is_repeated = !ids.insert(id.clone());
            self.define(id, path, source, located, is_repeated);
        }
        self.reports.extend(skipped.iter().filter(|kind| kind.unsupported).map(|kind| source.unsupported(kind)));

        let file = self.files.entry(path.clone()).or_default();
        let mut missing = std::mem::take(&mut file.ids);
        missing.retain(|id| !ids.contains(id));
        // A document that cannot be identified may be one of those that are missing.
        if !unidentified.is_empty() || (ids.is_empty() && !foreign.is_empty()) {
            ids.extend(missing.drain(..));
        }
        file.ids = ids.into_iter().collect();
        file.ids.shrink_to_fit();
        self.let_go(path, missing);
    }

    fn define(&mut self, id: ResourceId, path: &Arc<Path>, source: &Source<'_>, located: Located, is_repeated: bool) {
        let Located { mut resource, span, problem_spans, written } = located;
        self.touch(&id);
        let definitions = self.definitions.entry(id.clone()).or_default();
        let previous = definitions.iter().find(|other| other.path == *path && other.resource == resource);
        if let Some(previous) = previous {
            // Whoever got it shares the allocation.
            resource = previous.resource.clone();
        } else if !matches!(self.reading, Reading::Survey(_)) {
            let problems = resource.problems().iter().zip(problem_spans);
            self.reports.extend(problems.map(|(problem, span)| source.problem(&id, problem, span)));
        }
        definitions.retain(|other| {
            let has_moved = self.leaving.remove(&(id.clone(), other.path.clone())).is_some();
            !has_moved && (is_repeated || other.path != *path)
        });
        if !definitions.is_empty() {
            self.duplicates.insert(id, source.duplicate(&resource.id(), span));
        }
        let position = definitions.partition_point(|other| other.path <= *path);
        definitions.reserve_exact(1);
        definitions.insert(position, Definition { path: path.clone(), line: source.line(span), resource, written });
    }

    fn let_go(&mut self, path: &Arc<Path>, ids: Vec<ResourceId>) {
        let deadline = Instant::now() + REMOVAL_DELAY;
        self.leaving.extend(ids.into_iter().map(|id| ((id, path.clone()), deadline)));
    }

    fn in_force(&self, id: &ResourceId) -> Option<Resource> {
        Some(self.definitions.get(id)?.last()?.resource.clone())
    }

    fn touch(&mut self, id: &ResourceId) {
        if !self.delivered.contains_key(id) {
            self.delivered.insert(id.clone(), self.in_force(id));
        }
    }

    /// When the next removal is due. Those from a file that `is_being_written` wait for it.
    pub(crate) fn next_removal(&self, is_being_written: impl Fn(&Path) -> bool) -> Option<Instant> {
        self.leaving.iter().filter(|((_, path), _)| !is_being_written(path)).map(|(_, due)| *due).min()
    }

    pub(crate) fn remove_due(&mut self, now: Instant, is_being_written: impl Fn(&Path) -> bool) {
        let due = self.leaving.extract_if(.., |(_, path), due| *due <= now && !is_being_written(path));
        for ((id, path), _) in due.collect::<Vec<_>>() {
            self.touch(&id);
            let definitions = self.definitions.entry(id.clone()).or_default();
            definitions.retain(|definition| definition.path != path);
            if definitions.is_empty() {
                self.definitions.remove(&id);
            }
        }
    }

    /// What differs since the last call, if anything.
    pub(crate) fn take_batch(&mut self) -> Option<Batch> {
        for (id, report) in std::mem::take(&mut self.duplicates) {
            if let Some(places) = self.describe_duplicates(&id) {
                self.report(report.with_note(&places));
            }
        }
        let change = |(id, before): (ResourceId, Option<Resource>)| {
            let now = self.definitions.get(&id).and_then(|all| all.last()).map(|last| &last.resource);
            (now != before.as_ref()).then(|| now.cloned().map_or(Change::Remove(id), Change::Put))
        };
        let changes: Vec<_> = std::mem::take(&mut self.delivered).into_iter().filter_map(change).collect();
        let (reports, broken_files) = (std::mem::take(&mut self.reports), self.broken.len());
        let count_differs = std::mem::replace(&mut self.delivered_broken, broken_files) != broken_files;
        (count_differs || !changes.is_empty() || !reports.is_empty()).then_some(Batch {
            changes,
            reports,
            broken_files,
        })
    }

    fn describe_duplicates(&self, id: &ResourceId) -> Option<String> {
        const MAX_LISTED: usize = 3;
        let stays = |definition: &&Definition| !self.leaving.contains_key(&(id.clone(), definition.path.clone()));
        let place = |definition: &Definition| format!("{}:{}", definition.path.display(), definition.line);
        let mut places = self.definitions.get(id)?.iter().rev().filter(stays).map(place);
        let winner = places.next()?;
        let ignored: Vec<_> = places.by_ref().take(MAX_LISTED).collect();
        let others = if places.next().is_some() { " and others" } else { "" };
        (!ignored.is_empty()).then(|| format!("{winner} is used, and not {}{others}", ignored.join(", ")))
    }
}
