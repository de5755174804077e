//! PeerAuthentication: whether a workload's port takes mutual TLS, plaintext or both.

use std::{collections::BTreeMap, sync::Arc};

use lateen_api::{
    Kind, Labels, ResourceId,
    istio::{self, MutualTlsMode},
};
use lateen_model::{Origin, Text};
use lateen_reactive::Hashed;

use crate::{
    Cx,
    proxy::{NamespaceOf, Selector, selector, selects_proxy},
    spot::Spot,
    store::{self, Age, object},
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum MutualTls {
    Disabled,
    #[default]
    Permissive,
    Strict,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Modes {
    pub(crate) general: MutualTls,
    /// By the workload's own port numbers.
    pub(crate) ports: BTreeMap<u16, MutualTls>,
}

impl Modes {
    pub(crate) fn on_port(&self, port: u16) -> MutualTls {
        self.ports.get(&port).copied().unwrap_or(self.general)
    }
}

/// What is absent is inherited.
#[derive(Debug, PartialEq)]
pub(crate) struct PeerPolicy {
    pub(crate) age: Age,
    pub(crate) selector: Option<Selector>,
    general: Option<MutualTls>,
    ports: BTreeMap<u16, MutualTls>,
}

impl PeerPolicy {
    /// Istio ignores such a policy, even for the root namespace's own workloads.
    pub(crate) fn selects_in_root(&self, cx: &Cx) -> bool {
        self.selector.is_some() && *self.age.namespace() == store::mesh(cx).spec.root_namespace
    }
}

pub(crate) fn peer_policy(cx: &Cx, id: &ResourceId) -> Option<Arc<PeerPolicy>> {
    let object = object!(cx, PeerAuthentication, id)?;
    let spot = Spot::usable(Kind::PeerAuthentication, &object, &["mtls", "portLevelMtls"])?;
    // A mode that cannot be read may have been STRICT, so it is.
    let mode = |spot: Spot, setting: Option<&istio::MutualTls>| match setting.map(|setting| setting.mode) {
        _ if !spot.is_sound() => Some(MutualTls::Strict),
        Some(MutualTlsMode::Strict) => Some(MutualTls::Strict),
        Some(MutualTlsMode::Permissive) => Some(MutualTls::Permissive),
        Some(MutualTlsMode::Disable) => Some(MutualTls::Disabled),
        Some(MutualTlsMode::Unset) | None => None,
    };
    let selector = selector(object.spec.selector.as_ref().map(|chosen| &chosen.match_labels));
    let ports = object.spec.port_level_mtls.iter().filter(|(port, _)| selector.is_some() && **port != 0);
    let ports = ports.filter_map(|(port, setting)| {
        Some((*port, mode(spot.field("portLevelMtls").key(&port.to_string()), Some(setting))?))
    });
    Some(Arc::new(PeerPolicy {
        age: Age::of(id.kind, &object.meta),
        general: mode(spot.field("mtls"), object.spec.mtls.as_ref()),
        ports: ports.collect(),
        selector,
    }))
}

pub(super) fn by_namespace(cx: &Cx, id: &ResourceId) -> Vec<(Text, Age)> {
    Vec::from_iter(cx.get(peer_policy, id).map(|policy| (id.namespace.clone(), policy.age.clone())))
}

/// Oldest first.
pub(crate) fn peer_policies_in(cx: &Cx, namespace: &Text) -> Arc<[Arc<PeerPolicy>]> {
    cx.lookup(by_namespace, namespace).iter().filter_map(|age| cx.get(peer_policy, &age.id())).collect()
}

/// The one that sets the mode of workloads that no policy selects.
fn inherited_policy(cx: &Cx, namespace: &Text) -> Option<Arc<PeerPolicy>> {
    let of = |namespace| {
        let oldest = cx.get(peer_policies_in, namespace).iter().find(|policy| policy.selector.is_none()).cloned();
        oldest.filter(|policy| policy.general.is_some())
    };
    let root = store::mesh(cx).spec.root_namespace.clone();
    of(namespace).or_else(|| of(&root))
}

fn modes_of_namespace(cx: &Cx, namespace: &Text) -> MutualTls {
    inherited_policy(cx, namespace).and_then(|policy| policy.general).unwrap_or_default()
}

fn own_policy(cx: &Cx, namespace: &Text) -> Option<Arc<PeerPolicy>> {
    let is_own = |policy: &&Arc<PeerPolicy>| {
        !policy.selects_in_root(cx) && policy.selector.is_some() && selects_proxy(cx, policy.selector.as_ref())
    };
    cx.get(peer_policies_in, namespace).iter().find(is_own).cloned()
}

pub(crate) fn modes(cx: &Cx, namespace: &Text, own: Option<Arc<PeerPolicy>>) -> Modes {
    let inherited = cx.get(modes_of_namespace, namespace);
    match own {
        Some(policy) => Modes { general: policy.general.unwrap_or(inherited), ports: policy.ports.clone() },
        None => Modes { general: inherited, ports: BTreeMap::new() },
    }
}

/// Those with a selector, by its first label.
type ByLabel = BTreeMap<(Text, Text), Vec<Arc<PeerPolicy>>>;

/// As [`own_policy`], without reading every policy of the namespace.
pub(crate) fn policy_of_labels(cx: &Cx, namespace: &Text, labels: &Labels) -> Option<Arc<PeerPolicy>> {
    fn by_label(cx: &Cx, namespace: &Text) -> Arc<ByLabel> {
        let mut filed = ByLabel::new();
        for policy in cx.get(peer_policies_in, namespace).iter().filter(|policy| !policy.selects_in_root(cx)) {
            if let Some((key, value)) = policy.selector.as_ref().and_then(|selector| selector.iter().next()) {
                filed.entry((key.clone(), value.clone())).or_default().push(policy.clone());
            }
        }
        Arc::new(filed)
    }
    let filed = cx.get(by_label, namespace);
    let near = labels.iter().filter_map(|(key, value)| filed.get(&(key.clone(), value.clone()))).flatten();
    let selects = |selector: &Selector| selector.iter().all(|(key, value)| labels.get(key) == Some(value));
    near.filter(|policy| policy.selector.as_ref().is_some_and(selects)).min_by_key(|policy| &policy.age).cloned()
}

pub(crate) fn modes_of_labels(cx: &Cx, namespace: &Text, labels: &Hashed<Labels>) -> Modes {
    modes(cx, namespace, policy_of_labels(cx, namespace, labels))
}

pub(crate) fn deciding_policy(cx: &Cx, namespace: &Text, labels: &Labels, port: u16) -> Option<Origin> {
    let own = policy_of_labels(cx, namespace, labels);
    let policy = own
        .filter(|it| it.general.is_some() || it.ports.contains_key(&port))
        .or_else(|| inherited_policy(cx, namespace))?;
    let (id, field) =
        (policy.age.id(), if policy.ports.contains_key(&port) { "spec.portLevelMtls" } else { "spec.mtls" });
    Some(Origin::new(id.kind.name().into(), id.namespace, id.name, field.into()))
}

pub(crate) fn modes_of_proxy(cx: &Cx, (): &()) -> Hashed<Modes> {
    let namespace = cx.ask(NamespaceOf);
    Hashed::new(modes(cx, &namespace, own_policy(cx, &namespace)))
}
