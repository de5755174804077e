use crate::{FieldPath, Labels, Problem, Text, Timestamp};

/// The metadata that can change what a resource means. It has nothing that changes on every write.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Meta {
    /// Empty for kinds that belong to the whole cluster.
    pub namespace: Text,
    pub name: Text,
    pub labels: Labels,
    pub annotations: Labels,
    pub created: Option<Timestamp>,
    /// The resource has a `deletionTimestamp`.
    pub deleting: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Object<S> {
    pub meta: Meta,
    pub spec: S,
    pub problems: Vec<Problem>,
}

impl<S> Object<S> {
    pub fn new(meta: Meta, spec: S) -> Self {
        Self { meta, spec, problems: Vec::new() }
    }

    pub fn errors(&self) -> impl Iterator<Item = &Problem> {
        self.problems.iter().filter(|problem| problem.is_error())
    }

    /// Whether there is an error at `path` or below it.
    pub fn has_error_within(&self, path: &FieldPath) -> bool {
        self.errors().any(|error| error.path.starts_with(path))
    }

    /// Whether there is an error at exactly `path`, as when a list is not a list and so reads as empty.
    pub fn has_error_at(&self, path: &FieldPath) -> bool {
        self.errors().any(|error| error.path == *path)
    }
}
