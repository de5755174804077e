//! Files as they were when they were read.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use lateen_api::{Resource, Written};

use crate::Report;

/// The definitions in force.
#[derive(Debug, Default)]
pub struct Snapshot {
    /// In the order of their ids.
    pub definitions: Vec<Definition>,
    /// What is amiss with files and documents. A resource carries its own problems.
    pub reports: Vec<Report>,
    /// Why whole files could not be read or parsed.
    pub unusable: Vec<Report>,
}

#[derive(Debug)]
pub struct Definition {
    pub resource: Resource,
    pub written: Written,
    pub file: Arc<FileText>,
}

pub(crate) type Texts = BTreeMap<Arc<Path>, Arc<FileText>>;

pub struct FileText {
    path: Arc<Path>,
    bytes: Vec<u8>,
    line_breaks: OnceLock<Vec<u32>>,
}

/// Its bytes may hold a Secret.
impl std::fmt::Debug for FileText {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.path.fmt(f)
    }
}

impl FileText {
    pub(crate) fn new(path: Arc<Path>, bytes: Vec<u8>) -> Self {
        Self { path, bytes, line_breaks: OnceLock::new() }
    }

    pub fn path(&self) -> &Arc<Path> {
        &self.path
    }

    /// The line, from 1, of a field of a resource in this file, or else of the nearest field around it.
    pub fn line(&self, resource: &Written, field: &str) -> usize {
        let offset = resource.find(&self.bytes, field).unwrap_or(resource.span.start);
        let breaks = || (0..).zip(&self.bytes).filter(|(_, byte)| **byte == b'\n').map(|(at, _)| at).collect();
        self.line_breaks.get_or_init(breaks).partition_point(|at| *at < offset) + 1
    }
}
