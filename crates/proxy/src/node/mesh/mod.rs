//! What the workload API has said: every workload, service and policy, held compactly and indexed.

mod policy;
mod service;
#[cfg(test)]
mod tests;
mod way;
mod workload;

use std::{
    collections::{BTreeMap, HashMap},
    hash::{BuildHasher, RandomState},
    net::IpAddr,
    sync::Arc,
};

use lateen_model::Text;
use lateen_proto::{authorization::Authorization, workload::Addressed};
pub(super) use policy::Policy;
pub(super) use service::{Service, Waypoint};
pub(super) use way::Way;
use workload::Interner;
pub(super) use workload::Workload;

use super::PodName;

/// A resource by its name, with its version. Without one it is removed.
pub enum Change {
    Address(String, Option<(Text, Addressed)>),
    Policy(String, Option<(Text, Authorization)>),
}

pub(super) struct Mesh {
    node: Text,
    network: Text,
    /// By a keyed hash of their resource's name, which would take as much room as all else about them.
    workloads: HashMap<u64, Arc<Workload>>,
    hasher: RandomState,
    interner: Interner,
    /// Of those that have the same address, all but the latest wait in `displaced`.
    by_address: HashMap<IpAddr, Arc<Workload>>,
    displaced: BTreeMap<IpAddr, Vec<Arc<Workload>>>,
    /// The pods on this node, by namespace and name.
    own: BTreeMap<(Text, Text), Arc<Workload>>,
    /// By the service's name, which may not have come yet.
    members: HashMap<Text, Vec<Arc<Workload>>>,
    services: service::Services,
    policies: policy::Policies,
}

impl Mesh {
    pub(super) fn new(node: Text, network: Text) -> Self {
        let (workloads, hasher, interner, by_address, displaced, own, members, services, policies) = Default::default();
        Self { node, network, workloads, hasher, interner, by_address, displaced, own, members, services, policies }
    }

    /// Says whether it bears on what this node's pods let in.
    pub(super) fn apply(&mut self, change: Change) -> bool {
        let (name, content) = match change {
            Change::Policy(name, content) => {
                self.policies.set(name.into(), content.map(|(version, it)| Policy::new(version, it)));
                return true;
            }
            Change::Address(name, content) => (name, content),
        };
        let key = self.hasher.hash_one(&name);
        let was_own = self.workloads.remove(&key).is_some_and(|old| self.withdraw(old));
        self.services.remove(&name);
        match content {
            Some((version, Addressed::Workload(workload))) => {
                let workload = Arc::new(Workload::new(&name, version, *workload, &mut self.interner));
                self.workloads.insert(key, workload.clone());
                self.enter(&workload) || was_own
            }
            Some((version, Addressed::Service(service))) => {
                self.services.insert(Service::new(name.into(), version, *service, &self.network));
                was_own
            }
            None => was_own,
        }
    }

    /// A workload on its node's network has no address of its own.
    fn indexed<'w>(&self, workload: &'w Workload) -> &'w [IpAddr] {
        if workload.kind.network == self.network && !workload.kind.has_node_address { &workload.addresses } else { &[] }
    }

    fn own_key(&self, workload: &Workload) -> Option<(Text, Text)> {
        (workload.place.node == self.node).then(|| (workload.kind.described.namespace.clone(), (*workload.name).into()))
    }

    fn enter(&mut self, workload: &Arc<Workload>) -> bool {
        for address in self.indexed(workload) {
            let Some(mut other) = self.by_address.insert(*address, workload.clone()) else { continue };
            // A pod that is leaving, or an entry that lists a pod's address, does not hide the pod.
            if other.claim() > workload.claim() {
                other = self.by_address.insert(*address, other).unwrap_or_else(|| workload.clone());
            }
            self.displaced.entry(*address).or_default().push(other);
        }
        for membership in &workload.kind.services {
            self.members.entry(membership.service.clone()).or_default().push(workload.clone());
        }
        self.own_key(workload).map(|key| self.own.insert(key, workload.clone())).is_some()
    }

    fn withdraw(&mut self, workload: Arc<Workload>) -> bool {
        let is_other = |it: &Arc<Workload>| !Arc::ptr_eq(it, &workload);
        for address in self.indexed(&workload) {
            let mut rivals = self.displaced.remove(address).unwrap_or_default();
            rivals.extend(self.by_address.remove(address));
            rivals.retain(is_other);
            rivals.sort_by_key(|it| it.claim());
            self.by_address.extend(rivals.pop().map(|best| (*address, best)));
            self.displaced.extend((!rivals.is_empty()).then_some((*address, rivals)));
        }
        for membership in &workload.kind.services {
            let is_empty = self.members.get_mut(&membership.service).is_some_and(|members| {
                members.retain(is_other);
                members.is_empty()
            });
            if is_empty {
                self.members.remove(&membership.service);
            }
        }
        let key = self.own_key(&workload).filter(|key| self.own.get(key).is_some_and(|it| !is_other(it)));
        key.is_some_and(|key| self.own.remove(&key).is_some())
    }

    /// A pod that has taken over the name of another with a different account must not get that one's policies.
    pub(super) fn own(&self, pod: &PodName) -> Option<&Arc<Workload>> {
        self.own.get(&(pod.namespace.clone(), pod.name.clone())).filter(|it| it.kind.account == pod.account)
    }

    pub(super) fn workload_at(&self, address: IpAddr) -> Option<&Arc<Workload>> {
        self.by_address.get(&address)
    }

    /// For telemetry, since a connection does not say by which service it came.
    pub(super) fn only_service_at(&self, workload: &Workload, port: u16) -> Option<Arc<Service>> {
        let mut services = workload.kind.services.iter().filter_map(|membership| {
            let service = self.services.named(&membership.service)?;
            service.ports.iter().any(|(own, _)| membership.target(service, *own) == Some(port)).then_some(service)
        });
        services.next().filter(|_| services.next().is_none()).cloned()
    }

    pub(super) fn addresses_of(&self, host: &str, namespace: &str) -> Option<Arc<[IpAddr]>> {
        let addresses: Arc<[_]> = self.services.for_host(host, namespace)?.single_addresses().collect();
        Some(addresses).filter(|it| !it.is_empty())
    }

    /// Of workloads, and of services.
    pub(super) fn counts(&self) -> (usize, usize) {
        (self.workloads.len(), self.services.all().len())
    }

    /// In the order of their names.
    pub(super) fn workloads(&self) -> Vec<(String, &Arc<Workload>)> {
        let mut all: Vec<_> = self.workloads.values().map(|it| (it.resource_name(), it)).collect();
        all.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        all
    }

    pub(super) fn services(&self) -> impl Iterator<Item = &Arc<Service>> {
        self.services.all()
    }

    pub(super) fn members(&self, service: &Service) -> &[Arc<Workload>] {
        self.members.get(&service.key).map_or(&[], Vec::as_slice)
    }

    pub(super) fn policies(&self) -> impl Iterator<Item = (&Text, &Policy)> {
        self.policies.all()
    }

    pub(super) fn versions(&self) -> [Vec<(String, String)>; 2] {
        let workloads = self.workloads().into_iter().map(|(name, it)| (name, it.version.to_string()));
        let services = self.services().map(|it| (it.key.to_string(), it.version.to_string()));
        [
            workloads.chain(services).collect(),
            self.policies().map(|(name, it)| (name.to_string(), it.version.to_string())).collect(),
        ]
    }
}

fn address(bytes: &[u8]) -> Option<IpAddr> {
    let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
    v4.or(<[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok().map(|it| it.to_canonical())
}
