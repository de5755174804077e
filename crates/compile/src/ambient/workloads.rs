//! Workloads as a node proxy sees them, and which of them it may speak for.

use std::collections::BTreeMap;

use lateen_api::{Kind, ResourceId};
use lateen_model::{Address, Text, ambient};
use smol_str::format_smolstr;

use super::{NodeEntry, Shelf, binding::waypoint_of_workload, filed, policies::listed_for, services::services_of};
use crate::{
    Account, Cx,
    registry::{Placement, Workload, members, targets_of, workload},
    store::{self, object},
};

pub fn node_workloads(cx: &Cx, NodeEntry(id): &NodeEntry) -> Vec<ambient::Workload> {
    match id.kind {
        Kind::Pod | Kind::WorkloadEntry => Vec::from_iter(own_resource(cx, id)),
        _ => listed_by(cx, id),
    }
}

/// In no service, and with no waypoint.
fn bare(cx: &Cx, uid: Text, name: &Text, workload: &Workload, addresses: &[Address]) -> ambient::Workload {
    let Placement { locality, node, network, cluster } = workload.placement.clone();
    ambient::Workload {
        uid,
        name: name.clone(),
        namespace: workload.namespace.clone(),
        addresses: addresses.iter().filter_map(Address::ip).collect(),
        hostname: addresses.iter().find_map(|it| if let Address::Name(host) = it { Some(host.clone()) } else { None }),
        trust_domain: store::trust_domain(cx),
        account: workload.account.clone(),
        network,
        cluster,
        node,
        locality,
        host_network: false,
        tunnel: workload.tunnel,
        waypoint: None,
        services: BTreeMap::new(),
        policies: listed_for(cx, workload),
        ready: workload.ready && !workload.leaving,
        weight: workload.weight,
        described: workload.described.clone(),
    }
}

fn uid(cx: &Cx, id: &ResourceId) -> Text {
    format_smolstr!("{}/{}/{}/{}/{}", store::settings(cx).cluster, id.kind.group(), id.kind, id.namespace, id.name)
}

fn has_ended(workload: &Workload) -> bool {
    workload.leaving && workload.addresses.is_empty()
}

/// A pod is sent before it has an address, since its first container cannot start until its node proxy knows it.
fn own_resource(cx: &Cx, id: &ResourceId) -> Option<ambient::Workload> {
    let workload = cx.get(workload, id).filter(|it| !has_ended(it))?;
    let mut whole = ambient::Workload {
        host_network: object!(cx, Pod, id).is_some_and(|pod| pod.spec.host_network),
        waypoint: waypoint_of_workload(cx, &workload).map(|it| it.service),
        ..bare(cx, uid(cx, id), &id.name, &workload, &workload.addresses)
    };
    let is_reachable = !whole.addresses.is_empty() || whole.hostname.is_some();
    for (source, targets) in targets_of(cx, &workload).into_iter().filter(|_| is_reachable) {
        for service in services_of(cx, &source) {
            whole.services.entry(service.key.clone()).or_default().extend(targets.iter().copied());
        }
    }
    Some(whole)
}

/// The endpoints that a Service's slices or a ServiceEntry give by address, with no resource of their own.
fn listed_by(cx: &Cx, source: &ResourceId) -> Vec<ambient::Workload> {
    let services = services_of(cx, source);
    let mut found = BTreeMap::new();
    let mut add = |service: &crate::registry::Service, workload: &Workload, address: &Address, ports: (u16, u16)| {
        let whole = found.entry(address.clone()).or_insert_with(|| {
            let uid = format_smolstr!("{}/{address}", uid(cx, source));
            bare(cx, uid, &source.name, workload, std::slice::from_ref(address))
        });
        whole.services.entry(service.key.clone()).or_default().extend([ports]);
    };
    for member in cx.get(members, source).iter().filter(|member| member.workload.name.is_empty()) {
        let workload = Workload { ready: member.ready, ..Workload::clone(&member.workload) };
        for address in member.addresses.iter().filter(|address| !matches!(address, Address::Unix(_))) {
            services.iter().for_each(|service| add(service, &workload, address, (member.port, member.target)));
        }
    }
    for service in services.iter().filter(|it| it.resolves_own_host && it.sources.first() == Some(source)) {
        let workload = Workload::anonymous(&source.namespace, Placement::on_node(cx, &Text::default()));
        let address = Address::parse(service.key.host.as_str());
        for port in &service.ports {
            add(service, &workload, &address, (port.number, port.numeric_target().unwrap_or(port.number)));
        }
    }
    found.into_values().collect()
}

/// Whether a pod of `wanted` runs on the node of the pod `pod` of `caller` or, if none is named, of any of its pods.
pub fn shares_node(cx: &Cx, caller: &Account, pod: Option<&str>, wanted: &Account) -> bool {
    let nodes = |account: &Account, pod: Option<&str>| -> std::collections::BTreeSet<Text> {
        let pods = cx.lookup(filed, &Shelf::PodsOf(account.clone()));
        let pods = pods.iter().filter(|id| pod.is_none_or(|name| id.name == name));
        let running = pods.filter_map(|id| cx.get(workload, id)).filter(|it| !has_ended(it));
        running.filter_map(|it| store::non_empty(&it.placement.node)).collect()
    };
    !nodes(caller, pod).is_disjoint(&nodes(wanted, None))
}
