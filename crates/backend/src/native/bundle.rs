//! Encoded pieces, with what they cannot be used without.

use std::{collections::BTreeSet, sync::Arc};

use lateen_model::{
    Stored, Text, UpstreamId,
    native::{Name, Piece},
};
use lateen_xds::{Chunk, Resource, ResourceType, Table};

use crate::paging::{join, page};

/// Some of these may not exist.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct References {
    pub(super) upstreams: BTreeSet<UpstreamId>,
    pub(super) credentials: BTreeSet<Stored>,
    /// Each stands for its `*` host.
    pub(super) tables: BTreeSet<Text>,
}

impl References {
    pub(super) fn add(&mut self, other: &Self) {
        self.upstreams.extend(other.upstreams.iter().cloned());
        self.credentials.extend(other.credentials.iter().cloned());
        self.tables.extend(other.tables.iter().cloned());
    }

    fn union<'a>(parts: impl Iterator<Item = &'a Arc<Self>>) -> Arc<Self> {
        let mut all = Self::default();
        parts.for_each(|part| all.add(part));
        Arc::new(all)
    }
}

#[derive(Clone, PartialEq)]
pub(super) struct Encoded {
    pub(super) resource: Resource,
    pub(super) references: Arc<References>,
}

impl Encoded {
    /// Encoding fails only for a map whose keys are not text, and the model has none.
    pub(super) fn new(name: Name, piece: &Piece, references: References) -> Option<Self> {
        let upstreams = references.upstreams.iter().map(Name::Upstream);
        let endpoints = match piece {
            Piece::Upstream(upstream) if upstream.has_endpoints_apart() => Some(Name::Endpoints(&upstream.id)),
            _ => None,
        };
        let needs = upstreams.chain(endpoints).chain(references.credentials.iter().map(Name::Credential));
        let needs: Vec<_> = needs.map(|name| name.to_string()).collect();
        let bytes = piece.encode().ok()?.into_boxed_slice();
        let chunk = Chunk::new(bytes, needs.iter().map(|name| (ResourceType::Model, name.as_str())));
        let resource = Resource::new(ResourceType::Model, &name.to_string(), vec![chunk]);
        Some(Self { resource, references: Arc::new(references) })
    }
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Bundle {
    pub(super) table: Table,
    pub(super) references: Arc<References>,
}

impl Bundle {
    pub(super) fn page(pieces: impl IntoIterator<Item = Encoded>) -> Self {
        let (resources, references): (Vec<_>, Vec<_>) =
            pieces.into_iter().map(|it| (it.resource, it.references)).unzip();
        Self { table: page(resources), references: References::union(references.iter()) }
    }

    pub(super) fn join(parts: impl IntoIterator<Item = Self>) -> Self {
        let (tables, references): (Vec<_>, Vec<_>) = parts.into_iter().map(|it| (it.table, it.references)).unzip();
        Self { table: join(tables), references: References::union(references.iter()) }
    }
}
