//! What is in effect for one service or pod, gathered from the derivations that proxies are served from.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    sync::Arc,
};

use lateen_api::{Kind, kube::IntOrString};
use lateen_model::{
    Address, Handler, Origin, Route, ServiceKey, TcpForward, Text, Upstream, UpstreamId, access::Access,
};

use crate::{
    Claims, Cx, HostPlan, MutualTls, Proxy, Role, Surface,
    access::{Sight, access},
    gateway_surface, identify, outbound,
    policy::{deciding_policy, modes_of_labels},
    registry::{
        Member, Port, Protocol, Service, Workload, members, namespaces, served_ports, service, services_in, workload,
    },
    routing::Content,
    scope, slots, store, upstream, virtual_host,
};

/// Among a pod's [`Guard::modes`], it stands for the ports that are not named.
pub const OTHER_PORTS: u16 = 0;

#[derive(Clone, Debug, PartialEq)]
pub struct Outline {
    pub key: ServiceKey,
    pub name: Text,
    pub ports: Vec<u16>,
    pub workloads: usize,
    pub ready: usize,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PortOutline {
    pub number: u16,
    pub name: Text,
    pub protocol: &'static str,
    /// A number or a name.
    pub target: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PodOutline {
    /// Each with the ports that lead to the pod.
    pub services: BTreeMap<ServiceKey, Vec<PortOutline>>,
    /// A gateway has no modes.
    pub guard: Guard,
}

/// One address behind one of a service's ports.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Backend {
    pub port: u16,
    pub address: Address,
    pub target: u16,
    pub ready: bool,
}

/// How one proxy calls a service.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Calls {
    /// By virtual host: all of the service's own, and those of others that lead to it.
    pub routes: Vec<(Text, Vec<Route>)>,
    /// By port, those that a resource asks for.
    pub streams: Vec<(u16, TcpForward, Origin)>,
    pub upstreams: Vec<Upstream>,
}

/// What some of a service's workloads ask of their callers.
#[derive(Clone, Debug, PartialEq)]
pub struct Guard {
    pub workloads: usize,
    /// By the workload's own port. Empty if it has no proxy.
    pub modes: Vec<(u16, MutualTls, Option<Origin>)>,
    pub access: Option<Arc<Access>>,
}

/// Every service, as its own namespace sees it.
pub fn outlines(cx: &Cx) -> Vec<Outline> {
    let within = |namespace| cx.about(Rc::new(Proxy::typical_of(&namespace)), |cx| cx.get(services_in, &namespace));
    namespaces(cx).into_iter().flat_map(|it| within(it).to_vec()).map(|it| outline_of(cx, &it)).collect()
}

pub fn outline(cx: &Cx, key: &ServiceKey) -> Option<Outline> {
    Some(outline_of(cx, &*at_home(cx, key)?))
}

fn at_home(cx: &Cx, key: &ServiceKey) -> Option<Arc<Service>> {
    cx.about(Rc::new(Proxy::typical_of(&key.namespace)), |cx| cx.get(service, key))
}

fn members_of(cx: &Cx, service: &Service) -> Vec<Member> {
    service.sources.iter().flat_map(|source| cx.get(members, source).to_vec()).collect()
}

pub fn ports(cx: &Cx, key: &ServiceKey) -> Vec<PortOutline> {
    at_home(cx, key).iter().flat_map(|service| &service.ports).map(port_outline).collect()
}

fn port_outline(port: &Port) -> PortOutline {
    let protocol = match port.protocol {
        Protocol::Http1 => "HTTP",
        Protocol::Http2 => "HTTP2",
        Protocol::Grpc => "GRPC",
        Protocol::GrpcWeb => "GRPC-Web",
        Protocol::HttpProxy => "HTTP_PROXY",
        Protocol::Tcp => "TCP",
        Protocol::Tls => "TLS",
        Protocol::Sniffed => "auto-detect",
    };
    let target = match &port.target {
        IntOrString::Int(number) => number.to_string(),
        IntOrString::String(name) => name.to_string(),
    };
    PortOutline { number: port.number, name: port.name.clone(), protocol, target }
}

/// `None` if the mesh does not know it.
pub fn pod(cx: &Cx, namespace: &Text, name: &Text, is_gateway: bool) -> Option<PodOutline> {
    let pod = cx.get(workload, &store::id(Kind::Pod, namespace, name))?;
    let addresses: Vec<_> = pod.addresses.iter().filter_map(Address::ip).collect();
    let (mut services, mut targets) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
    for served in served_ports(cx, namespace, &pod.labels, &addresses, Some(&pod)) {
        let port = PortOutline { target: served.target.to_string(), ..port_outline(&served.port) };
        services.entry(served.service).or_default().push(port);
        targets.insert(served.target);
    }
    let guard = if is_gateway {
        let claims =
            Claims { role: Role::Gateway, namespace: namespace.clone(), name: name.clone(), ..Claims::default() };
        let access = cx.about(Rc::new(identify(cx, &claims).ok()?), |cx| cx.get(access, &Sight::Http));
        Guard { workloads: 1, modes: Vec::new(), access }
    } else {
        guard(cx, &pod, targets.into_iter().chain([OTHER_PORTS]))
    };
    Some(PodOutline { services, guard })
}

pub fn backends(cx: &Cx, key: &ServiceKey) -> Vec<Backend> {
    let all = at_home(cx, key).map(|service| members_of(cx, &service)).unwrap_or_default();
    let each = all.into_iter().flat_map(|Member { port, target, addresses, ready, .. }| {
        addresses.into_iter().map(move |address| Backend { port, address, target, ready })
    });
    each.collect::<BTreeSet<_>>().into_iter().collect()
}

fn outline_of(cx: &Cx, service: &Service) -> Outline {
    let all = members_of(cx, service);
    let count = |only_ready: bool| {
        all.iter().filter(|it| it.ready || !only_ready).map(|it| &it.addresses).collect::<BTreeSet<_>>().len()
    };
    Outline {
        key: service.key.clone(),
        name: service.name.clone(),
        ports: service.ports.iter().map(|port| port.number).collect(),
        workloads: count(false),
        ready: count(true),
        origin: service.origin.clone(),
    }
}

/// Without a `caller`, it is a sidecar with no labels in the service's namespace.
pub fn calls(cx: &Cx, caller: Option<Rc<Proxy>>, key: &ServiceKey) -> Calls {
    let caller = caller.unwrap_or_else(|| Rc::new(Proxy::typical_of(&key.namespace)));
    let is_gateway = caller.role() == Role::Gateway;
    cx.about(caller, |cx| {
        let surface = if is_gateway { cx.get(gateway_surface, &()) } else { cx.get(outbound, &cx.get(scope, &())) };
        let upstreams = cx.get(slots, key).iter().filter_map(|slot| upstream(cx, slot)).collect();
        Calls { routes: routes(cx, &surface, key), streams: streams(&surface, key), upstreams }
    })
}

fn leads_to(id: &UpstreamId, key: &ServiceKey) -> bool {
    matches!(id, UpstreamId::Outbound { host, .. } if *host == key.host)
}

fn routes(cx: &Cx, surface: &Surface, key: &ServiceKey) -> Vec<(Text, Vec<Route>)> {
    let of_plan = |plan: &HostPlan| {
        let is_own = match &plan.content {
            Content::Contested { service: Some((own, _)), .. } if own == key => true,
            Content::Contested { sources, .. } | Content::Shared { sources, .. } if !sources.is_empty() => false,
            _ => return None,
        };
        let mut routes = virtual_host(cx, plan)?.routes;
        routes.retain(|route| is_own || route.targets().any(|target| leads_to(&target.upstream, key)));
        (!routes.is_empty()).then(|| (plan.name().clone(), routes))
    };
    let plans = surface.all_tables().flat_map(|table| &table.hosts).flat_map(|page| page.iter());
    let mut hosts: Vec<_> = plans.filter_map(|plan| of_plan(plan)).collect();
    hosts.sort_by(|a, b| a.0.cmp(&b.0));
    hosts.dedup();
    hosts
}

fn streams(surface: &Surface, key: &ServiceKey) -> Vec<(u16, TcpForward, Origin)> {
    let chains = surface.all_listeners().flat_map(|it| it.chains.iter().map(|chain| (it.port, chain)));
    let leading = chains.filter_map(|(port, chain)| match &chain.handler {
        Handler::Tcp(forward) if forward.legs.iter().any(|(id, _)| leads_to(id, key)) => {
            Some((port, forward.clone(), chain.origin.clone()?))
        }
        _ => None,
    });
    leading.collect()
}

/// One for each group of workloads that the same policies apply to.
pub fn guards(cx: &Cx, key: &ServiceKey) -> Vec<Guard> {
    let mut all = at_home(cx, key).map(|service| members_of(cx, &service)).unwrap_or_default();
    all.sort_by(|a, b| (&a.addresses, a.target).cmp(&(&b.addresses, b.target)));
    let mut guards = Vec::<Guard>::new();
    for ports in all.chunk_by(|a, b| a.addresses == b.addresses) {
        let Some(first) = ports.first() else { continue };
        let guard = guard(cx, &first.workload, ports.iter().map(|it| it.target));
        match guards.iter_mut().find(|it| (&it.modes, &it.access) == (&guard.modes, &guard.access)) {
            Some(same) => same.workloads += 1,
            None => guards.push(guard),
        }
    }
    guards
}

fn guard(cx: &Cx, workload: &Workload, ports: impl Iterator<Item = u16>) -> Guard {
    if !workload.meshed {
        return Guard { workloads: 1, modes: Vec::new(), access: None };
    }
    let (namespace, labels) = (&workload.namespace, &workload.labels);
    let modes = modes_of_labels(cx, namespace, labels);
    let mode = |port| (port, modes.on_port(port), deciding_policy(cx, namespace, labels, port));
    let proxy = Rc::new(Proxy::labelled(namespace, labels));
    let mut modes: Vec<_> = ports.map(mode).collect();
    modes.dedup();
    Guard { workloads: 1, modes, access: cx.about(proxy, |cx| cx.get(access, &Sight::Http)) }
}
