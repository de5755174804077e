//! Tells the writer of status what each batch has put in force, and which proxies owe an acknowledgement for it.

use std::{collections::BTreeMap, sync::Arc};

use lateen_api::{ResourceId, status::Status};
use lateen_kube::{Progress, Record, Update};
use lateen_xds::Receipt;
use tokio::sync::mpsc::UnboundedSender;

use crate::Mesh;

pub(crate) struct Ledger {
    outbox: UnboundedSender<Progress>,
    /// What has arrived and is not in force yet, and whether it is an edit.
    arrived: BTreeMap<ResourceId, (Option<Box<Record>>, bool)>,
    records: Vec<(ResourceId, Option<Box<Record>>)>,
    has_edit: bool,
    /// As last told.
    counts: (usize, usize),
}

impl Ledger {
    pub(crate) fn new(outbox: UnboundedSender<Progress>) -> Self {
        Self { outbox, arrived: BTreeMap::new(), records: Vec::new(), has_edit: false, counts: (0, 0) }
    }

    pub(crate) fn arrive(&mut self, update: &mut Update) {
        if update.id.kind.has_status() {
            let (record, is_edit) = self.arrived.entry(update.id.clone()).or_default();
            (*record, *is_edit) = (update.record.take(), *is_edit || update.is_edit);
        }
    }

    pub(crate) fn held(&self) -> Vec<ResourceId> {
        self.arrived.keys().cloned().collect()
    }

    pub(crate) fn enact(&mut self, written: Vec<ResourceId>, mesh: &mut Mesh) {
        for (id, (record, is_edit)) in written.iter().filter_map(|id| self.arrived.remove_entry(id)) {
            mesh.follow_status(&id, record.is_some());
            self.has_edit |= is_edit && record.is_some();
            self.records.push((id, record));
        }
    }

    /// `receipts` is read only if there was an edit, since each costs its stream some work.
    pub(crate) fn close(
        &mut self,
        statuses: Vec<(ResourceId, Option<Arc<Status>>)>,
        receipts: impl Iterator<Item = Receipt>,
        proxies: usize,
    ) {
        let counts = (proxies, self.arrived.len());
        if std::mem::replace(&mut self.counts, counts) == counts && self.records.is_empty() && statuses.is_empty() {
            return;
        }
        let receipts = if std::mem::take(&mut self.has_edit) { receipts.collect() } else { Vec::new() };
        let (records, held) = (std::mem::take(&mut self.records), self.held());
        // Nobody listens once the duties are handed over.
        drop(self.outbox.send(Progress { records, statuses, receipts, held, proxies }));
    }
}
