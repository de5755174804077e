//! The endpoints of an upstream that one proxy may use.

use std::{collections::BTreeSet, net::SocketAddr, sync::Arc};

use lateen_model::{Address, Endpoint, Endpoints, HBONE_PORT, Hbone, ambient::TunnelEnd};

use super::{Resolved, Slot, ranking};
use crate::{
    Cx,
    ambient::Detour,
    policy::{MutualTls, Nearness, modes_of_labels},
    proxy::{FamiliesOf, IsNative, LabelOf, LocalityOf, NodeOf, OptionsOf, Role, RoleOf, Serves, Tunnels},
    registry::{Member, Placement, Resolution, Workload, members},
    store,
};

pub fn endpoints(cx: &Cx, slot: &Slot) -> Arc<Endpoints> {
    let Some(resolved) = Resolved::new(cx, slot) else { return Arc::default() };
    let Resolved { service, rule, policy, .. } = &resolved;
    if let Some(detour) = &resolved.detour {
        return Arc::new(of_waypoint(cx, detour, slot.port));
    }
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

/// The waypoint's pods, each with the service's address as where its tunnels lead.
fn of_waypoint(cx: &Cx, Detour { through, address }: &Detour, port: u16) -> Endpoints {
    let (members, trust_domain) = (cx.get(members, through), store::trust_domain(cx));
    let mut seen = BTreeSet::new();
    let pods = members.iter().filter(|member| member.port == HBONE_PORT).filter_map(|member| {
        let destination = Some(SocketAddr::new(*address, port));
        let hbone = Some(Hbone { identity: member.workload.identity(&trust_domain)?, destination });
        let endpoint = Endpoint { hbone, mutual_tls: false, ..endpoint(cx, member, false)? };
        seen.insert(endpoint.address.clone()).then_some((&*member.workload, endpoint))
    });
    ranking::rank(cx, &Nearness::Off, pods.collect())
}

/// A sidecar that also takes tunnels is called with the mesh's own TLS, which costs less.
fn tunnel_to(cx: &Cx, workload: &Workload, by_name: bool) -> Option<Hbone> {
    workload.tunnel.filter(|end| (*end == TunnelEnd::Node || !workload.meshed) && cx.ask(Tunnels))?;
    // Envoy cannot tunnel to an endpoint that it resolves itself.
    (!by_name || cx.ask(IsNative)).then_some(())?;
    Some(Hbone { identity: workload.identity(&store::trust_domain(cx))?, destination: None })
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

pub(crate) fn endpoint(cx: &Cx, member: &Member, by_name: bool) -> Option<Endpoint> {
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
        hbone: tunnel_to(cx, &member.workload, by_name),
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
        let place = |member| Some(Endpoint { hbone: None, ..endpoint(cx, member, false)? });
        let fellows = fellows.filter_map(|member| Some((&*member.workload, place(member)?)));
        Arc::new(ranking::rank(cx, &Nearness::Off, fellows.collect()))
    })
}
