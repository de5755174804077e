//! Everything that stands behind one Service or ServiceEntry, whoever is asking.

use std::{collections::BTreeMap, sync::Arc};

use lateen_api::{
    Kind, Meta, Object, Resource, ResourceId,
    kube::{self, EndpointSlice, IpFamily, Transport},
};
use lateen_model::{Address, Text};

use super::{
    Placement, Port, Workload,
    definition::usable_entry,
    definitions,
    selection::{selected, target_port},
    workload,
};
use crate::{
    Cx,
    spot::Spot,
    store::{self, id, non_empty, object},
};

/// One workload behind one port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Member {
    /// The service's port.
    pub(crate) port: u16,
    pub(crate) target: u16,
    /// At least one, and at most one for each IP family.
    pub(crate) addresses: Vec<Address>,
    pub(crate) ready: bool,
    pub(crate) workload: Arc<Workload>,
}

pub(super) fn sliced_service(slice: &Meta) -> Option<ResourceId> {
    Some(id(Kind::Service, &slice.namespace, slice.labels.get("kubernetes.io/service-name")?))
}

pub(super) fn slices_by_service(cx: &Cx, id: &ResourceId) -> Vec<(ResourceId, ResourceId)> {
    let service = object!(cx, EndpointSlice, id).and_then(|slice| sliced_service(&slice.meta));
    Vec::from_iter(service.map(|service| (service, id.clone())))
}

pub(crate) fn members(cx: &Cx, source: &ResourceId) -> Arc<[Member]> {
    let definitions = cx.get(definitions, source);
    let Some(service) = definitions.values().next() else { return Arc::default() };
    let chosen = |wanted: &dyn Fn(Kind) -> bool| -> Vec<Arc<Workload>> {
        let ids = cx.lookup(selected, source);
        ids.iter().filter(|id| wanted(id.kind)).filter_map(|id| cx.get(workload, id)).collect()
    };
    let mut members = Vec::new();
    match store::resource(cx, source) {
        Some(Resource::Service(object)) => {
            let slices = cx.lookup(slices_by_service, source);
            let always = object.spec.publish_not_ready_addresses;
            // A Pod is told to stop before its slice says so.
            members.extend(from_slices(cx, &service.ports, &slices).filter(|it| always || !it.workload.leaving));
            for workload in chosen(&|kind| kind != Kind::Pod || slices.is_empty()) {
                let behind = on_ports(source.kind, &service.ports, &workload, always);
                members.extend(behind.filter_map(|member| in_families_of(&object.spec, member)));
            }
        }
        Some(Resource::ServiceEntry(entry)) => {
            let listed =
                usable_entry(&entry).into_iter().flat_map(|spot| spot.sound_items("endpoints", &entry.spec.endpoints));
            let listed = listed.map(|(_, it)| Arc::new(Workload::of_entry(cx, source, it, it.labels.clone())));
            for workload in listed.chain(chosen(&|_| true)) {
                members.extend(on_ports(source.kind, &service.ports, &workload, false));
            }
        }
        _ => {}
    }
    members.into()
}

fn on_ports(source: Kind, ports: &[Port], workload: &Arc<Workload>, always: bool) -> impl Iterator<Item = Member> {
    let present = !workload.addresses.is_empty() && (always || !workload.leaving);
    ports.iter().filter(move |_| present).filter_map(move |port| {
        Some(Member {
            port: port.number,
            target: target_port(source, port, workload)?,
            addresses: workload.addresses.clone(),
            ready: always || workload.ready,
            workload: workload.clone(),
        })
    })
}

/// Keeps the addresses that Kubernetes would put in the Service's slices, those of its main family first.
fn in_families_of(service: &kube::Service, mut member: Member) -> Option<Member> {
    let families: Vec<bool> = match &service.ip_families[..] {
        [] => service.cluster_ips.iter().map(|ip| ip.is_ipv4()).collect(),
        listed => listed.iter().map(|family| *family == IpFamily::V4).collect(),
    };
    if !families.is_empty() && member.workload.is_pod {
        let of_family = |v4: &bool| member.addresses.iter().find(|it| it.ip().is_some_and(|ip| ip.is_ipv4() == *v4));
        member.addresses = families.iter().filter_map(of_family).cloned().collect();
    }
    (!member.addresses.is_empty()).then_some(member)
}

fn from_slices(cx: &Cx, ports: &[Port], slices: &[ResourceId]) -> impl Iterator<Item = Member> {
    // A pod with two addresses is in two slices, and is one member.
    let mut members = BTreeMap::<(u16, Text), Member>::new();
    for slice in slices.iter().filter_map(|id| object!(cx, EndpointSlice, id)) {
        let spot = Spot::root(Kind::EndpointSlice, &slice);
        let targets: Vec<_> =
            ports.iter().filter_map(|port| Some((port.number, slice_port(&spot, &slice, port)?))).collect();
        for (_, endpoint) in spot.sound_items("endpoints", &slice.spec.endpoints) {
            let Some(ip) = endpoint.addresses.first().and_then(|address| address.parse().ok()) else { continue };
            let kube::EndpointConditions { ready, terminating, .. } = endpoint.conditions;
            let pod = endpoint.target_ref.as_ref().filter(|target| target.kind == "Pod");
            let workload = match pod {
                _ if terminating && !ready => None,
                // Until its Pod is known, nothing says whether the endpoint may be called in plaintext.
                Some(pod) => {
                    let namespace = non_empty(&pod.namespace).unwrap_or(slice.meta.namespace.clone());
                    cx.get(workload, &id(Kind::Pod, &namespace, &pod.name))
                }
                None => Some(Arc::new(Workload::anonymous(&slice.meta.namespace, placement(cx, endpoint)))),
            };
            let Some(workload) = workload else { continue };
            let name = pod.map_or(&endpoint.addresses[0], |pod| &pod.name);
            for &(port, target) in &targets {
                let new = || Member { port, target, addresses: Vec::new(), ready, workload: workload.clone() };
                let member = members.entry((port, name.clone())).or_insert_with(new);
                if !member.addresses.iter().filter_map(Address::ip).any(|known| same_family(known, ip)) {
                    member.addresses.push(Address::Ip(ip));
                }
            }
        }
    }
    members.into_values()
}

fn same_family(a: std::net::IpAddr, b: std::net::IpAddr) -> bool {
    a.is_ipv4() == b.is_ipv4()
}

fn slice_port<'a>(spot: &Spot<'a>, slice: &'a Object<EndpointSlice>, port: &Port) -> Option<u16> {
    let mut ports = spot.sound_items("ports", &slice.spec.ports).map(|(_, listed)| listed);
    ports.find(|listed| listed.name == port.name && listed.protocol == Transport::Tcp)?.port
}

fn placement(cx: &Cx, endpoint: &kube::Endpoint) -> Placement {
    let mut placement = Placement::on_node(cx, &endpoint.node_name);
    if placement.locality.zone.is_empty() {
        placement.locality.zone = endpoint.zone.clone();
    }
    placement
}
