//! Which proxies a policy applies to.

use lateen_api::{
    Kind, Resource, ResourceId,
    gateway_api::GROUP,
    istio::{MatchLabels, TargetRef},
};
use lateen_model::Text;

use crate::{
    Cx,
    ambient::{WAYPOINT_CLASS, own_gateway},
    gateway::runs,
    proxy::{IsWaypoint, NamespaceOf, Selector, selector, selects_proxy},
    store::{self, Age},
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Reach {
    /// In its own namespace or, from the root namespace, in all.
    Selected(Option<Selector>),
    /// The proxies of Gateways, and the waypoints of a GatewayClass, of Services and of ServiceEntries.
    Targets(Vec<ResourceId>),
}

impl Reach {
    fn new(namespace: &str, chosen: &Option<MatchLabels>, one: &Option<TargetRef>, many: &[TargetRef]) -> Self {
        if one.is_none() && many.is_empty() {
            return Self::Selected(selector(chosen.as_ref().map(|chosen| &chosen.match_labels)));
        }
        Self::Targets(one.iter().chain(many).filter_map(|it| target(namespace, it)).collect())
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
            // The workloads behind a waypoint enforce these themselves.
            Self::Selected(selector) => !cx.ask(IsWaypoint) && selects_proxy(cx, selector.as_ref()),
            Self::Targets(targets) if cx.ask(IsWaypoint) => own_gateway(cx).is_some_and(|own| {
                targets.iter().any(|it| *it == own || it.kind == Kind::GatewayClass && it.name == WAYPOINT_CLASS)
            }),
            Self::Targets(targets) => targets.iter().any(|it| it.kind == Kind::KubeGateway && runs(cx, it)),
        }
    }
}

/// What a policy in `namespace` refers to.
pub(crate) fn target(namespace: &str, TargetRef { group, kind, name, .. }: &TargetRef) -> Option<ResourceId> {
    Some(match (group.as_str(), kind.as_str()) {
        (GROUP, "Gateway") => store::id(Kind::KubeGateway, namespace, name),
        (GROUP, "GatewayClass") => store::id(Kind::GatewayClass, "", name),
        ("" | "core", "Service") => store::id(Kind::Service, namespace, name),
        ("networking.istio.io", "ServiceEntry") => store::id(Kind::ServiceEntry, namespace, name),
        _ => return None,
    })
}

pub(crate) fn by_namespace(cx: &Cx, id: &ResourceId) -> Vec<((Kind, Text), Age)> {
    Vec::from_iter(store::resource(cx, id).map(|it| ((id.kind, id.namespace.clone()), Age::of(id.kind, it.meta()))))
}

/// The root namespace's first, then oldest first.
pub(super) fn applying(cx: &Cx, kind: Kind, sources: &[ResourceId]) -> Vec<ResourceId> {
    let mut namespaces = vec![store::mesh(cx).spec.root_namespace.clone(), cx.ask(NamespaceOf)];
    namespaces.dedup();
    // A service may be in another namespace than its waypoint. From there, only what targets it counts.
    let reaching = namespaces.clone();
    namespaces.extend(sources.first().map(|it| it.namespace.clone()).filter(|it| !reaching.contains(it)));
    let ids = namespaces.into_iter().flat_map(|namespace| cx.lookup(by_namespace, &(kind, namespace)).to_vec());
    let applies = |id: &ResourceId| match cx.get(Reach::of, id) {
        Some(Reach::Targets(targets)) if targets.iter().any(|it| sources.contains(it)) => true,
        reach => reaching.contains(&id.namespace) && reach.is_some_and(|reach| reach.covers_proxy(cx)),
    };
    ids.map(|age| age.id()).filter(applies).collect()
}
