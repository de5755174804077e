//! A place in a resource, which knows whether validation found an error there.
//!
//! `api` guarantees that whatever has no error within it is safe to give to a proxy. The compiler repeats none of its
//! checks: it decides how much an error takes down with it, which is as little as can be done without guessing.

use lateen_api::{FieldPath, Kind, Meta, Object, Problem, Segment};
use lateen_model::Origin;
use smol_str::ToSmolStr;

#[derive(Clone)]
pub(crate) struct Spot<'a> {
    kind: Kind,
    meta: &'a Meta,
    problems: &'a [Problem],
    path: FieldPath,
}

impl<'a> Spot<'a> {
    pub(crate) fn root<S>(kind: Kind, object: &'a Object<S>) -> Self {
        Self { kind, meta: &object.meta, problems: &object.problems, path: FieldPath::root() }
    }

    pub(crate) fn spec<S>(kind: Kind, object: &'a Object<S>) -> Self {
        Self::root(kind, object).field("spec")
    }

    /// The spec of a resource whose errors, if any, are all within the fields that can `contain` one.
    ///
    /// Any other error may be a misspelt selector or export list, without which the resource would reach too far.
    pub(crate) fn usable<S>(kind: Kind, object: &'a Object<S>, contain: &[&str]) -> Option<Self> {
        let spec = Self::spec(kind, object);
        (Self::root(kind, object).is_sound_except(&["spec"]) && spec.is_sound_except(contain)).then_some(spec)
    }

    pub(crate) fn field(&self, name: &'static str) -> Self {
        Self { path: self.path.field(name), ..*self }
    }

    pub(crate) fn key(&self, key: &str) -> Self {
        Self { path: self.path.key(key), ..*self }
    }

    pub(crate) fn index(&self, index: usize) -> Self {
        Self { path: self.path.index(index), ..*self }
    }

    pub(crate) fn is_sound(&self) -> bool {
        self.is_sound_except(&[])
    }

    pub(crate) fn is_sound_except(&self, fields: &[&str]) -> bool {
        let depth = self.path.segments().len();
        self.errors().all(|error| match error.path.segments().get(depth) {
            Some(Segment::Field(field)) => fields.contains(&field.as_str()),
            _ => false,
        })
    }

    /// Whether this very value could not be read, as when a list is not a list and so seems empty.
    pub(crate) fn is_unreadable(&self) -> bool {
        self.errors().any(|error| error.path == self.path)
    }

    pub(crate) fn items<T>(
        &self,
        field: &'static str,
        items: &'a [T],
    ) -> impl Iterator<Item = (Self, &'a T)> + use<'a, T> {
        let list = self.field(field);
        items.iter().enumerate().map(move |(index, item)| (list.index(index), item))
    }

    pub(crate) fn sound_items<T>(
        &self,
        field: &'static str,
        items: &'a [T],
    ) -> impl Iterator<Item = (Self, &'a T)> + use<'a, T> {
        self.items(field, items).filter(|(spot, _)| spot.is_sound())
    }

    /// The value of an optional field, if it is there and has no error.
    pub(crate) fn sound<'v, T>(&self, field: &'static str, value: &'v Option<T>) -> Option<&'v T> {
        value.as_ref().filter(|_| self.field(field).is_sound())
    }

    pub(crate) fn path(&self) -> &FieldPath {
        &self.path
    }

    pub(crate) fn namespace(&self) -> &'a lateen_model::Text {
        &self.meta.namespace
    }

    pub(crate) fn origin(&self) -> Origin {
        Origin::new(
            self.kind.name().into(),
            self.meta.namespace.clone(),
            self.meta.name.clone(),
            self.path.to_smolstr(),
        )
    }

    fn errors(&self) -> impl Iterator<Item = &Problem> {
        self.problems.iter().filter(|problem| problem.is_error() && problem.path.starts_with(&self.path))
    }
}
