//! From events to batches. Only the paths that events name are looked at.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lateen_api::Scope;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::ReadFlags;

use crate::store::Store;
use crate::walk::{self, Found};
use crate::watches::{Event, Watches};
use crate::{Batch, Report};

/// How long a file may stay half written before that is reported.
const WRITER_PATIENCE: Duration = Duration::from_secs(1);

/// The last thing that happened at a path.
#[derive(Clone, Copy, PartialEq)]
enum Cause {
    FirstLoad,
    /// If it is empty, its writer has yet to start.
    Created,
    /// In place, so that being empty may be the middle of a save.
    Written,
    /// It was renamed or deleted, so whatever is there now is whole.
    Replaced,
}

pub(crate) struct Loader {
    roots: BTreeSet<Arc<Path>>,
    watches: Watches,
    store: Store,
    stale: BTreeMap<Arc<Path>, Cause>,
    /// Files that were modified and not yet closed, and when to report that.
    open: BTreeMap<Arc<Path>, Option<Instant>>,
    /// The cookie of the last rename of such a file.
    open_rename: Option<u32>,
}

impl Loader {
    pub(crate) fn new(scope: Scope, roots: BTreeSet<Arc<Path>>) -> io::Result<Self> {
        let stale = roots.iter().map(|root| (root.clone(), Cause::FirstLoad)).collect();
        let (watches, store) = (Watches::new()?, Store::new(scope));
        Ok(Self { roots, watches, store, stale, open: BTreeMap::new(), open_rename: None })
    }

    pub(crate) fn load(&mut self) -> Batch {
        self.refresh_stale();
        self.store.take_batch().unwrap_or_default()
    }

    /// Waits until something differs, or returns `None` once `stop` is readable.
    pub(crate) fn next_batch(&mut self, stop: &OwnedFd) -> Option<Batch> {
        loop {
            let timeout = self.deadline().map(|deadline| deadline.saturating_duration_since(Instant::now()));
            let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
            let mut sources = [PollFd::new(stop, PollFlags::IN), PollFd::new(&self.watches, PollFlags::IN)];
            if poll(&mut sources, timeout.as_ref()).is_ok() && !sources[0].revents().is_empty() {
                return None;
            }
            // Taken first, so that every event from before a deadline is seen before the deadline is acted on.
            let now = Instant::now();
            self.take_events();
            self.refresh_stale();
            self.store.remove_due(now, |path| self.open.contains_key(path) || self.stale.contains_key(path));
            self.report_slow_writers(now);
            if let Some(batch) = self.store.take_batch() {
                return Some(batch);
            }
        }
    }

    fn deadline(&self) -> Option<Instant> {
        if !self.stale.is_empty() {
            return Some(Instant::now());
        }
        let removal = self.store.next_removal(|path| self.open.contains_key(path));
        self.open.values().flatten().copied().chain(removal).min()
    }

    fn report_slow_writers(&mut self, now: Instant) {
        for (path, due) in &mut self.open {
            if due.take_if(|due| *due <= now).is_some() && (walk::has_manifest_name(path) || self.roots.contains(path))
            {
                self.store.report(Report::still_open(path));
            }
        }
    }

    fn take_events(&mut self) {
        for event in self.watches.drain() {
            match event {
                Event::At { path, flags, cookie } => self.note(path, flags, cookie),
                Event::Overflow => {
                    self.open.clear();
                    self.stale.extend(self.roots.iter().map(|root| (root.clone(), Cause::Written)));
                }
            }
        }
    }

    fn note(&mut self, path: Arc<Path>, flags: ReadFlags, cookie: u32) {
        if flags.contains(ReadFlags::MODIFY) {
            return self.mark_open(path);
        }
        if flags.contains(ReadFlags::ATTRIB) {
            // Its permissions may have been mended.
            if self.store.is_broken(&path) {
                self.stale.entry(path).or_insert(Cause::Written);
            }
            return;
        }
        let was_open = self.open.remove(&path).is_some();
        if flags.contains(ReadFlags::MOVED_FROM) && was_open {
            self.open_rename = Some(cookie);
        } else if flags.contains(ReadFlags::MOVED_TO) && self.open_rename == Some(cookie) {
            self.mark_open(path.clone());
        }
        let cause = match flags {
            _ if flags.contains(ReadFlags::CREATE) => Cause::Created,
            _ if flags.contains(ReadFlags::CLOSE_WRITE) => Cause::Written,
            _ => Cause::Replaced,
        };
        self.stale.insert(path, cause);
    }

    fn mark_open(&mut self, path: Arc<Path>) {
        self.open.entry(path).or_insert_with(|| Some(Instant::now() + WRITER_PATIENCE));
    }

    fn refresh_stale(&mut self) {
        for (path, cause) in std::mem::take(&mut self.stale) {
            self.refresh(&path, cause);
        }
        self.watches.release_idle();
    }

    /// Brings a file, or everything under a folder, up to date.
    fn refresh(&mut self, path: &Path, cause: Cause) {
        let mut gone: BTreeSet<_> = self.store.files_under(path).into_iter().collect();
        let found = self.find(path);
        // Whoever was writing under a folder that has been replaced is no longer heard from.
        self.open.retain(|file, _| **file == *path || !file.starts_with(path) || found.contains_key(file));
        for (file, listing) in found {
            let is_open = self.open.contains_key(&file);
            match listing.and_then(|()| if is_open { Ok(None) } else { walk::read_file(&file).map(Some) }) {
                // That a folder was created says nothing about the files that are in it already.
                Ok(Some(bytes)) if cause == Cause::Created && *file != *path => {
                    self.take_in(&file, &bytes, Cause::Replaced)
                }
                Ok(Some(bytes)) => self.take_in(&file, &bytes, cause),
                Ok(None) => {}
                Err(error) if cause != Cause::FirstLoad && is_absence(&error) => continue,
                Err(error) => {
                    self.store.unreadable(&file, &error);
                    gone.retain(|other| !other.starts_with(&file));
                }
            }
            gone.remove(&file);
        }
        gone.iter().for_each(|file| self.store.remove(file));
    }

    /// Lists the files at or under `path`, watching each folder and link before looking into it.
    fn find(&mut self, path: &Path) -> BTreeMap<Arc<Path>, io::Result<()>> {
        self.watches.forget(path);
        let mut files = BTreeMap::new();
        let mut visit = |path: &Path, found| {
            let watched = match found {
                Found::Link => self.watches.route_to(path),
                Found::Folder => self.watches.folder(path),
                Found::File => {
                    files.insert(path.into(), Ok(()));
                    Ok(())
                }
                Found::Unreadable(error) => {
                    files.insert(path.into(), Err(error));
                    Ok(())
                }
            };
            if let Err(error) = watched {
                self.store.report(Report::cannot_watch(Some(path), &error));
            }
        };
        if !self.roots.contains(path) {
            walk::entry(path, &mut visit);
        }
        for root in self.roots.iter().filter(|root| root.starts_with(path)) {
            visit(root, Found::Link);
            walk::root(root, &mut visit);
        }
        files
    }

    fn take_in(&mut self, file: &Arc<Path>, bytes: &[u8], cause: Cause) {
        if cause != Cause::FirstLoad {
            // A writer may have started while we read. Its close brings the file back.
            self.take_events();
            if self.open.contains_key(file) || matches!(self.stale.get(file), Some(Cause::Written | Cause::Created)) {
                return;
            }
        }
        match cause {
            Cause::Created if bytes.is_empty() && !file.is_symlink() => self.mark_open(file.clone()),
            Cause::Written if bytes.is_empty() && self.store.has_content(file) => self.store.emptied(file),
            _ => self.store.load(file, bytes),
        }
    }
}

fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}
