//! Make before break: what a response waits for, and what a removal waits for.

use tokio::time::Instant;

use super::Session;
use crate::names::Bits;
use crate::resource::ResourceType::{
    self, Address, Authorization, Cluster, Endpoints, Listener, Model, NameTable, Route, Secret, TrustBundle,
};
use crate::resource::{Resource, View};

impl Session {
    /// Whether these resources would send traffic to a cluster that the client cannot use yet.
    pub(super) fn must_wait(&self, kind: ResourceType, changed: &[Resource], view: &View, now: Instant) -> bool {
        if !matches!(kind, Listener | Route) {
            return false;
        }
        let unready = self.unready_clusters(view, now);
        !unready.is_empty() && changed.iter().any(|resource| resource.needed(Cluster).any(|id| unready.contains(id)))
    }

    fn unready_clusters(&self, view: &View, now: Instant) -> Bits {
        let (watch, table) = (&self.watches[Cluster], view.table(Cluster));
        let endpoints = self.watches[Endpoints].awaited.within(view.table(Endpoints));
        let mut coming = watch.awaited.within(table);
        if watch.held_since.is_some() {
            for cluster in watch.difference(table, now).changed {
                coming.insert(cluster.id());
            }
        }
        if coming.is_empty() && endpoints.is_empty() {
            return coming;
        }
        let unready = |cluster: &&Resource| {
            coming.contains(cluster.id()) || cluster.needed(Endpoints).any(|id| endpoints.contains(id))
        };
        watch.subscribed(table).filter(unready).map(Resource::id).collect()
    }

    /// Records what the client will need, now that it is sent these new or changed resources.
    pub(super) fn note_sent(&mut self, kind: ResourceType, changed: &[Resource], now: Instant) {
        let needed = |kind| changed.iter().flat_map(move |resource| resource.needed(kind));
        match kind {
            Cluster => {
                self.watches[Cluster].awaited.expect(changed.iter().map(Resource::id), now);
                let endpoints = &mut self.watches[Endpoints];
                endpoints.awaited.expect(needed(Endpoints), now);
                // Envoy keeps a changed cluster warming until its endpoints come again, and does not ask for them.
                let again: Vec<_> = needed(Endpoints).filter(|id| endpoints.subscription.covers(*id)).collect();
                endpoints.subscription.owed.extend(again);
            }
            Listener => {
                // The old listener serves until the new one has its routes. Routes and secrets that Envoy already
                // has pass to the new one, and need not be sent again.
                let routes = &mut self.watches[Route];
                routes.awaited.expect(needed(Route).filter(|id| !routes.subscription.covers(*id)), now);
            }
            Endpoints | Route | Secret | NameTable | TrustBundle | Model | Authorization | Address => {}
        }
        let watch = &mut self.watches[kind];
        watch.awaited.sent(changed, watch.sent);
    }

    /// Whether the client may still have something that needs resources of this type that have left the view.
    pub(super) fn may_still_be_used(&self, kind: ResourceType, view: &View, now: Instant) -> bool {
        let users: &[_] = match kind {
            Cluster => &[Listener, Route],
            Endpoints => &[Cluster],
            Route => &[Listener],
            // Withdrawing a secret never waits.
            Listener | Secret | NameTable | TrustBundle | Model | Authorization | Address => &[],
        };
        users.iter().any(|user| !self.is_settled(*user, view, now))
    }

    /// Whether the client has accepted all that it wants of the view. A rejection stands until its next acknowledgement.
    pub(crate) fn has_accepted_view(&self, now: Instant) -> bool {
        let Some(view) = &self.published.view else { return false };
        // A client need not ask again for every type that it had, and is not waited for until it does.
        let mut asked = ResourceType::ALL.into_iter().filter(|kind| self.watches[*kind].is_asked());
        asked.all(|kind| !self.watches[kind].rejected && !self.awaits_view(kind) && self.is_settled(kind, view, now))
    }

    /// Whether the client has acknowledged exactly what the view has.
    fn is_settled(&self, kind: ResourceType, view: &View, now: Instant) -> bool {
        let (watch, table) = (&self.watches[kind], view.table(kind));
        let yet_to_resume = self.resumed && !watch.is_asked() && !table.is_empty();
        !yet_to_resume
            && watch.answered == watch.sent
            && watch.awaited.within(table).is_empty()
            && (watch.is_current(table) || watch.difference(table, now).is_empty())
    }
}
