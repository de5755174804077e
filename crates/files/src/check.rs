//! Reading files once, for their reports or their resources.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use crate::snapshot::Texts;
use crate::store::{Reading, Store};
use crate::walk::{self, Found};
use crate::{Definition, FileText, Report, Snapshot};

/// Reads files as [`Files`](crate::Files) does, but watches nothing and carries on after any error.
#[derive(Default)]
pub struct Check {
    store: Store,
    files: usize,
    /// Kept only for a survey.
    texts: Option<Texts>,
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
    /// A resource that names no namespace is in this one.
    pub fn in_namespace(namespace: &str) -> Self {
        Self { store: Store::reading(Reading::InNamespace(namespace.into())), ..Self::default() }
    }

    /// For [`Self::into_snapshot`]. A resource that names no namespace is in `namespace`.
    pub fn for_survey(namespace: &str) -> Self {
        Self { store: Store::reading(Reading::Survey(namespace.into())), files: 0, texts: Some(Texts::new()) }
    }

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
            Ok(bytes) => {
                let path = Arc::from(path);
                self.store.load(&path, &bytes);
                if let Some(texts) = &mut self.texts {
                    texts.insert(path.clone(), Arc::new(FileText::new(path, bytes)));
                }
            }
            Err(error) => self.store.unreadable(&path.into(), &error),
        }
    }

    pub fn into_snapshot(mut self) -> Snapshot {
        let reports = self.store.take_batch().unwrap_or_default().reports;
        let (unusable, reports) = reports.into_iter().partition(|report| report.is_fatal);
        let texts = self.texts.unwrap_or_default();
        let with_text =
            |(path, resource, written)| Some(Definition { resource, written, file: texts.get(&path)?.clone() });
        Snapshot { definitions: self.store.into_written().filter_map(with_text).collect(), reports, unusable }
    }

    pub fn finish(mut self) -> Summary {
        let reports = self.store.take_batch().unwrap_or_default().reports;
        Summary { reports, files: self.files, resources: self.store.documents, skipped: self.store.skipped }
    }
}
