//! The one stateful stage: it lets a subset and the routes that name it change in either order without a failure.
//!
//! A subset that is removed while a route names it lingers, and a route edit that names a missing subset waits, each
//! for at most [`GRACE`]. Nothing else is ever delayed, and what is stored at start-up applies at once.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

use lateen_api::{Kind, Object, Resource, ResourceId, istio::VirtualService};
use lateen_model::{Host, Text};

use crate::{
    Cx, Engine,
    policy::{Lingering, Rule, rule, rules_covering},
    store::{self, Resources},
};

pub const GRACE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct Grace {
    held: BTreeMap<ResourceId, (Instant, Arc<Object<VirtualService>>)>,
    lingering: BTreeMap<(ResourceId, Text), Instant>,
}

impl Grace {
    pub(crate) fn apply(
        &mut self,
        engine: &mut Engine,
        changes: Vec<(ResourceId, Option<Resource>)>,
        now: Instant,
    ) -> Vec<ResourceId> {
        let mut written = Vec::new();
        let rules = changes.iter().map(|(id, _)| id).filter(|id| id.kind == Kind::DestinationRule);
        let before: Vec<_> = engine.read(|cx| rules.filter_map(|id| Some((id.clone(), in_use(cx, id)?))).collect());
        for (id, resource) in changes {
            let waiting = self.held.remove(&id);
            match resource {
                Some(Resource::VirtualService(new)) => {
                    self.held.insert(id, (waiting.map_or(now + GRACE, |(deadline, _)| deadline), new));
                }
                other => {
                    engine.set::<Resources>(&id, other);
                    written.push(id);
                }
            }
        }
        for (id, old) in before {
            self.keep_removed_subsets(engine, id, &old, now);
        }

        let due = |id: &ResourceId, (deadline, new): &mut (Instant, Arc<_>)| {
            *deadline <= now || !engine.read(|cx| must_wait(cx, id, new))
        };
        for (id, (_, new)) in self.held.extract_if(.., due).collect::<Vec<_>>() {
            engine.set::<Resources>(&id, Some(Resource::VirtualService(new)));
            written.push(id);
        }
        for (key, _) in self.lingering.extract_if(.., |_, deadline| *deadline <= now) {
            engine.set::<Lingering>(&key, None);
        }
        written
    }

    /// When something that is being held or kept must be let go.
    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.held.values().map(|(deadline, _)| deadline).chain(self.lingering.values()).min().copied()
    }

    fn keep_removed_subsets(&mut self, engine: &mut Engine, id: ResourceId, old: &Rule, now: Instant) {
        let new = engine.read(|cx| cx.get(rule, &id));
        // A rule that now reaches other proxies or another host takes its subsets along at once.
        if new.as_ref().is_some_and(|new| {
            (&new.host, &new.visibility, &new.selector) != (&old.host, &old.visibility, &old.selector)
        }) {
            for (key, _) in self.lingering.extract_if(.., |(rule, _), _| *rule == id) {
                engine.set::<Lingering>(&key, None);
            }
            return;
        }
        for subset in
            old.subsets.iter().filter(|subset| new.as_ref().is_none_or(|new| new.subset(&subset.name).is_none()))
        {
            let key = (id.clone(), subset.name.clone());
            engine.set::<Lingering>(
                &key,
                Some(Arc::new(Rule { policy: None, subsets: vec![subset.clone()], ..old.clone() })),
            );
            self.lingering.insert(key, now + GRACE);
        }
    }
}

/// The rule with only the subsets that a route names.
fn in_use(cx: &Cx, id: &ResourceId) -> Option<Rule> {
    let mut rule = Rule::clone(&*cx.get(rule, id)?);
    let host = rule.host.clone();
    rule.subsets.retain(|subset| cx.lookup(by_subset, &subset.name).iter().any(|named| host.covers(named)));
    Some(rule)
}

/// The hosts of which each subset name is used.
fn by_subset(cx: &Cx, id: &ResourceId) -> Vec<(Text, Host)> {
    match cx.input::<Resources>(id) {
        Some(Resource::VirtualService(object)) => subsets_named(cx, &object).into_iter().collect(),
        _ => Vec::new(),
    }
}

pub(crate) fn add_indexes(engine: &mut Engine) {
    engine.index::<Resources, _, _>(by_subset, |id| id.kind == Kind::VirtualService);
}

fn subsets_named(cx: &Cx, Object { meta, spec, .. }: &Object<VirtualService>) -> BTreeSet<(Text, Host)> {
    let http = spec.http.iter().flat_map(|route| &route.route).map(|leg| &leg.destination);
    let streams = spec.tls.iter().flat_map(|route| &route.route).chain(spec.tcp.iter().flat_map(|route| &route.route));
    let destinations = http.chain(streams.map(|leg| &leg.destination)).filter(|it| !it.subset.is_empty());
    destinations.map(|it| (it.subset.clone(), store::qualified_host(cx, &meta.namespace, &it.host))).collect()
}

/// Whether an edit newly names a subset that no rule has. One that changes where the routes apply never waits.
fn must_wait(cx: &Cx, id: &ResourceId, new: &Object<VirtualService>) -> bool {
    let mut named = subsets_named(cx, new);
    if let Some(Resource::VirtualService(old)) = cx.input::<Resources>(id) {
        if (&old.spec.hosts, &old.spec.gateways, &old.spec.export_to)
            != (&new.spec.hosts, &new.spec.gateways, &new.spec.export_to)
        {
            return false;
        }
        named = &named - &subsets_named(cx, &old);
    }
    named.iter().any(|(subset, host)| rules_covering(cx, host).iter().all(|rule| rule.subset(subset).is_none()))
}
