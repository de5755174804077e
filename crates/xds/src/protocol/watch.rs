//! One type on one stream: what the client has, and how a table differs from that.

use tokio::time::Instant;

use super::awaited::Awaited;
use super::request::{MAX_NAMES, Request, too_many_names};
use super::subscription::{Subscription, WILDCARD};
use crate::Uptake;
use crate::grpc::Status;
use crate::names::{Bits, Name, NameId};
use crate::resource::{Resource, ResourceType, SINGLETON, Table, Variant, Version};

/// The client has the subscribed part of `cursor`, less what it is owed, and also what is `lingering`.
#[derive(Default)]
pub(super) struct Watch {
    pub(super) phase: Phase,
    pub(super) subscription: Subscription,
    cursor: Table,
    pub(super) lingering: Vec<Leaving>,
    /// Nonces count the responses.
    pub(super) sent: u64,
    pub(super) answered: u64,
    /// Whether the last answer was a rejection.
    pub(super) rejected: bool,
    pub(super) awaited: Awaited,
    pub(super) held_since: Option<Instant>,
}

#[derive(Default)]
pub(super) enum Phase {
    #[default]
    Unasked,
    Unanswered(Claims),
    Running,
}

/// What the client says that it has from an earlier stream.
#[derive(Default)]
pub(super) struct Claims {
    /// Sorted by the names' numbers.
    resources: Vec<(Name, Option<Version>)>,
    table: Option<Version>,
}

/// A resource that the client has and the view does not.
#[derive(Clone)]
pub(super) struct Leaving {
    pub(super) name: Name,
    /// `None` if the client got it on an earlier stream.
    pub(super) resource: Option<Resource>,
    pub(super) since: Instant,
}

#[derive(Default)]
pub(super) struct Difference {
    pub(super) changed: Vec<Resource>,
    pub(super) leaving: Vec<Leaving>,
    /// Asked for, but not in the view.
    pub(super) missing: Vec<Name>,
    /// The client waits for a first response, even an empty one.
    pub(super) first: bool,
}

impl Difference {
    pub(super) fn is_empty(&self) -> bool {
        !self.first && self.changed.is_empty() && self.leaving.is_empty() && self.missing.is_empty()
    }
}

impl Claims {
    fn new(kind: ResourceType, request: &Request<'_>) -> Self {
        // A cluster may have arrived just before the old stream broke. Envoy keeps it warming until its endpoints
        // come again, and does not say so.
        // Having a trust bundle is not having applied it, which only an acknowledgement says.
        let believed = !matches!(kind, ResourceType::Endpoints | ResourceType::TrustBundle);
        let version = |text| Version::parse(text).filter(|_| believed);
        let mut resources: Vec<_> = request.held.iter().map(|(name, text)| (Name::new(name), version(text))).collect();
        resources.sort_by_key(|(name, _)| name.id());
        // A table's version says nothing about which of its names the client had asked for.
        Self {
            resources,
            table: version(request.version)
                .filter(|_| kind.is_root() && matches!(request.subscribe[..], [] | [WILDCARD])),
        }
    }

    fn find(&self, id: NameId) -> Option<Option<Version>> {
        self.resources.binary_search_by_key(&id, |(name, _)| name.id()).ok().map(|index| self.resources[index].1)
    }
}

impl Watch {
    pub(super) fn is_asked(&self) -> bool {
        !matches!(self.phase, Phase::Unasked)
    }

    /// Says whether the subscription changed.
    pub(super) fn receive(
        &mut self,
        kind: ResourceType,
        variant: Variant,
        request: &Request<'_>,
    ) -> Result<bool, Status> {
        let first = !self.is_asked();
        // A stale nonce makes a request no acknowledgement of newer responses, but its names are still the latest.
        let changed = match variant {
            Variant::Delta => self.subscription.amend(request, first && kind.is_root()),
            Variant::StateOfTheWorld => self.subscription.replace(request, kind.is_root()),
        };
        if self.subscription.names.len().max(self.subscription.owed.len()) > MAX_NAMES {
            return Err(too_many_names());
        }
        match &mut self.phase {
            Phase::Unasked => self.phase = Phase::Unanswered(Claims::new(kind, request)),
            Phase::Unanswered(claims) if changed => {
                claims.resources.iter_mut().for_each(|claim| claim.1 = None);
                claims.table = None;
            }
            _ => {}
        }
        if let Some(nonce) = request.nonce.parse().ok().filter(|nonce| (self.answered + 1..=self.sent).contains(nonce))
        {
            self.answered = nonce;
            self.rejected = request.rejection.is_some();
            self.awaited.answered(nonce);
        }
        Ok(first || changed)
    }

    /// Only for a type whose one resource is [`SINGLETON`].
    pub(super) fn uptake(&self) -> Uptake {
        let names = &self.subscription.names;
        if !self.subscription.wildcard && (names.is_empty() || !names.contains(Name::new(SINGLETON).id())) {
            Uptake::Unsubscribed
        } else if self.sent == 0 || self.answered < self.sent || self.subscription.owes_anything() {
            Uptake::Pending
        } else if self.rejected {
            Uptake::Rejected
        } else {
            Uptake::Acknowledged(self.cursor.version())
        }
    }

    pub(super) fn is_current(&self, table: &Table) -> bool {
        match self.phase {
            Phase::Unasked => true,
            Phase::Unanswered(_) => false,
            Phase::Running => self.cursor == *table && self.lingering.is_empty() && !self.subscription.owes_anything(),
        }
    }

    pub(super) fn difference(&self, table: &Table, now: Instant) -> Difference {
        match &self.phase {
            Phase::Unasked => Difference::default(),
            Phase::Unanswered(claims) => self.difference_from_claims(claims, table, now),
            Phase::Running => self.difference_from_cursor(table, now),
        }
    }

    fn difference_from_claims(&self, claims: &Claims, table: &Table, now: Instant) -> Difference {
        if claims.table == Some(table.version()) {
            return Difference::default();
        }
        let present: Bits = table.iter().map(Resource::id).collect();
        let gone = claims.resources.iter().filter(|(name, _)| !present.contains(name.id()));
        Difference {
            changed: self
                .subscribed(table)
                .filter(|new| claims.find(new.id()) != Some(Some(new.version())))
                .cloned()
                .collect(),
            leaving: gone.map(|(name, _)| Leaving { name: name.clone(), resource: None, since: now }).collect(),
            missing: self.subscription.owed.names(|id| !present.contains(id) && claims.find(id).is_none()),
            first: true,
        }
    }

    /// Reads only the pages that differ, unless something is owed.
    fn difference_from_cursor(&self, table: &Table, now: Instant) -> Difference {
        let subscription = &self.subscription;
        let (old, new) = (self.cursor.unshared(table), table.unshared(&self.cursor));
        let lingering = self.lingering.iter().filter_map(|leaving| leaving.resource.as_ref());
        let mut had: Vec<_> = old.iter().copied().chain(lingering).map(Resource::hash).collect();
        had.sort_unstable();
        let modified =
            new.iter().filter(|new| subscription.covers(new.id()) && had.binary_search(&new.hash()).is_err());

        let staying: Bits = new.iter().map(|new| new.id()).collect();
        let leaves = |id| !staying.contains(id) && subscription.covers(id) && !subscription.owed.contains(id);
        let mut leaving: Vec<_> = self.lingering.iter().filter(|old| leaves(old.name.id())).cloned().collect();
        leaving.extend(old.into_iter().filter(|old| leaves(old.id())).map(|old| Leaving {
            name: old.interned_name().clone(),
            resource: Some(old.clone()),
            since: now,
        }));

        if !subscription.owes_anything() {
            return Difference { changed: modified.map(|new| (*new).clone()).collect(), leaving, ..Default::default() };
        }
        let modified: Bits = modified.map(|new| new.id()).collect();
        let present: Bits = table.iter().map(Resource::id).collect();
        let due = self.subscribed(table).filter(|new| modified.contains(new.id()) || subscription.owes(new.id()));
        let missing = subscription.owed.names(|id| !present.contains(id));
        Difference { changed: due.cloned().collect(), leaving, missing, first: false }
    }

    pub(super) fn subscribed<'a>(&self, table: &'a Table) -> impl Iterator<Item = &'a Resource> {
        table.iter().filter(|resource| self.subscription.covers(resource.id()))
    }

    /// Records that the client now has the table, and `lingering` besides.
    pub(super) fn advance(&mut self, table: &Table, lingering: Vec<Leaving>) {
        self.phase = Phase::Running;
        self.cursor = table.clone();
        self.lingering = lingering;
        self.held_since = None;
        self.subscription.settle();
    }
}
