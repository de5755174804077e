//! The endpoints of an upstream that one proxy may use.

use std::{collections::BTreeSet, sync::Arc};

use lateen_model::{Address, Endpoint, Endpoints};

use super::{Resolved, Slot, ranking};
use crate::{
    Cx,
    policy::{MutualTls, Nearness, modes_of_labels},
    proxy::{FamiliesOf, LabelOf, LocalityOf, NodeOf, OptionsOf, Role, RoleOf, Serves},
    registry::{Member, Placement, Resolution, Workload, members},
    store,
};

pub fn endpoints(cx: &Cx, slot: &Slot) -> Arc<Endpoints> {
    let Some(resolved) = Resolved::new(cx, slot) else { return Arc::default() };
    let Resolved { service, rule, policy, .. } = &resolved;
    let subset = rule.as_ref().and_then(|rule| rule.subset(&slot.subset));
    let by_name = matches!(service.resolution, Resolution::Dns { .. });
    // Below `minHealthPercent` a proxy uses every endpoint that it has, so then it gets only the ready ones.
    let ready_only = by_name || policy.outliers.as_ref().is_some_and(|outliers| outliers.min_healthy_percent > 0);

    let mut candidates = candidates(cx, &resolved);
    candidates.retain(|member| {
        (member.ready || !ready_only)
            && subset.is_none_or(|subset| member.workload.matches(&subset.labels))
            && (!service.node_local || member.workload.placement.node == cx.ask(NodeOf))
    });
    let mut seen = BTreeSet::new();
    let usable = candidates.iter().filter_map(|member| Some((&*member.workload, endpoint(cx, member, by_name)?)));
    let usable = usable
        .filter(|(_, endpoint)| endpoint.mutual_tls || !slot.relay)
        .filter(|(_, endpoint)| seen.insert((endpoint.address.clone(), endpoint.port)));
    Arc::new(ranking::rank(cx, &Nearness::effective(policy, service, &store::mesh(cx).spec), usable.collect()))
}

/// Ready ones first, so that an address that has just been reused counts as its new owner's.
fn candidates(cx: &Cx, Resolved { service, port, .. }: &Resolved) -> Vec<Member> {
    let mut candidates = Vec::new();
    for source in &service.sources {
        candidates.extend(cx.get(members, source).iter().filter(|member| member.port == port.number).cloned());
    }
    if service.resolves_own_host {
        candidates.push(Member {
            port: port.number,
            target: port.numeric_target().unwrap_or(port.number),
            addresses: vec![Address::parse(service.key.host.as_str())],
            ready: true,
            workload: Arc::new(Workload::anonymous(&service.key.namespace, Placement::default())),
        });
    }
    candidates.sort_by_key(|member| !member.ready);
    candidates
}

fn endpoint(cx: &Cx, member: &Member, by_name: bool) -> Option<Endpoint> {
    let has_v6 = member.addresses.iter().any(|address| address.ip().is_some_and(|ip| ip.is_ipv6()));
    let families = has_v6.then(|| cx.ask(FamiliesOf));
    let mut addresses = member.addresses.iter().filter(|address| match address {
        Address::Ip(ip) => families.is_none_or(|families| families.reach(*ip)),
        Address::Name(_) => by_name,
        Address::Unix(_) => !by_name && cx.ask(RoleOf) != Role::Grpc,
    });
    Some(Endpoint {
        address: addresses.next()?.clone(),
        alternates: addresses.filter(|_| !by_name).cloned().collect(),
        port: member.target,
        weight: member.workload.weight,
        ready: member.ready,
        mutual_tls: accepts_mutual_tls(cx, member),
        workload: member.workload.described.clone(),
    })
}

pub(super) fn accepts_mutual_tls(cx: &Cx, Member { workload, target, .. }: &Member) -> bool {
    workload.meshed
        && modes_of_labels(cx, &workload.namespace, &workload.labels).on_port(*target) != MutualTls::Disabled
}

/// For a proxy that balances by zone: its fellow replicas in its region, from which it learns where the callers are.
pub fn own_deployment(cx: &Cx, (): &()) -> Option<Arc<Endpoints>> {
    cx.ask(OptionsOf).self_discovery.then(|| {
        let serves = cx.ask(Serves);
        let Some(served) = serves.first() else { return Arc::default() };
        let members = cx.get(members, &served.source);
        let (region, template) = (cx.ask(LocalityOf).region, cx.ask(LabelOf("pod-template-hash".into())));
        let fellows = members.iter().filter(|Member { port, ready, workload, .. }| {
            *port == served.port.number
                && *ready
                && workload.placement.locality.region == region
                && workload.label("pod-template-hash") == template.as_ref()
        });
        let fellows = fellows.filter_map(|member| Some((&*member.workload, endpoint(cx, member, false)?)));
        Arc::new(ranking::rank(cx, &Nearness::Off, fellows.collect()))
    })
}
