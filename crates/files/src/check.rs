//! Reading files once, for their reports.

use std::io::{self, Read};
use std::path::Path;

use crate::Report;
use crate::store::Store;
use crate::walk::{self, Found};

/// Reads files as [`Files`](crate::Files) does, but watches nothing and carries on after any error.
#[derive(Default)]
pub struct Check {
    store: Store,
    files: usize,
}

#[derive(Debug)]
pub struct Summary {
    pub reports: Vec<Report>,
    pub files: usize,
    pub resources: usize,
    /// Documents of kinds that are not read.
    pub skipped: usize,
}

impl Check {
    /// Reads a file, or every manifest under a folder.
    pub fn path(&mut self, root: &Path) {
        let before = self.files;
        walk::root(root, &mut |path, found| match found {
            Found::File => self.add(path, walk::read_file(path)),
            Found::Unreadable(error) => self.add(path, Err(error)),
            Found::Link | Found::Folder => {}
        });
        if self.files == before {
            self.store.report(Report::no_manifests(root));
        }
    }

    /// Reads a stream, which reports call `name`.
    pub fn stream(&mut self, name: &str, stream: impl Read) {
        self.add(Path::new(name), walk::read(stream));
    }

    fn add(&mut self, path: &Path, bytes: io::Result<Vec<u8>>) {
        self.files += 1;
        match bytes {
            Ok(bytes) if bytes.is_empty() => self.store.report(Report::empty(path)),
            Ok(bytes) => self.store.load(&path.into(), &bytes),
            Err(error) => self.store.unreadable(&path.into(), &error),
        }
    }

    pub fn finish(mut self) -> Summary {
        let reports = self.store.take_batch().unwrap_or_default().reports;
        Summary { reports, files: self.files, resources: self.store.documents, skipped: self.store.skipped }
    }
}
