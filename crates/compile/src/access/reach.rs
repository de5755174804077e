//! Which proxies a policy applies to.

use lateen_api::{
    Kind, Resource, ResourceId,
    gateway_api::GROUP,
    istio::{MatchLabels, TargetRef},
};
use lateen_model::Text;

use crate::{
    Cx,
    gateway::runs,
    proxy::{NamespaceOf, Selector, selector, selects_proxy},
    store::{self, Age},
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Reach {
    /// In its own namespace or, from the root namespace, in all.
    Selected(Option<Selector>),
    /// The proxies of these Gateways. Its other targets are for waypoints.
    Gateways(Vec<ResourceId>),
}

impl Reach {
    fn new(namespace: &str, chosen: &Option<MatchLabels>, one: &Option<TargetRef>, many: &[TargetRef]) -> Self {
        if one.is_none() && many.is_empty() {
            return Self::Selected(selector(chosen.as_ref().map(|chosen| &chosen.match_labels)));
        }
        let gateways = one.iter().chain(many).filter(|target| target.group == GROUP && target.kind == "Gateway");
        Self::Gateways(gateways.map(|target| store::id(Kind::KubeGateway, namespace, &target.name)).collect())
    }

    pub(crate) fn of(cx: &Cx, id: &ResourceId) -> Option<Self> {
        match store::resource(cx, id)? {
            Resource::AuthorizationPolicy(it) => {
                Some(Self::new(&id.namespace, &it.spec.selector, &it.spec.target_ref, &it.spec.target_refs))
            }
            Resource::RequestAuthentication(it) => {
                Some(Self::new(&id.namespace, &it.spec.selector, &it.spec.target_ref, &it.spec.target_refs))
            }
            Resource::Telemetry(it) => {
                Some(Self::new(&id.namespace, &it.spec.selector, &it.spec.target_ref, &it.spec.target_refs))
            }
            _ => None,
        }
    }

    /// For a proxy in a namespace that the policy reaches.
    pub(crate) fn covers_proxy(&self, cx: &Cx) -> bool {
        match self {
            Self::Selected(selector) => selects_proxy(cx, selector.as_ref()),
            Self::Gateways(gateways) => gateways.iter().any(|gateway| runs(cx, gateway)),
        }
    }
}

pub(crate) fn by_namespace(cx: &Cx, id: &ResourceId) -> Vec<((Kind, Text), Age)> {
    Vec::from_iter(store::resource(cx, id).map(|it| ((id.kind, id.namespace.clone()), Age::of(id.kind, it.meta()))))
}

/// The root namespace's first, then oldest first.
pub(super) fn applying(cx: &Cx, kind: Kind) -> Vec<ResourceId> {
    let mut namespaces = vec![store::mesh(cx).spec.root_namespace.clone(), cx.ask(NamespaceOf)];
    namespaces.dedup();
    let ids = namespaces.into_iter().flat_map(|namespace| cx.lookup(by_namespace, &(kind, namespace)).to_vec());
    let applies = |id: &ResourceId| cx.get(Reach::of, id).is_some_and(|reach| reach.covers_proxy(cx));
    ids.map(|age| age.id()).filter(applies).collect()
}
