//! The server's side of one stream as a state machine: requests, views and time go in, responses come out.

mod awaited;
mod order;
mod request;
mod response;
mod subscription;
#[cfg(test)]
mod tests;
mod watch;

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};
use std::time::Duration;

use tokio::time::Instant;

pub(crate) use request::{MAX_REQUEST_BYTES, Request};
pub(crate) use response::Response;
pub(crate) use subscription::WILDCARD;

use crate::grpc::Status;
use crate::resource::{Resource, ResourceType, Table, Variant, Version, View};
use crate::{Standing, Uptake};
use awaited::Awaited;
use watch::Watch;

/// How long a response waits for the client to acknowledge earlier ones.
const PATIENCE: Duration = Duration::from_secs(5);
/// How long a removal waits. Longer, since the replacement of what needed the resource may itself wait.
const LINGER: Duration = PATIENCE.saturating_mul(2);
/// Further changes gather into one response, instead of queueing in the socket of a busy client.
const MAX_UNANSWERED: u64 = 3;
/// For a client that takes responses in parts, so that it never holds much that it has yet to decode.
const PART_BYTES: usize = 1 << 20;

#[derive(Clone, Default)]
pub(crate) struct PerType<T>([T; ResourceType::ALL.len()]);

impl<T> Index<ResourceType> for PerType<T> {
    type Output = T;

    fn index(&self, kind: ResourceType) -> &T {
        &self.0[kind as usize]
    }
}

impl<T> IndexMut<ResourceType> for PerType<T> {
    fn index_mut(&mut self, kind: ResourceType) -> &mut T {
        &mut self.0[kind as usize]
    }
}

/// What the control plane has said about a stream.
#[derive(Clone, Default)]
pub(crate) struct Published {
    pub(crate) view: Option<View>,
    pub(crate) on_demand: PerType<bool>,
    pub(crate) in_parts: bool,
    /// The last demand that the view takes into account.
    pub(crate) serial: u64,
}

pub(crate) struct Demand {
    pub(crate) kind: ResourceType,
    pub(crate) names: Vec<String>,
    pub(crate) serial: u64,
}

pub(crate) struct Session {
    variant: Variant,
    published: Published,
    watches: PerType<Watch>,
    /// The serial that a view must have to answer a type, or `UNREPORTED`.
    demands: PerType<u64>,
    last_serial: u64,
    /// The client has resources from an earlier stream.
    resumed: bool,
    /// What is left of a response in parts.
    parts: VecDeque<Response>,
}

const UNREPORTED: u64 = u64::MAX;

enum Step {
    Send(Response),
    /// Something changed that the client need not hear of, but that other types may have waited for.
    Progress,
    Idle,
}

impl Session {
    pub(crate) fn new(variant: Variant) -> Self {
        let (published, watches, demands) = Default::default();
        Self { variant, published, watches, demands, last_serial: 0, resumed: false, parts: VecDeque::new() }
    }

    pub(crate) fn publish(&mut self, published: Published) {
        self.published = published;
    }

    pub(crate) fn receive(&mut self, request: &Request<'_>) -> Result<(), Status> {
        let Some(kind) = request.kind else { return Ok(()) };
        self.resumed |= !request.held.is_empty();
        if self.watches[kind].receive(kind, self.variant, request)? {
            self.demands[kind] = UNREPORTED;
        }
        if kind == ResourceType::Cluster && request.rejection.is_some() {
            // It will not ask for the endpoints of clusters that it refused.
            self.watches[ResourceType::Endpoints].awaited = Awaited::default();
        }
        Ok(())
    }

    pub(crate) fn uptake(&self, kind: ResourceType) -> Uptake {
        self.watches[kind].uptake()
    }

    /// `None` for a type that the client has not asked for.
    pub(crate) fn standings(&self) -> PerType<Option<Standing>> {
        PerType(ResourceType::ALL.map(|kind| {
            let (watch, view) = (&self.watches[kind], self.published.view.as_ref());
            watch.is_asked().then(|| Standing {
                sent: watch.sent,
                answered: watch.answered,
                is_rejected: watch.rejected,
                is_current: view.is_some_and(|view| watch.is_current(view.table(kind))),
            })
        }))
    }

    pub(crate) fn next_demand(&mut self) -> Option<Demand> {
        let unreported = |kind: &ResourceType| self.published.on_demand[*kind] && self.demands[*kind] == UNREPORTED;
        let kind = ResourceType::ALL.into_iter().find(unreported)?;
        self.last_serial += 1;
        self.demands[kind] = self.last_serial;
        Some(Demand { kind, names: self.watches[kind].subscription.list(), serial: self.last_serial })
    }

    /// The next response that is due. Call it when the previous one has left, so that it has the newest state.
    pub(crate) fn poll(&mut self, now: Instant) -> Option<Response> {
        self.watches.0.iter_mut().for_each(|watch| watch.awaited.expire(now));
        if let Some(part) = self.parts.pop_front() {
            return Some(part);
        }
        loop {
            let mut progress = false;
            for kind in ResourceType::ALL {
                match self.step(kind, now) {
                    Step::Send(response) => return Some(response),
                    Step::Progress => progress = true,
                    Step::Idle => {}
                }
            }
            if !progress {
                return None;
            }
        }
    }

    /// When to poll again at the latest, after a poll that gave nothing.
    pub(crate) fn deadline(&self) -> Option<Instant> {
        let answerable = ResourceType::ALL.into_iter().filter(|kind| !self.awaits_view(*kind));
        let waiting = answerable.map(|kind| &self.watches[kind]).filter_map(|watch| match watch.held_since {
            Some(since) => Some(since + PATIENCE),
            None => watch.lingering.iter().map(|leaving| leaving.since + LINGER).min(),
        });
        let earliest = waiting.min()?;
        Some(self.watches.0.iter().filter_map(|watch| watch.awaited.until).fold(earliest, Instant::min))
    }

    fn awaits_view(&self, kind: ResourceType) -> bool {
        self.published.on_demand[kind] && self.demands[kind] > self.published.serial
    }

    fn step(&mut self, kind: ResourceType, now: Instant) -> Step {
        let Some(view) = self.published.view.as_ref().filter(|_| !self.awaits_view(kind)) else { return Step::Idle };
        let (table, watch) = (view.table(kind), &self.watches[kind]);
        if watch.is_current(table) {
            self.watches[kind].held_since = None;
            return Step::Idle;
        }
        let difference = watch.difference(table, now);
        let lists_everything = self.variant == Variant::StateOfTheWorld && kind.is_root();
        let can_remove = self.variant == Variant::Delta || lists_everything;
        let keep = can_remove && !difference.leaving.is_empty() && self.may_still_be_used(kind, view, now);
        let (lingering, released): (Vec<_>, Vec<_>) =
            difference.leaving.into_iter().partition(|leaving| keep && now < leaving.since + LINGER);
        let mut removed = difference.missing;
        removed.extend(released.into_iter().map(|leaving| leaving.name));
        let changed = difference.changed;

        if changed.is_empty() && !(can_remove && (difference.first || !removed.is_empty())) {
            let progress = difference.first || !removed.is_empty() || lingering.len() < watch.lingering.len();
            self.watches[kind].advance(table, lingering);
            return if progress { Step::Progress } else { Step::Idle };
        }
        let patient = watch.held_since.is_none_or(|since| now < since + PATIENCE);
        if patient && (watch.sent - watch.answered >= MAX_UNANSWERED || self.must_wait(kind, &changed, view, now)) {
            self.watches[kind].held_since.get_or_insert(now);
            return Step::Idle;
        }

        let table = table.clone();
        self.watches[kind].advance(&table, lingering);
        self.watches[kind].sent += 1;
        self.note_sent(kind, &changed, now);
        let (resources, version) =
            if lists_everything { self.everything(kind, &table) } else { (changed, table.version()) };
        let limit = if self.published.in_parts && self.variant == Variant::Delta { PART_BYTES } else { usize::MAX };
        self.parts =
            Response::in_parts(kind, self.variant, (version, self.watches[kind].sent), resources, &removed, limit);
        self.parts.pop_front().map_or(Step::Progress, Step::Send)
    }

    /// All that the client is to have, with the version that a table of just those resources would have.
    fn everything(&self, kind: ResourceType, table: &Table) -> (Vec<Resource>, Version) {
        let watch = &self.watches[kind];
        let lingering = watch.lingering.iter().filter_map(|leaving| leaving.resource.as_ref());
        let resources: Vec<_> = watch.subscribed(table).chain(lingering).cloned().collect();
        let version = Version::of(resources.iter().map(Resource::hash).fold(0, u128::wrapping_add));
        (resources, version)
    }
}
