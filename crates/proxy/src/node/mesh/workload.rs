//! A workload. What it has in common with its replicas, and with its neighbours on a node, is held once.

use std::{collections::HashSet, hash::Hash, net::IpAddr, sync::Arc};

use lateen_model::{Locality, Text, telemetry};
use lateen_proto::workload::{self as wire, NetworkMode, TunnelProtocol, WorkloadStatus};
use smol_str::format_smolstr;

use super::{Service, Waypoint, address, service::ports};

pub(in crate::node) struct Workload {
    pub(in crate::node) name: Box<str>,
    pub(in crate::node) addresses: Box<[IpAddr]>,
    pub(in crate::node) kind: Arc<Kind>,
    pub(in crate::node) place: Arc<Place>,
    pub(in crate::node) is_healthy: bool,
    pub(super) capacity: u32,
    pub(super) version: Text,
}

#[derive(PartialEq, Eq, Hash)]
pub(in crate::node) struct Kind {
    /// The resource's name, and whether the workload's own name has been cut from its end.
    resource: (Text, bool),
    pub(in crate::node) described: telemetry::Workload,
    pub(in crate::node) account: Text,
    trust_domain: Text,
    pub(in crate::node) network: Text,
    /// To be resolved, in place of addresses.
    pub(in crate::node) hostname: Text,
    pub(in crate::node) takes_hbone: bool,
    pub(super) has_node_address: bool,
    pub(in crate::node) waypoint: Option<Box<Waypoint>>,
    pub(in crate::node) policies: Box<[Text]>,
    pub(in crate::node) services: Box<[Membership]>,
}

#[derive(PartialEq, Eq, Hash)]
pub(in crate::node) struct Membership {
    pub(in crate::node) service: Text,
    /// Each of the service's, with the workload's own.
    ports: Box<[(u16, u16)]>,
}

#[derive(PartialEq, Eq, Hash)]
pub(in crate::node) struct Place {
    pub(in crate::node) node: Text,
    pub(super) locality: Locality,
}

impl Membership {
    pub(super) fn target(&self, service: &Service, port: u16) -> Option<u16> {
        let all = self.ports.iter().chain(&service.ports);
        all.filter(|(own, _)| *own == port).map(|(_, target)| *target).find(|target| *target != 0)
    }
}

impl Workload {
    pub(super) fn new(resource: &str, version: Text, it: wire::Workload, interner: &mut Interner) -> Self {
        let text_or = |text: &str, default| Text::from(if text.is_empty() { default } else { text });
        let (canonical_service, canonical_revision) =
            (Text::from(&it.canonical_name), Text::from(&it.canonical_revision));
        let described = telemetry::Workload {
            name: it.workload_name.as_str().into(),
            namespace: it.namespace.as_str().into(),
            app: canonical_service.clone(),
            version: canonical_revision.clone(),
            canonical_service,
            canonical_revision,
            cluster: it.cluster_id.as_str().into(),
        };
        let kind = Kind {
            resource: resource.strip_suffix(&it.name).map_or((resource.into(), false), |start| (start.into(), true)),
            described,
            account: text_or(&it.service_account, "default"),
            trust_domain: text_or(&it.trust_domain, "cluster.local"),
            network: it.network.as_str().into(),
            hostname: it.hostname.as_str().into(),
            takes_hbone: it.tunnel_protocol() == TunnelProtocol::Hbone,
            has_node_address: it.network_mode() == NetworkMode::HostNetwork,
            waypoint: it.waypoint.as_ref().map(Waypoint::new).map(Box::new),
            policies: it.authorization_policies.iter().map(Text::from).collect(),
            services: it
                .services
                .iter()
                .map(|(key, list)| Membership { service: key.into(), ports: ports(&list.ports) })
                .collect(),
        };
        let is_healthy = it.status() == WorkloadStatus::Healthy;
        let wire::Locality { region, zone, subzone } = it.locality.unwrap_or_default();
        let place = Place {
            node: it.node.into(),
            locality: Locality { region: region.into(), zone: zone.into(), subzone: subzone.into() },
        };
        Self {
            name: it.name.into(),
            addresses: it.addresses.iter().filter_map(|bytes| address(bytes)).collect(),
            kind: interner.kinds.intern(kind),
            place: interner.places.intern(place),
            is_healthy,
            capacity: it.capacity.unwrap_or(1),
            version,
        }
    }

    pub(in crate::node) fn identity(&self) -> Text {
        let Kind { trust_domain, described, account, .. } = &*self.kind;
        format_smolstr!("spiffe://{trust_domain}/ns/{}/sa/{account}", described.namespace)
    }

    pub(in crate::node) fn resource_name(&self) -> String {
        let (start, is_cut) = &self.kind.resource;
        format!("{start}{}", if *is_cut { &self.name } else { "" })
    }

    /// Of workloads with one address, the greatest has it.
    pub(super) fn claim(&self) -> (bool, bool) {
        (!self.place.node.is_empty(), self.is_healthy)
    }
}

#[derive(Default)]
pub(super) struct Interner {
    kinds: Shelf<Kind>,
    places: Shelf<Place>,
}

struct Shelf<T> {
    items: HashSet<Arc<T>>,
    /// The size at which it next drops what nothing uses.
    limit: usize,
}

impl<T> Default for Shelf<T> {
    fn default() -> Self {
        Self { items: HashSet::new(), limit: 0 }
    }
}

impl<T: Eq + Hash> Shelf<T> {
    fn intern(&mut self, item: T) -> Arc<T> {
        if let Some(known) = self.items.get(&item) {
            return known.clone();
        }
        if self.items.len() >= self.limit {
            self.items.retain(|it| Arc::strong_count(it) > 1);
            self.limit = self.items.len() * 5 / 4 + 64;
        }
        let item = Arc::new(item);
        self.items.insert(item.clone());
        item
    }
}
