//! What is stored and what is wanted of each resource's status, and which to write next. No I/O and no clock.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use lateen_api::{
    ResourceId,
    status::{Condition, Status, Why},
};
use lateen_xds::Receipt;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    replicas::{Other, Report, kind_key, resource_key},
    stored::{RECONCILED, StoredStatus},
};
use crate::{Record, object::Type};

/// Most edits are acknowledged sooner, and so cost one write. A count that stays short is updated this often.
const PATIENCE: Duration = Duration::from_secs(2);

/// What one batch has done.
#[derive(Default)]
pub struct Progress {
    /// The resources that are now in force, or gone.
    pub records: Vec<(ResourceId, Option<Box<Record>>)>,
    pub statuses: Vec<(ResourceId, Option<Arc<Status>>)>,
    /// From each proxy whose view the batch has changed, if it had an edit.
    pub receipts: Vec<Receipt>,
    /// Edits that are being held back.
    pub held: Vec<ResourceId>,
    pub proxies: usize,
}

pub(super) struct Write {
    pub(super) id: ResourceId,
    pub(super) of: Type,
    pub(super) patch: Value,
    /// The patch without its times.
    pub(super) content: (String, i64, Arc<Status>, Option<Condition>),
}

struct Entry {
    record: Box<Record>,
    /// The version at which this generation was first seen.
    edited: u64,
    quiet_until: Instant,
}

#[derive(Default)]
pub(super) struct Board {
    entries: BTreeMap<ResourceId, Entry>,
    statuses: BTreeMap<ResourceId, Arc<Status>>,
    /// A list for each edit that some proxy has not acknowledged.
    awaited: BTreeMap<ResourceId, Vec<Arc<[Receipt]>>>,
    held: Vec<ResourceId>,
    applied: BTreeMap<String, u64>,
    proxies: usize,
    /// Whether it writes for resources that name no revision, and for those that name this one.
    leads: [bool; 2],
    due: BTreeSet<ResourceId>,
}

impl Board {
    pub(super) fn take(&mut self, Progress { records, statuses, receipts, held, proxies }: Progress, now: Instant) {
        let receipts: Arc<[Receipt]> = receipts.into();
        (self.held, self.proxies) = (held, proxies);
        for (id, record) in records {
            let before = self.entries.remove(&id);
            let Some(record) = record else {
                self.awaited.remove(&id);
                self.statuses.remove(&id);
                continue;
            };
            let applied = self.applied.entry(kind_key(id.kind)).or_default();
            *applied = record.version.max(*applied);
            let entry = match before.filter(|before| !record.is_edit_of(Some(&before.record))) {
                Some(before) => Entry { record, ..before },
                None => {
                    self.awaited.entry(id.clone()).or_default().push(receipts.clone());
                    Entry { edited: record.version, record, quiet_until: now + PATIENCE }
                }
            };
            self.entries.insert(id.clone(), entry);
            self.due.insert(id);
        }
        for (id, status) in statuses {
            match status {
                Some(status) => self.statuses.insert(id.clone(), status),
                None => self.statuses.remove(&id),
            };
            self.due.insert(id);
        }
    }

    /// How far this replica's own proxies are.
    pub(super) fn report(&mut self) -> Report {
        self.awaited.retain(|_, edits| {
            edits.retain(|receipts| receipts.iter().any(Receipt::is_owed));
            !edits.is_empty()
        });
        let waiting = self.awaited.keys().chain(&self.held).map(|id| (resource_key(id), self.waiting_for(id)));
        Report::new(self.proxies, self.applied.clone(), waiting.collect())
    }

    fn waiting_for(&self, id: &ResourceId) -> usize {
        let owed = |receipts: &Arc<[Receipt]>| receipts.iter().filter(|receipt| receipt.is_owed()).count();
        let most = self.awaited.get(id).into_iter().flatten().map(owed).max().unwrap_or_default();
        if self.held.contains(id) { self.proxies } else { most.min(self.proxies) }
    }

    pub(super) fn lead(&mut self, all: bool, revision: bool) {
        if std::mem::replace(&mut self.leads, [all, revision]) != self.leads {
            self.due = self.entries.keys().cloned().collect();
        }
    }

    pub(super) fn retry(&mut self, id: ResourceId) {
        self.due.insert(id);
    }

    /// A resource stays due until it is reconciled.
    pub(super) fn due(&mut self, others: &[Other], limit: usize, now: Instant) -> Vec<Write> {
        let (mut writes, mut due) = (Vec::new(), std::mem::take(&mut self.due));
        due.retain(|id| writes.len() == limit || self.consider(id, others, now, &mut writes));
        self.due = due;
        writes
    }

    /// Says whether to look at the resource again.
    fn consider(&mut self, id: &ResourceId, others: &[Other], now: Instant, writes: &mut Vec<Write>) -> bool {
        let own = (self.waiting_for(id), self.proxies);
        let (Some(entry), Some(status)) = (self.entries.get_mut(id), self.statuses.get(id)) else { return false };
        let Record { of, uid, generation, version, names_revision, .. } = &*entry.record;
        if !self.leads[usize::from(*names_revision)] {
            return false;
        }
        let stored = StoredStatus::read(entry.record.status.as_deref());
        // Once true it is left as it is, or every proxy that came or went would rewrite every resource.
        let reconciled = (!stored.is_reconciled(*generation)).then(|| {
            let readers = others.iter().filter(|other| other.is_same_revision || !names_revision);
            let counts = readers.map(|other| (other.report.waiting_for(id, entry.edited), other.report.proxies));
            acknowledgement(counts.fold(own, |sum, count| (sum.0 + count.0, sum.1 + count.1)))
        });
        let is_waiting = reconciled.as_ref().is_some_and(|condition| !condition.holds);
        if is_waiting && now < entry.quiet_until {
            return true;
        }
        entry.quiet_until = now + PATIENCE;
        let wanted = stored.updated(status, reconciled.as_ref(), *generation);
        if wanted != stored {
            // With the version, so that a newer edit or another writer's condition is never overwritten.
            let patch = json!({"metadata": {"resourceVersion": version.to_string()}, "status": wanted});
            let content = (uid.clone(), *generation, status.clone(), reconciled);
            writes.push(Write { id: id.clone(), of: *of, patch, content });
        }
        is_waiting
    }
}

fn acknowledgement((waiting, proxies): (usize, usize)) -> Condition {
    let message = format!("{} of {proxies} connected proxies have acknowledged it", proxies.saturating_sub(waiting));
    let reason = if waiting == 0 { "Acknowledged" } else { "Pending" };
    Condition { name: RECONCILED, holds: waiting == 0, why: Why { reason, message } }
}

#[cfg(test)]
mod tests {
    use lateen_api::Kind;
    use lateen_xds::Feed;
    use serde_json::value::to_raw_value;

    use super::*;

    fn id() -> ResourceId {
        ResourceId { kind: Kind::Sidecar, namespace: "shop".into(), name: "a".into() }
    }

    fn stored(version: u64, status: &Value) -> Progress {
        let (of, status) = (Type { kind: Kind::Sidecar, version: "v1" }, Some(to_raw_value(status).unwrap()));
        let record = Record { of, uid: "u".into(), generation: 1, version, names_revision: false, status };
        let statuses = vec![(id(), Some(Arc::new(Status::Plain(vec![Condition::unless("Accepted", None)]))))];
        Progress { records: vec![(id(), Some(Box::new(record)))], statuses, proxies: 2, ..Progress::default() }
    }

    fn leader(first: Progress, now: Instant) -> Board {
        let mut board = Board::default();
        board.take(first, now);
        board.lead(true, true);
        board
    }

    fn said(writes: &[Write]) -> Vec<&str> {
        writes.iter().filter_map(|write| Some(write.content.3.as_ref()?.why.message.as_str())).collect()
    }

    #[test]
    fn a_write_and_its_echo_end_the_matter_whatever_proxies_come_later() {
        let now = Instant::now();
        let mut board = leader(stored(7, &json!({})), now);
        let writes = board.due(&[], 10, now);
        assert_eq!(said(&writes), ["2 of 2 connected proxies have acknowledged it"]);
        board.take(Progress { proxies: 9, ..stored(8, &writes[0].patch["status"]) }, now);
        assert!(board.due(&[], 10, now + PATIENCE).is_empty() && board.due.is_empty());
    }

    #[test]
    fn a_proxy_that_owes_a_receipt_is_counted_after_a_while() {
        let now = Instant::now();
        let mut board = leader(Progress { receipts: vec![Feed::default().receipt()], ..stored(7, &json!({})) }, now);
        assert!(board.due(&[], 10, now).is_empty());
        assert_eq!(said(&board.due(&[], 10, now + PATIENCE)), ["1 of 2 connected proxies have acknowledged it"]);
        assert_eq!(board.report().waiting_for(&id(), 7), 1);
    }

    #[test]
    fn another_replicas_proxies_count_once_it_has_seen_the_edit() {
        let now = Instant::now();
        let mut board = leader(stored(7, &json!({})), now);
        let other =
            |version| [Other { is_same_revision: false, report: leader(stored(version, &json!({})), now).report() }];
        assert_eq!(said(&board.due(&other(6), 10, now + PATIENCE)), ["2 of 4 connected proxies have acknowledged it"]);
        assert_eq!(said(&board.due(&other(7), 10, now + PATIENCE)), ["4 of 4 connected proxies have acknowledged it"]);
    }

    #[test]
    fn a_follower_writes_nothing_until_it_leads() {
        let (mut board, now) = (Board::default(), Instant::now());
        board.take(stored(7, &json!({})), now);
        board.lead(false, true);
        assert!(board.due(&[], 10, now).is_empty());
        board.lead(true, true);
        assert_eq!(board.due(&[], 10, now).len(), 1);
    }
}
