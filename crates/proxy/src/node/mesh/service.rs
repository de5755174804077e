//! Services, by name, address and host.

use std::{collections::BTreeMap, net::IpAddr, sync::Arc};

use ipnet::IpNet;
use lateen_model::Text;
use lateen_proto::workload::{self as wire, Destination, HealthPolicy, Mode, Scope, Visibility};
use smol_str::format_smolstr;

use super::address;

pub(in crate::node) struct Service {
    /// `NAMESPACE/HOST`
    pub(in crate::node) key: Text,
    pub(in crate::node) name: Text,
    pub(in crate::node) namespace: Text,
    pub(in crate::node) host: Text,
    /// On this network.
    pub(in crate::node) addresses: Box<[IpNet]>,
    /// Each with its target, or 0 if that differs by workload.
    pub(in crate::node) ports: Box<[(u16, u16)]>,
    pub(in crate::node) waypoint: Option<Box<Waypoint>>,
    /// That its workloads may prove in place of their own.
    pub(super) identities: Box<[Text]>,
    pub(super) preferences: Box<[Scope]>,
    pub(super) mode: Mode,
    pub(super) takes_unhealthy: bool,
    is_canonical: bool,
    is_private: bool,
    pub(super) version: Text,
}

#[derive(PartialEq, Eq, Hash)]
pub(in crate::node) enum Waypoint {
    Service(Text),
    Address(IpAddr),
    /// It is named in a way that this proxy cannot read, and must not be bypassed.
    Unreadable,
}

impl Waypoint {
    pub(super) fn new(it: &wire::GatewayAddress) -> Self {
        match &it.destination {
            Some(Destination::Hostname(it)) => Self::Service(format_smolstr!("{}/{}", it.namespace, it.hostname)),
            Some(Destination::Address(it)) => address(&it.address).map_or(Self::Unreadable, Self::Address),
            None => Self::Unreadable,
        }
    }
}

pub(super) fn ports(ports: &[wire::Port]) -> Box<[(u16, u16)]> {
    ports.iter().filter_map(|it| Some((it.service_port.try_into().ok()?, it.target_port.try_into().ok()?))).collect()
}

impl Service {
    pub(super) fn new(key: Text, version: Text, it: wire::Service, network: &str) -> Self {
        let block = |it: &wire::NetworkAddress| {
            let ip = address(&it.address).filter(|_| it.network == network)?;
            it.length.map_or(Some(ip.into()), |length| Some(IpNet::new(ip, length.try_into().ok()?).ok()?.trunc()))
        };
        let balancing = it.load_balancing.clone().unwrap_or_default();
        Self {
            key,
            addresses: it.addresses.iter().filter_map(block).collect(),
            ports: ports(&it.ports),
            waypoint: it.waypoint.as_ref().map(Waypoint::new).map(Box::new),
            identities: it.subject_alt_names.iter().map(Text::from).collect(),
            preferences: balancing.routing_preference().collect(),
            mode: balancing.mode(),
            takes_unhealthy: balancing.health_policy() == HealthPolicy::AllowAll,
            is_canonical: it.canonical,
            is_private: it.visibility() == Visibility::Namespace,
            name: it.name.into(),
            namespace: it.namespace.into(),
            host: it.hostname.into(),
            version,
        }
    }

    pub(super) fn single_addresses(&self) -> impl Iterator<Item = IpAddr> {
        self.addresses.iter().filter(|it| it.prefix_len() == it.max_prefix_len()).map(IpNet::addr)
    }
}

#[derive(Default)]
pub(super) struct Services {
    by_key: BTreeMap<Text, Arc<Service>>,
    by_block: BTreeMap<IpNet, Vec<Arc<Service>>>,
    by_host: BTreeMap<Text, Vec<Arc<Service>>>,
    /// How many blocks have each length of prefix.
    lengths: BTreeMap<u8, usize>,
}

impl Services {
    pub(super) fn insert(&mut self, service: Service) {
        let service = Arc::new(service);
        for block in &service.addresses {
            add(&mut self.by_block, *block, &service);
            *self.lengths.entry(block.prefix_len()).or_default() += 1;
        }
        add(&mut self.by_host, service.host.clone(), &service);
        self.by_key.insert(service.key.clone(), service);
    }

    pub(super) fn remove(&mut self, key: &str) {
        let Some(service) = self.by_key.remove(key) else { return };
        for block in &service.addresses {
            take(&mut self.by_block, block, &service);
            self.lengths.entry(block.prefix_len()).and_modify(|count| *count -= 1);
        }
        self.lengths.retain(|_, count| *count > 0);
        take(&mut self.by_host, &service.host, &service);
    }

    pub(super) fn all(&self) -> impl ExactSizeIterator<Item = &Arc<Service>> {
        self.by_key.values()
    }

    pub(super) fn named(&self, key: &str) -> Option<&Arc<Service>> {
        self.by_key.get(key)
    }

    /// The one with the narrowest block.
    pub(super) fn at(&self, address: IpAddr, namespace: &str) -> Option<&Arc<Service>> {
        let mut blocks =
            self.lengths.keys().rev().filter_map(|length| Some(IpNet::new(address, *length).ok()?.trunc()));
        blocks.find_map(|block| preferred(self.by_block.get(&block)?, namespace))
    }

    pub(super) fn for_host(&self, host: &str, namespace: &str) -> Option<&Arc<Service>> {
        preferred(self.by_host.get(host)?, namespace)
    }
}

fn preferred<'s>(rivals: &'s [Arc<Service>], namespace: &str) -> Option<&'s Arc<Service>> {
    let visible = rivals.iter().filter(|it| !it.is_private || it.namespace == namespace);
    visible.min_by_key(|it| (it.namespace != namespace, !it.is_canonical, &it.key))
}

fn add<K: Ord>(index: &mut BTreeMap<K, Vec<Arc<Service>>>, key: K, service: &Arc<Service>) {
    index.entry(key).or_insert_with(|| Vec::with_capacity(1)).push(service.clone());
}

fn take<K: Ord>(index: &mut BTreeMap<K, Vec<Arc<Service>>>, key: &K, service: &Arc<Service>) {
    let Some(rivals) = index.get_mut(key) else { return };
    rivals.retain(|it| !Arc::ptr_eq(it, service));
    if rivals.is_empty() {
        index.remove(key);
    }
}
