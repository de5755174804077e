use tokio::time::Instant;

use super::PATIENCE;
use crate::names::{Bits, NameId};
use crate::resource::{Resource, Table};

/// Resources that others wait for, until the client acknowledges them or patience runs out.
#[derive(Default)]
pub(super) struct Awaited {
    unsent: Bits,
    unacknowledged: Bits,
    /// The last response that carried one.
    nonce: u64,
    /// `None` while nothing is awaited.
    pub(super) until: Option<Instant>,
}

impl Awaited {
    pub(super) fn expect(&mut self, ids: impl IntoIterator<Item = NameId>, now: Instant) {
        for id in ids {
            self.unsent.insert(id);
            self.until = Some(now + PATIENCE);
        }
    }

    pub(super) fn sent(&mut self, resources: &[Resource], nonce: u64) {
        if self.unsent.is_empty() {
            return;
        }
        for resource in resources {
            if self.unsent.remove(resource.id()) {
                self.unacknowledged.insert(resource.id());
                self.nonce = nonce;
            }
        }
    }

    pub(super) fn answered(&mut self, nonce: u64) {
        if nonce >= self.nonce {
            self.unacknowledged = Bits::default();
            if self.unsent.is_empty() {
                *self = Self::default();
            }
        }
    }

    pub(super) fn expire(&mut self, now: Instant) {
        if self.until.is_some_and(|until| until <= now) {
            *self = Self::default();
        }
    }

    /// What the table lacks will never come, so it does not count.
    pub(super) fn within(&self, table: &Table) -> Bits {
        if self.until.is_none() {
            return Bits::default();
        }
        table
            .iter()
            .map(Resource::id)
            .filter(|id| self.unsent.contains(*id) || self.unacknowledged.contains(*id))
            .collect()
    }
}
