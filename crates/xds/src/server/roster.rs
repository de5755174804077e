//! The open streams, and which trust bundle each has applied.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use lateen_identity::SpiffeId;

use super::StreamId;
use crate::Version;

/// A node's id is the client's to choose, and is kept here only to be shown.
const MAX_NODE_ID_BYTES: usize = 512;

/// How far a stream is with one type of resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Uptake {
    Unsubscribed,
    /// Nothing has been sent yet, or the last response is unanswered.
    Pending,
    Rejected,
    /// The version of the table in the last response, which it accepted.
    Acknowledged(Version),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpenStream {
    pub stream: StreamId,
    pub node_id: String,
    /// `None` on a plaintext port.
    pub identity: Option<SpiffeId>,
    pub trust_bundle: Uptake,
}

#[derive(Default)]
pub(super) struct Roster(Mutex<BTreeMap<StreamId, OpenStream>>);

impl Roster {
    pub(super) fn add(&self, stream: StreamId, node_id: &str, identity: Option<SpiffeId>) {
        let node_id = node_id[..node_id.floor_char_boundary(MAX_NODE_ID_BYTES)].into();
        self.lock().insert(stream, OpenStream { stream, node_id, identity, trust_bundle: Uptake::Unsubscribed });
    }

    pub(super) fn update(&self, stream: StreamId, trust_bundle: Uptake) {
        self.lock().entry(stream).and_modify(|open| open.trust_bundle = trust_bundle);
    }

    pub(super) fn remove(&self, stream: StreamId) {
        self.lock().remove(&stream);
    }

    pub(super) fn list(&self) -> Vec<OpenStream> {
        self.lock().values().cloned().collect()
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<StreamId, OpenStream>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
