//! Pods and WorkloadEntries, as one type.

use std::sync::Arc;

use lateen_api::{
    Kind, Labels, Object, Resource, ResourceId,
    istio::WorkloadEntry,
    kube::{Pod, PodPhase, Transport},
};
use lateen_model::{Address, Locality, Text, ambient::TunnelEnd, telemetry};
use lateen_reactive::Hashed;
use smol_str::format_smolstr;

use crate::{
    Cx,
    spot::Spot,
    store::{self, non_empty, object},
    telemetry::describe,
};

const REGION: &str = "topology.kubernetes.io/region";
const ZONE: &str = "topology.kubernetes.io/zone";
const SUBZONE: &str = "topology.istio.io/subzone";
const NODE: &str = "kubernetes.io/hostname";
const NETWORK: &str = "topology.istio.io/network";
const CLUSTER: &str = "topology.istio.io/cluster";
const TLS_MODE: &str = "security.istio.io/tlsMode";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Workload {
    /// Of its Pod or WorkloadEntry; empty if it has none.
    pub(crate) name: Text,
    pub(crate) namespace: Text,
    pub(crate) labels: Hashed<Labels>,
    pub(crate) account: Option<Text>,
    pub(crate) addresses: Vec<Address>,
    pub(crate) named_ports: Vec<(Text, u16)>,
    /// A pod's `hostname` and `subdomain`.
    pub(crate) dns_name: Option<(Text, Text)>,
    pub(crate) placement: Placement,
    pub(crate) weight: u32,
    pub(crate) is_pod: bool,
    pub(crate) ready: bool,
    /// It is being deleted, or has ended.
    pub(crate) leaving: bool,
    /// It has a proxy that can accept the mesh's mutual TLS.
    pub(crate) meshed: bool,
    pub(crate) tunnel: Option<TunnelEnd>,
    /// Absent if only its address is known.
    pub(crate) described: Option<Arc<telemetry::Workload>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Placement {
    pub(crate) locality: Locality,
    pub(crate) node: Text,
    pub(crate) network: Text,
    pub(crate) cluster: Text,
}

impl Placement {
    /// The labels that narrow a place down, widest first.
    pub(crate) const LABELS: [&str; 5] = [NETWORK, REGION, ZONE, SUBZONE, NODE];

    /// A workload's label. Selectors see its place as topology labels, whether or not it has them itself.
    pub(crate) fn label<'a>(&'a self, labels: &'a Labels, key: &str) -> Option<&'a Text> {
        let place = match key {
            REGION => &self.locality.region,
            ZONE => &self.locality.zone,
            SUBZONE => &self.locality.subzone,
            NODE => &self.node,
            NETWORK => &self.network,
            CLUSTER => &self.cluster,
            _ => return labels.get(key),
        };
        if place.is_empty() { labels.get(key) } else { Some(place) }
    }

    /// Fills what is unknown from `other`.
    pub(crate) fn or(self, other: Self) -> Self {
        Self {
            locality: if self.locality == Locality::default() { other.locality } else { self.locality },
            node: non_empty(&self.node).unwrap_or(other.node),
            network: non_empty(&self.network).unwrap_or(other.network),
            cluster: self.cluster,
        }
    }

    pub(crate) fn on_node(cx: &Cx, node: &Text) -> Self {
        let cluster = store::settings(cx).cluster;
        Self {
            locality: cx.get(node_locality, node),
            node: node.clone(),
            network: cx.get(default_network, &()),
            cluster,
        }
    }

    /// The same, unless the workload's own labels say otherwise.
    fn overridden_by(mut self, labels: &Labels) -> Self {
        // A label cannot hold a slash, so its parts are joined by dots.
        if let Some(locality) = labels.get("topology.istio.io/locality").or(labels.get("istio-locality")) {
            self.locality = Locality::parse(&locality.replace('.', "/"));
        }
        self.network = labels.get(NETWORK).cloned().unwrap_or(self.network);
        self
    }
}

impl Workload {
    pub(crate) fn label(&self, key: &str) -> Option<&Text> {
        self.placement.label(&self.labels, key)
    }

    pub(crate) fn matches(&self, selector: &Labels) -> bool {
        selector.iter().all(|(key, value)| self.label(key) == Some(value))
    }

    pub(crate) fn identity(&self, trust_domain: &str) -> Option<Text> {
        self.account.as_ref().map(|account| spiffe_id(trust_domain, &self.namespace, account))
    }

    pub(super) fn named_port(&self, name: &str) -> Option<u16> {
        self.named_ports.iter().find(|(known, _)| known == name).map(|(_, port)| *port)
    }

    /// An endpoint of which only the address is known.
    pub(crate) fn anonymous(namespace: &Text, placement: Placement) -> Self {
        Self { namespace: namespace.clone(), placement, weight: 1, ready: true, ..Self::default() }
    }

    pub(super) fn of_entry(cx: &Cx, id: &ResourceId, entry: &WorkloadEntry, labels: Labels) -> Self {
        let namespace = &id.namespace;
        let mut placement = Placement::on_node(cx, &Text::default()).overridden_by(&labels);
        if !entry.locality.is_empty() {
            placement.locality = Locality::parse(&entry.locality);
        }
        placement.network = non_empty(&entry.network).unwrap_or(placement.network);
        let account = non_empty(&entry.service_account);
        Self {
            meshed: labels.get(TLS_MODE).map_or(account.is_some(), |mode| mode == "istio"),
            described: Some(describe(cx, namespace, &id.name, &labels)),
            tunnel: tunnel_end(&labels, &Labels::new()),
            labels: Hashed::new(labels),
            account,
            addresses: non_empty(&entry.address).map(|address| Address::parse(&address)).into_iter().collect(),
            named_ports: entry.ports.iter().map(|(name, port)| (name.clone(), *port)).collect(),
            weight: entry.weight.max(1),
            ..Self::anonymous(namespace, placement)
        }
    }

    fn of_pod(cx: &Cx, Object { meta, spec, .. }: &Object<Pod>) -> Self {
        let named = spec.ports.iter().filter(|port| port.protocol == Transport::Tcp && !port.name.is_empty());
        let owner = non_empty(&spec.owner).unwrap_or(meta.name.clone());
        let ended = matches!(spec.phase, Some(PodPhase::Succeeded | PodPhase::Failed));
        Self {
            namespace: meta.namespace.clone(),
            labels: Hashed::new(meta.labels.clone()),
            account: Some(spec.service_account.clone()),
            // A pod that has ended no longer owns its addresses.
            addresses: spec.ips.iter().filter(|_| !ended).copied().map(Address::Ip).collect(),
            named_ports: named.map(|port| (port.name.clone(), port.container_port)).collect(),
            placement: Placement::on_node(cx, &spec.node_name).overridden_by(&meta.labels),
            weight: 1,
            dns_name: non_empty(&spec.hostname).zip(non_empty(&spec.subdomain)),
            described: Some(describe(cx, &meta.namespace, &owner, &meta.labels)),
            is_pod: true,
            name: meta.name.clone(),
            tunnel: tunnel_end(&meta.labels, &meta.annotations),
            ready: spec.is_ready(),
            leaving: meta.deleting || ended,
            meshed: meta.labels.get(TLS_MODE).is_some_and(|mode| mode == "istio"),
        }
    }
}

pub(crate) fn workload(cx: &Cx, id: &ResourceId) -> Option<Arc<Workload>> {
    let workload = match store::resource(cx, id)? {
        Resource::Pod(pod) => Workload::of_pod(cx, &pod),
        Resource::WorkloadEntry(entry) => {
            Spot::usable(Kind::WorkloadEntry, &entry, &[])?;
            let labels = entry.spec.labels.clone().into_iter().chain(entry.meta.labels.clone()).collect();
            let tunnel = tunnel_end(&labels, &entry.meta.annotations);
            Workload { name: id.name.clone(), tunnel, ..Workload::of_entry(cx, id, &entry.spec, labels) }
        }
        _ => return None,
    };
    Some(Arc::new(workload))
}

/// The node agent writes the annotation once the pod's traffic is captured.
fn tunnel_end(labels: &Labels, annotations: &Labels) -> Option<TunnelEnd> {
    let has = |map: &Labels, key: &str, value: &str| map.get(key).is_some_and(|it| it == value);
    let by_node = has(annotations, "ambient.istio.io/redirection", "enabled").then_some(TunnelEnd::Node);
    has(labels, "networking.istio.io/tunnel", "http").then_some(TunnelEnd::Itself).or(by_node)
}

pub(super) fn spiffe_id(trust_domain: &str, namespace: &str, account: &str) -> Text {
    format_smolstr!("spiffe://{trust_domain}/ns/{namespace}/sa/{account}")
}

fn node_locality(cx: &Cx, name: &Text) -> Locality {
    let Some(node) = object!(cx, Node, "", name) else { return Locality::default() };
    let label = |names: &[&str]| names.iter().find_map(|name| node.meta.labels.get(*name)).cloned().unwrap_or_default();
    Locality {
        region: label(&[REGION, "failure-domain.beta.kubernetes.io/region"]),
        zone: label(&[ZONE, "failure-domain.beta.kubernetes.io/zone"]),
        subzone: label(&[SUBZONE]),
    }
}

pub(crate) fn default_network(cx: &Cx, (): &()) -> Text {
    store::namespace_labels(cx, &store::mesh_id().namespace).remove(NETWORK).unwrap_or_default()
}
