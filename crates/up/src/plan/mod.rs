//! What the manifests ask to be run. No I/O.

mod addresses;
mod gateways;
mod ignored;
mod manifests;
mod pods;
mod settings;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use lateen_api::kube::{IntOrString, Pod, Service, ServicePort};
use lateen_api::{Labels, Meta, Object, Text};
use serde::{Deserialize, Serialize};

pub(crate) use addresses::{Addresses, CLUSTER_DNS, POD_RANGE, ROUTER, SERVICE_RANGE};
pub(crate) use gateways::Entrance;
pub(crate) use manifests::Manifests;
pub(crate) use pods::{Application, Blueprint, Proxy, Role, Variable};
pub(crate) use settings::PROXY_MARK;

use crate::ProxyKind;

/// Far more than one machine is likely to carry, so that a slip in `replicas` does not bring it down.
pub(crate) const MAX_PODS: usize = 250;
pub(crate) const DOMAIN: &str = "cluster.local";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Name {
    pub(crate) namespace: Text,
    pub(crate) name: Text,
}

impl Name {
    pub(crate) fn of(meta: &Meta) -> Self {
        Self { namespace: meta.namespace.clone(), name: meta.name.clone() }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Plan {
    pub(crate) pods: BTreeMap<Name, Blueprint>,
    /// Each that needs an address has one.
    pub(crate) services: BTreeMap<Name, Object<Service>>,
    pub(crate) entrances: BTreeSet<Entrance>,
    pub(crate) warnings: BTreeSet<String>,
}

impl Plan {
    pub(crate) fn new(manifests: &Manifests, proxy: ProxyKind, addresses: &mut Addresses) -> Self {
        let services = manifests.services().map(|service| (Name::of(&service.meta), service.clone())).collect();
        let mut plan = Self { services, ..Self::default() };
        for workload in manifests.workloads() {
            pods::add(&mut plan, manifests, workload, proxy);
        }
        gateways::add(&mut plan, manifests, proxy);
        addresses.assign(&mut plan.services);
        plan
    }

    /// The ports of the Services that select such a pod.
    fn ports_in_front_of<'a>(&'a self, pod: &'a Meta) -> impl Iterator<Item = &'a ServicePort> {
        self.services.values().filter(|service| selects(service, pod)).flat_map(|service| &service.spec.ports)
    }
}

pub(crate) fn selects(service: &Object<Service>, pod: &Meta) -> bool {
    let selector = &service.spec.selector;
    service.meta.namespace == pod.namespace && !selector.is_empty() && has_all(&pod.labels, selector)
}

/// The pod's own port behind a Service's.
pub(crate) fn target_port(port: &ServicePort, pod: &Pod) -> Option<u16> {
    match &port.target_port {
        IntOrString::Int(number) => Some(*number).filter(|number| *number != 0),
        IntOrString::String(name) => pod.ports.iter().find(|own| own.name == *name).map(|own| own.container_port),
    }
}

fn has_all(labels: &Labels, wanted: &Labels) -> bool {
    wanted.iter().all(|(key, value)| labels.get(key) == Some(value))
}
