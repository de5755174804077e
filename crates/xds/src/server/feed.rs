//! How streams and the control plane talk to each other.

use std::fmt;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use lateen_identity::SpiffeId;
use tokio::sync::watch;

use crate::protocol::{PerType, Published};
use crate::{Code, Node, ResourceType, Status, View};

/// Never used twice by one server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StreamId(pub u64);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Peer {
    pub address: SocketAddr,
    /// Proven by a certificate or a token. `None` on a plaintext port.
    pub identity: Option<SpiffeId>,
}

/// A stream's events come in order, from `Opened` to `Closed`.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "events are few, and are taken apart at once")]
pub enum Event {
    Opened {
        stream: StreamId,
        node: Node,
        peer: Peer,
        feed: Feed,
    },
    /// All names that the client now wants of an on-demand type, sorted, with `*` first for a wildcard.
    /// The type is silent until [`Feed::answer`] is called with this serial or a later one.
    Demand {
        stream: StreamId,
        kind: ResourceType,
        names: Vec<String>,
        serial: u64,
    },
    Rejected {
        stream: StreamId,
        kind: ResourceType,
        message: String,
    },
    Closed {
        stream: StreamId,
    },
}

#[derive(Clone, Default)]
pub(super) struct Latest {
    pub(super) published: Published,
    pub(super) refusal: Option<Status>,
    /// When the latest change to the configuration came.
    pub(super) changed_at: Option<Instant>,
    /// How many receipts have been asked for.
    pub(super) receipts: u64,
    /// How many of them are honoured.
    pub(super) honoured: Arc<AtomicU64>,
    pub(super) standings: Arc<Mutex<PerType<Option<Standing>>>>,
}

/// How far a client is with a type that it has asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Standing {
    /// How many responses there were, and up to which it has answered.
    pub sent: u64,
    pub answered: u64,
    /// Its last answer was a rejection.
    pub is_rejected: bool,
    /// Nothing of the view is yet to be sent.
    pub is_current: bool,
}

/// Tells when a client has accepted a view, or a later one.
#[derive(Clone, Debug)]
pub struct Receipt {
    number: u64,
    honoured: Arc<AtomicU64>,
}

impl Receipt {
    /// A stream that has closed owes nothing.
    pub fn is_owed(&self) -> bool {
        self.honoured.load(Ordering::Relaxed) < self.number
    }
}

/// The control plane's end of a stream. Its methods never wait for the client, and need no runtime.
#[derive(Clone, Default)]
pub struct Feed(pub(super) watch::Sender<Latest>);

impl Feed {
    /// Replaces the view. Nothing is answered before the first.
    pub fn publish(&self, view: View) {
        self.answer(0, view);
    }

    /// Makes the stream report what it wants of these types as [`Event::Demand`]. Call it before publishing.
    pub fn on_demand(&self, kinds: &[ResourceType]) {
        self.0.send_modify(|latest| kinds.iter().for_each(|kind| latest.published.on_demand[*kind] = true));
    }

    /// Cuts large delta responses into parts, of which only the last has a version. Call it before publishing.
    pub fn in_parts(&self) {
        self.0.send_modify(|latest| latest.published.in_parts = true);
    }

    /// Publishes a view that takes the demands up to `serial` into account. Call it even if the view is unchanged.
    pub fn answer(&self, serial: u64, view: View) {
        self.0.send_if_modified(|Latest { published, .. }| {
            let modified = serial > published.serial || published.view.as_ref() != Some(&view);
            published.serial = published.serial.max(serial);
            published.view = Some(view);
            modified
        });
    }

    /// Says when the change came that the next view is to carry, so that its way to the client can be timed.
    pub fn changed_at(&self, moment: Instant) {
        self.0.send_if_modified(|latest| {
            latest.changed_at = Some(moment);
            false
        });
    }

    /// For the view that was published last.
    pub fn receipt(&self) -> Receipt {
        self.0.send_modify(|latest| latest.receipts += 1);
        let latest = self.0.borrow();
        Receipt { number: latest.receipts, honoured: latest.honoured.clone() }
    }

    pub(super) fn honour(&self, receipts: u64) {
        self.0.borrow().honoured.store(receipts, Ordering::Relaxed);
    }

    pub fn standings(&self) -> impl Iterator<Item = (ResourceType, Standing)> + use<> {
        let standings = self.0.borrow().standings.lock().unwrap_or_else(PoisonError::into_inner).clone();
        ResourceType::ALL.into_iter().filter_map(move |kind| Some((kind, standings[kind]?)))
    }

    pub(super) fn stand(&self, standings: PerType<Option<Standing>>) {
        *self.0.borrow().standings.lock().unwrap_or_else(PoisonError::into_inner) = standings;
    }

    /// Ends the stream.
    pub fn refuse(&self, code: Code, message: impl Into<String>) {
        self.0.send_modify(|latest| latest.refusal = Some(Status::new(code, message)));
    }
}

impl fmt::Debug for Feed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Feed")
    }
}
