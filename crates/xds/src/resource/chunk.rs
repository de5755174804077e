use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use xxhash_rust::xxh3::{xxh3_128, xxh3_128_with_seed};

use super::ResourceType;
use crate::names::{Name, NameId};

/// Some whole fields of an encoded message, and the resources that they refer to.
#[derive(Clone)]
pub struct Chunk(Arc<Inner>);

struct Inner {
    bytes: Bytes,
    hash: u128,
    needs: Box<[(ResourceType, Name)]>,
}

impl Chunk {
    pub fn new<'a>(bytes: impl Into<Bytes>, needs: impl IntoIterator<Item = (ResourceType, &'a str)>) -> Self {
        let bytes = bytes.into();
        let mut needs: Vec<_> = needs.into_iter().collect();
        needs.sort_unstable();
        needs.dedup();
        let need_hashes = needs.iter().map(|(kind, name)| xxh3_128_with_seed(name.as_bytes(), 1 + *kind as u64));
        let hash = need_hashes.fold(xxh3_128(&bytes), u128::wrapping_add);
        let needs = needs.into_iter().map(|(kind, name)| (kind, Name::new(name))).collect();
        Self(Arc::new(Inner { bytes, hash, needs }))
    }

    /// One contiguous copy of several chunks, with all their needs.
    pub fn join(chunks: &[Chunk]) -> Self {
        Self::new(concatenate(chunks), chunks.iter().flat_map(Self::needs))
    }

    pub fn bytes(&self) -> &Bytes {
        &self.0.bytes
    }

    pub fn needs(&self) -> impl Iterator<Item = (ResourceType, &str)> {
        self.0.needs.iter().map(|(kind, name)| (*kind, name.as_str()))
    }

    pub(super) fn needed(&self, kind: ResourceType) -> impl Iterator<Item = NameId> {
        self.0.needs.iter().filter(move |need| need.0 == kind).map(|(_, name)| name.id())
    }

    pub(super) fn hash(&self) -> u128 {
        self.0.hash
    }
}

pub(super) fn concatenate(chunks: &[Chunk]) -> Bytes {
    match chunks {
        [only] => only.bytes().clone(),
        _ => chunks.iter().map(|chunk| &chunk.bytes()[..]).collect::<Vec<_>>().concat().into(),
    }
}

impl PartialEq for Chunk {
    fn eq(&self, other: &Self) -> bool {
        self.0.hash == other.0.hash
    }
}

impl Eq for Chunk {}

impl fmt::Debug for Chunk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Chunk({} bytes)", self.0.bytes.len())
    }
}
