//! Matches services with workloads, in both directions, without scanning either.

use std::net::IpAddr;

use lateen_api::{Kind, Labels, Resource, ResourceId, kube::IntOrString};
use lateen_model::{Address, ServiceKey, Text};

use super::{Port, Workload, definitions, members, members::sliced_service, workload};
use crate::{
    Cx,
    proxy::{Selector, selector},
    store,
};

/// A service port that leads to a workload.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Served {
    pub(crate) service: ServiceKey,
    pub(crate) name: Text,
    pub(crate) source: ResourceId,
    pub(crate) port: Port,
    /// The workload's own port.
    pub(crate) target: u16,
}

pub(super) fn selector_of(cx: &Cx, source: &ResourceId) -> Option<Selector> {
    match store::resource(cx, source)? {
        Resource::Service(service) => selector(Some(&service.spec.selector)),
        Resource::ServiceEntry(entry) => selector(entry.spec.workload_selector.as_ref().map(|chosen| &chosen.labels)),
        _ => None,
    }
}

/// A workload that a selector matches has the selector's first label, so that is the only place to file it.
pub(super) fn by_selector(cx: &Cx, id: &ResourceId) -> Vec<((Text, Text, Text), ResourceId)> {
    let selector = cx.get(selector_of, id);
    let first = selector.as_deref().and_then(Labels::first_key_value);
    Vec::from_iter(first.map(|(key, value)| ((id.namespace.clone(), key.clone(), value.clone()), id.clone())))
}

fn selecting(cx: &Cx, namespace: &Text, labels: &Labels) -> Vec<ResourceId> {
    let matches = |source: &&ResourceId| {
        cx.get(selector_of, *source)
            .is_some_and(|selector| selector.iter().all(|(key, value)| labels.get(key) == Some(value)))
    };
    let mut sources = Vec::new();
    for (key, value) in labels {
        let filed = cx.lookup(by_selector, &(namespace.clone(), key.clone(), value.clone()));
        sources.extend(filed.iter().filter(matches).cloned());
    }
    sources
}

/// Workloads under each Service and ServiceEntry that selects them.
pub(super) fn selected(cx: &Cx, id: &ResourceId) -> Vec<(ResourceId, ResourceId)> {
    let Some(workload) = cx.get(workload, id) else { return Vec::new() };
    selecting(cx, &workload.namespace, &workload.labels).into_iter().map(|source| (source, id.clone())).collect()
}

/// Services that list their endpoints instead of selecting them, under each address.
pub(super) fn by_listed_address(cx: &Cx, id: &ResourceId) -> Vec<((Text, IpAddr), ResourceId)> {
    let (source, addresses): (_, Vec<Text>) = match store::resource(cx, id) {
        Some(Resource::ServiceEntry(entry)) => {
            (id.clone(), entry.spec.endpoints.iter().map(|endpoint| endpoint.address.clone()).collect())
        }
        Some(Resource::EndpointSlice(slice)) => match sliced_service(&slice.meta) {
            Some(service) if cx.get(selector_of, &service).is_none() => {
                (service, slice.spec.endpoints.iter().flat_map(|endpoint| endpoint.addresses.clone()).collect())
            }
            _ => return Vec::new(),
        },
        _ => return Vec::new(),
    };
    addresses.iter().filter_map(|text| Some(((id.namespace.clone(), text.parse().ok()?), source.clone()))).collect()
}

/// The workload's port that a service's `port` leads to.
pub(super) fn target_port(source: Kind, port: &Port, workload: &Workload) -> Option<u16> {
    match &port.target {
        IntOrString::String(name) => workload.named_port(name),
        IntOrString::Int(number) if source == Kind::Service && workload.is_pod => Some(*number),
        IntOrString::Int(number) => workload.named_port(&port.name).or(Some(*number)),
    }
}

/// For each Service and ServiceEntry that leads to a Pod or a WorkloadEntry: its ports, each with the workload's.
pub(crate) fn targets_of(cx: &Cx, workload: &Workload) -> Vec<(ResourceId, Vec<(u16, u16)>)> {
    let mut found = Vec::new();
    for source in selecting(cx, &workload.namespace, &workload.labels) {
        let definitions = cx.get(definitions, &source);
        let ports = definitions.values().take(1).flat_map(|service| &service.ports);
        let targets = ports.filter_map(|port| Some((port.number, target_port(source.kind, port, workload)?))).collect();
        found.push((source, targets));
    }
    for address in workload.addresses.iter().filter_map(Address::ip) {
        for source in cx.lookup(by_listed_address, &(workload.namespace.clone(), address)).iter() {
            let members = cx.get(members, source);
            let own = members.iter().filter(|member| *member.workload == *workload);
            found.push((source.clone(), own.map(|member| (member.port, member.target)).collect()));
        }
    }
    found.retain(|(_, targets): &(_, Vec<_>)| !targets.is_empty());
    found
}

/// The service ports that lead to a proxy, by rank. Only services of its own namespace count, so that no other
/// namespace can change how it treats its ports.
pub(crate) fn served_ports(
    cx: &Cx,
    namespace: &Text,
    labels: &Labels,
    addresses: &[IpAddr],
    known: Option<&Workload>,
) -> Vec<Served> {
    let unknown = Workload::default();
    let mut served = Vec::new();
    let mut add = |source: &ResourceId, target: &dyn Fn(&Port) -> Option<u16>| {
        for service in cx.get(definitions, source).values() {
            served.extend(service.ports.iter().filter_map(|port| Some((service.clone(), port.clone(), target(port)?))));
        }
    };
    for source in selecting(cx, namespace, labels) {
        add(&source, &|port| target_port(source.kind, port, known.unwrap_or(&unknown)));
    }
    for address in addresses {
        for source in cx.lookup(by_listed_address, &(namespace.clone(), *address)).iter() {
            let members = cx.get(members, source);
            let own = || members.iter().filter(|member| member.addresses.contains(&Address::Ip(*address)));
            add(source, &|port| own().find(|member| member.port == port.number).map(|member| member.target));
        }
    }
    served.sort_by(|(a, ..), (b, ..)| a.rank().cmp(&b.rank()));
    let served = served.into_iter().map(|(service, port, target)| Served {
        service: service.key.clone(),
        name: service.name.clone(),
        source: service.age.id(),
        port,
        target,
    });
    served.collect()
}
