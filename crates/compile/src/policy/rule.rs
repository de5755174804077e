//! Which DestinationRule a proxy applies to a service.

use std::sync::Arc;

use lateen_api::{Kind, Labels, ResourceId};
use lateen_model::{Host, Origin, ServiceKey, Text};
use lateen_reactive::Collection;

use super::{Policy, TlsPolicy, traffic::Layers};
use crate::{
    Cx,
    proxy::{Namespaces, Selector, selector, selects_proxy},
    spot::Spot,
    store::{self, Age, object},
    visibility::Visibility,
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Rule {
    pub(crate) age: Age,
    pub(crate) host: Host,
    pub(crate) visibility: Visibility,
    pub(crate) selector: Option<Selector>,
    pub(crate) merge: bool,
    pub(crate) policy: Option<Layers>,
    pub(crate) subsets: Vec<Subset>,
    pub(crate) origin: Origin,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Subset {
    pub(crate) name: Text,
    pub(crate) labels: Labels,
    policy: Option<Layers>,
}

/// Subsets that were removed a moment ago, each in what is left of its rule. See `grace`.
pub(crate) struct Lingering;

impl Collection for Lingering {
    type Key = (ResourceId, Text);
    type Value = Arc<Rule>;
}

impl Rule {
    pub(crate) fn subset(&self, name: &str) -> Option<&Subset> {
        self.subsets.iter().find(|subset| subset.name == name)
    }

    /// The policy for a port of a subset, or of the whole service if `subset` is empty.
    pub(crate) fn policy_for(&self, port: u16, subset: &str) -> Policy {
        let layers = [self.policy.as_ref(), self.subset(subset).and_then(|subset| subset.policy.as_ref())];
        layers.into_iter().flatten().fold(Policy::default(), |under, layers| layers.on_port(port, under))
    }

    pub(crate) fn tls_policies(&self) -> impl Iterator<Item = &TlsPolicy> {
        let layers = self.policy.iter().chain(self.subsets.iter().filter_map(|subset| subset.policy.as_ref()));
        layers.flat_map(Layers::policies).filter_map(|policy| policy.tls.as_ref())
    }

    fn reaches_proxy(&self, cx: &Cx) -> bool {
        self.visibility.includes_proxy(cx) && selects_proxy(cx, self.selector.as_ref())
    }

    /// Takes what a younger rule for the same host may add.
    fn absorb(&mut self, younger: &Self) {
        if self.merge && !younger.merge {
            return;
        }
        let merge = self.merge;
        let combine = |own: &mut Option<Layers>, other: &Option<Layers>| match (own.as_mut(), other) {
            (Some(own), Some(other)) if merge => own.merge(other),
            (None, _) => own.clone_from(other),
            _ => {}
        };
        combine(&mut self.policy, &younger.policy);
        for subset in &younger.subsets {
            match self.subsets.iter_mut().find(|own| own.name == subset.name) {
                Some(own) if merge => combine(&mut own.policy, &subset.policy),
                Some(_) => {}
                None => self.subsets.push(subset.clone()),
            }
        }
    }
}

pub(crate) fn rule(cx: &Cx, id: &ResourceId) -> Option<Arc<Rule>> {
    let object = object!(cx, DestinationRule, id)?;
    let spot = Spot::usable(Kind::DestinationRule, &object, &["trafficPolicy", "subsets"])?;
    let layers =
        |spot: &Spot, policy: &Option<_>| policy.as_ref().map(|it| Layers::of(&spot.field("trafficPolicy"), it));
    let mut subsets: Vec<Subset> = Vec::new();
    for (spot, subset) in spot.items("subsets", &object.spec.subsets) {
        if spot.is_sound_except(&["trafficPolicy"]) && subsets.iter().all(|known| known.name != subset.name) {
            let policy = layers(&spot, &subset.traffic_policy);
            subsets.push(Subset { name: subset.name.clone(), labels: subset.labels.clone(), policy });
        }
    }
    let selector = selector(object.spec.workload_selector.as_ref().map(|chosen| &chosen.match_labels));
    let default_export = &store::mesh(cx).spec.default_destination_rule_export_to;
    Some(Arc::new(Rule {
        age: Age::of(id.kind, &object.meta),
        host: store::qualified_host(cx, &id.namespace, &object.spec.host),
        visibility: match selector {
            Some(_) => Visibility::only(&id.namespace),
            None => Visibility::exported_to(&object.spec.export_to, default_export, &id.namespace),
        },
        selector,
        merge: store::wants_merge(&object.meta),
        policy: layers(&spot, &object.spec.traffic_policy),
        subsets,
        origin: spot.origin(),
    }))
}

pub(super) fn by_host(cx: &Cx, id: &ResourceId) -> Vec<(Host, Age)> {
    Vec::from_iter(cx.get(rule, id).map(|rule| (rule.host.shelf(), rule.age.clone())))
}

pub(super) fn lingering_by_host(cx: &Cx, key: &(ResourceId, Text)) -> Vec<(Host, (ResourceId, Text))> {
    Vec::from_iter(cx.input::<Lingering>(key).map(|rule| (rule.host.shelf(), key.clone())))
}

/// Every rule whose host covers `host`, from any namespace.
pub(crate) fn rules_covering(cx: &Cx, host: &Host) -> Vec<Arc<Rule>> {
    let ages = host.shelves().flat_map(|shelf| cx.lookup(by_host, &shelf).to_vec());
    ages.filter_map(|age| cx.get(rule, &age.id())).filter(|rule| rule.host.covers(host)).collect()
}

/// The proxy's own namespace is searched first, then the service's, then the root namespace. In the first that has
/// any rule, those with the closest host count: the ones that select the proxy, then the others, oldest first.
pub(crate) fn rule_for(cx: &Cx, service: &ServiceKey) -> Option<Arc<Rule>> {
    let rules = rules_covering(cx, &service.host);
    let lingering = service.host.shelves().flat_map(|shelf| cx.lookup(lingering_by_host, &shelf).to_vec());
    let lingering = lingering.filter(|(id, _)| cx.get(store::is_discovered, &id.namespace));
    let lingering: Vec<_> = lingering.filter_map(|key| cx.input::<Lingering>(&key)).collect();
    if rules.is_empty() && lingering.is_empty() {
        return None;
    }

    // Being in the service's or the root namespace changes nothing about their public rules, so that is not asked.
    let root = store::mesh(cx).spec.root_namespace.clone();
    let is_general = |rule: &Rule| {
        rule.visibility == Visibility::Everywhere && [&service.namespace, &root].contains(&rule.age.namespace())
    };
    let particular = rules.iter().chain(&lingering).filter(|rule| !is_general(rule));
    let own = particular.map(|rule| rule.age.namespace().clone()).collect::<Namespaces>().of_proxy(cx);
    let tier = |rule: &Rule| match rule.age.namespace() {
        namespace if Some(namespace) == own.as_ref() && (*namespace != root || !is_general(rule)) => Some(0),
        namespace if *namespace == service.namespace => Some(1),
        namespace if *namespace == root => Some(2),
        _ => None,
    };

    let mut reaching: Vec<_> = rules.iter().filter(|rule| tier(rule).is_some() && rule.reaches_proxy(cx)).collect();
    let closeness = |rule: &Rule| (tier(rule), std::cmp::Reverse(rule.host.specificity()));
    reaching.sort_by_key(|rule| (closeness(rule), rule.selector.is_none(), &rule.age));
    let mut effective = reaching.first().map(|first| Arc::clone(first));
    if let Some(effective) = &mut effective {
        let peers = reaching[1..].iter().take_while(|rule| closeness(rule) == closeness(reaching[0]));
        for peer in peers.filter(|peer| peer.selector.is_none() || peer.selector == reaching[0].selector) {
            Arc::make_mut(effective).absorb(peer);
        }
    }

    for left in
        lingering.iter().filter(|it| it.host.covers(&service.host) && tier(it).is_some() && it.reaches_proxy(cx))
    {
        let effective = effective.get_or_insert_with(|| left.clone());
        let missing: Vec<_> = left.subsets.iter().filter(|it| effective.subset(&it.name).is_none()).cloned().collect();
        Arc::make_mut(effective).subsets.extend(missing);
    }
    effective
}
