//! Resources from files and folders: once, or as they change.

mod check;
mod loader;
mod report;
mod snapshot;
mod store;
mod walk;
mod watches;

use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{fmt, io};

pub use check::{Check, Summary};
pub use lateen_api::Severity;
use lateen_api::{Resource, ResourceId, Scope};
use loader::Loader;
pub use report::Report;
use rustix::event::{EventfdFlags, eventfd};
use rustix::fd::OwnedFd;
pub use snapshot::{Definition, FileText, Snapshot};
pub use walk::find_last;

/// How long a resource stays after its text has gone, in case an editor is about to write it again, or it is on its
/// way to another file. Nothing else waits.
pub const REMOVAL_DELAY: Duration = Duration::from_millis(100);

/// What differs from all earlier batches together.
#[derive(Debug, Default)]
pub struct Batch {
    /// In the order of their ids, each id at most once.
    pub changes: Vec<Change>,
    pub reports: Vec<Report>,
    /// How many files cannot be read or parsed now, and so stand for their previous content.
    pub broken_files: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Change {
    Put(Resource),
    Remove(ResourceId),
}

/// Why the first load failed. It displays as finished reports, each starting with `error:`.
#[derive(Debug)]
pub struct Error {
    pub reports: Vec<Report>,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let texts: Vec<_> = self.reports.iter().map(|report| report.text.as_str()).collect();
        f.write_str(&texts.join("\n\n"))
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self { reports: vec![Report::cannot_watch(None, &error)] }
    }
}

/// Files that have been loaded, and whose changes since then are being queued.
pub struct Files {
    loader: Loader,
    stop: Arc<OwnedFd>,
}

impl Files {
    /// Loads everything under `paths`. It fails if a file cannot be read or parsed, since that file may hold a rule
    /// that denies something; a resource with errors is only reported.
    pub fn open(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<(Self, Batch), Error> {
        Self::open_in(Scope::Mesh, paths)
    }

    /// As [`Self::open`], for the kinds in `scope`.
    pub fn open_in(scope: Scope, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<(Self, Batch), Error> {
        let stop = Arc::new(eventfd(0, EventfdFlags::CLOEXEC).map_err(io::Error::from)?);
        let mut loader = Loader::new(scope, paths.into_iter().map(|path| path.as_ref().into()).collect())?;
        let batch = loader.load();
        let fatal: Vec<_> = batch.reports.iter().filter(|report| report.is_fatal).cloned().collect();
        if fatal.is_empty() { Ok((Self { loader, stop }, batch)) } else { Err(Error { reports: fatal }) }
    }

    /// Calls `on_batch` from a new thread whenever something differs. What happens during a call forms the next batch.
    pub fn watch(self, mut on_batch: impl FnMut(Batch) + Send + 'static) -> Watcher {
        let Self { mut loader, stop } = self;
        let signal = stop.clone();
        let run = move || {
            while let Some(batch) = loader.next_batch(&signal) {
                on_batch(batch);
            }
        };
        let thread = thread::Builder::new().name("files".into()).spawn(run).expect("a thread can be started");
        Watcher { stop, thread: Some(thread) }
    }
}

/// Dropping it stops the watch, after any call that is under way.
#[must_use = "dropping it stops the watch"]
pub struct Watcher {
    stop: Arc<OwnedFd>,
    thread: Option<JoinHandle<()>>,
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let signalled = rustix::io::write(&self.stop, &1u64.to_ne_bytes()).is_ok();
        if let Some(thread) = self.thread.take().filter(|t| signalled && t.thread().id() != thread::current().id()) {
            // A panic in the callback has been printed already.
            let _ = thread.join();
        }
    }
}
