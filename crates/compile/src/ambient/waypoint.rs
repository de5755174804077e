//! A waypoint's listeners: one for tunnels, and one for each address and port that it stands before.
//!
//! It routes as a sidecar does for its callers, and guards as a sidecar does for its application.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use lateen_api::{Kind, ResourceId, kube};
use lateen_model::{
    Address, Binding, Chain, Direction, Discovery, EndpointGroup, Endpoints, Forward, HBONE_PORT, Handler, Host,
    HttpServer, HttpVersion, Listener, Route, Routes, ServerTls, Target, TcpForward, Text, Transport, Upstream,
    UpstreamId,
};
use smol_str::{ToSmolStr, format_smolstr};

use super::{Shelf, filed, own_gateway, services::services_led_by};
use crate::{
    Cx, HostPlan, RouteTable, Surface, access,
    policy::Policy,
    proxy::{FamiliesOf, Options, OptionsOf},
    registry::{Member, Protocol, Service, served_ports, workload},
    routing::Content,
    sidecar::{Imports, Streams, Wanted, imports, service_plan, settle_fallback},
    store::{self, object},
    surface::{Draft, ip_addresses},
    tls,
    upstream::{endpoint, limits, mesh_tls_toward},
};

/// How it accepts tunnels.
pub fn waypoint_tls(cx: &Cx) -> Arc<ServerTls> {
    Arc::new(tls::mesh_server(&store::mesh(cx).spec))
}

fn behind(cx: &Cx, kinds: [Kind; 2]) -> Vec<ResourceId> {
    let all = own_gateway(cx).map(|gateway| cx.lookup(filed, &Shelf::Behind(gateway))).unwrap_or_default();
    all.iter().filter(|id| kinds.contains(&id.kind)).cloned().collect()
}

pub fn waypoint_surface(cx: &Cx, (): &()) -> Arc<Surface> {
    let (options, imports) = (cx.ask(OptionsOf), cx.get(imports, &Wanted::everything()));
    let mut builder = Builder { options: &options, listeners: BTreeMap::new(), tables: BTreeMap::new() };
    let sources = behind(cx, [Kind::Service, Kind::ServiceEntry]);
    let mut services: Vec<_> = sources.iter().flat_map(|source| services_led_by(cx, source)).collect();
    services.sort_by(|a, b| a.rank().cmp(&b.rank()));
    services.iter().for_each(|service| builder.add_service(cx, &imports, service));
    cx.get(workload_ports, &()).iter().for_each(|(address, port)| builder.add_workload(cx, *address, port.protocol));

    let wildcards = ip_addresses(cx.ask(FamiliesOf).wildcards());
    let tunnel = Draft::new(&wildcards, HBONE_PORT, Binding::Tunnel, Direction::Outbound, &options).listener;
    let tunnel = Listener { name: Text::new_static("connect_terminate"), ..tunnel };
    Arc::new(Surface::new(cx, builder.listeners.into_values().chain([tunnel]), builder.tables.into_values()))
}

struct Builder<'a> {
    options: &'a Options,
    /// The first to ask for an address has it.
    listeners: BTreeMap<SocketAddr, Listener>,
    tables: BTreeMap<Text, RouteTable>,
}

impl Builder<'_> {
    fn add_service(&mut self, cx: &Cx, imports: &Imports, service: &Service) {
        for (port, protocol) in service.ports.iter().map(|port| (port.number, port.protocol)) {
            let streams = Streams { imports, options: self.options, service, port, protocol };
            let mut chains = if protocol.is_http() { Vec::new() } else { streams.chains(cx, &[], false) };
            if protocol.may_be_http() {
                let name = format_smolstr!("inbound-vip|{port}|http|{}.{}", service.key.host, service.key.namespace);
                let plan = service_plan(imports, service, port, vec![Text::new_static("*")], self.options);
                chains.push(self.http_chain(cx, name, plan, protocol));
            }
            access::guard_service(cx, &service.sources, &mut chains);
            service.single_addresses().for_each(|ip| self.listen(SocketAddr::new(ip, port), &chains));
        }
    }

    fn add_workload(&mut self, cx: &Cx, address: SocketAddr, protocol: Protocol) {
        let id = upstream_at(address);
        let forward = TcpForward { idle_timeout: self.options.idle_timeout, ..TcpForward::to(id.clone()) };
        let mut chains = Vec::from_iter((!protocol.is_http()).then(|| Chain::new("", Handler::Tcp(forward))));
        if protocol.may_be_http() {
            let route = Content::Fixed(Box::new(Route::new("default", Forward::<Target>::to(id.clone()).into())));
            let plan = HostPlan::new(address.to_smolstr(), vec![Text::new_static("*")], route, self.options);
            chains.push(self.http_chain(cx, id.to_smolstr(), plan, protocol));
        }
        access::guard(cx, &mut chains);
        self.listen(address, &chains);
    }

    /// The address has already said what is meant, so the table has one host for every name.
    fn http_chain(&mut self, cx: &Cx, table: Text, plan: HostPlan, protocol: Protocol) -> Chain {
        let server = HttpServer::new(Routes::Table(table.clone()), self.options.outbound.clone());
        let mut chain = Chain::new("", Handler::Http(HttpServer { grpc_web: protocol == Protocol::GrpcWeb, ..server }));
        if protocol == Protocol::Sniffed {
            chain.matches.transport = Some(Transport::Plain);
            chain.matches.application = Some(self.options.outbound.sniffed());
        }
        self.tables.insert(table.clone(), RouteTable::new(cx, table, [(Text::default(), plan)]));
        chain
    }

    fn listen(&mut self, at: SocketAddr, chains: &[Chain]) {
        self.listeners.entry(at).or_insert_with(|| {
            let address = [Address::Ip(at.ip())];
            let mut draft = Draft::new(&address, at.port(), Binding::Virtual, Direction::Outbound, self.options);
            chains.iter().for_each(|chain| draft.add(chain.clone()));
            settle_fallback(draft, None)
        });
    }
}

fn upstream_at(address: SocketAddr) -> UpstreamId {
    let host = Host::new(&address.ip().to_smolstr());
    UpstreamId::Outbound { host, port: address.port(), subset: Text::new_static("inbound-pod") }
}

#[derive(Clone, PartialEq)]
struct WorkloadPort {
    protocol: Protocol,
    workload: ResourceId,
}

/// The ports that a service leads to, or that the workload declares.
fn workload_ports(cx: &Cx, (): &()) -> Arc<BTreeMap<SocketAddr, WorkloadPort>> {
    let mut found = BTreeMap::new();
    for id in behind(cx, [Kind::Pod, Kind::WorkloadEntry]) {
        let Some(workload) = cx.get(workload, &id) else { continue };
        let ips: Vec<IpAddr> = workload.addresses.iter().filter_map(Address::ip).collect();
        let mut declared: BTreeSet<u16> = workload.named_ports.iter().map(|(_, port)| *port).collect();
        if let Some(pod) = object!(cx, Pod, &id) {
            let ports = pod.spec.ports.iter().filter(|port| port.protocol == kube::Transport::Tcp);
            declared.extend(ports.map(|port| port.container_port));
        }
        let served = served_ports(cx, &workload.namespace, &workload.labels, &ips, Some(&workload));
        let served = served.iter().map(|it| (it.target, it.port.protocol));
        for (port, protocol) in served.chain(declared.into_iter().map(|port| (port, Protocol::undeclared(port)))) {
            for ip in ips.iter().filter(|ip| !ip.is_unspecified()) {
                found.entry(SocketAddr::new(*ip, port)).or_insert(WorkloadPort { protocol, workload: id.clone() });
            }
        }
    }
    Arc::new(found)
}

/// One for each port of the workloads that use the waypoint.
pub fn workload_upstreams(cx: &Cx) -> Vec<(Upstream, Endpoints)> {
    let mesh = &store::mesh(cx).spec;
    let of_port = |(at, WorkloadPort { protocol, workload: id }): (&SocketAddr, &WorkloadPort)| {
        let (workload, addresses) = (cx.get(workload, id)?, vec![Address::Ip(at.ip())]);
        let upstream = Upstream {
            http: match protocol {
                Protocol::Sniffed => HttpVersion::SameAsCaller,
                _ if protocol.is_http2() => HttpVersion::Http2,
                _ => HttpVersion::Http1,
            },
            http_only: protocol.is_http(),
            tls: mesh_tls_toward(mesh, &workload),
            pool: limits(&Policy::default(), mesh),
            ..Upstream::new(upstream_at(*at), Discovery::Registry)
        };
        let locality = workload.placement.locality.clone();
        let member = Member { port: at.port(), target: at.port(), addresses, ready: true, workload };
        let group = endpoint(cx, &member, false).map(|it| EndpointGroup {
            priority: 0,
            locality,
            weight: it.weight,
            endpoints: vec![it],
        });
        Some((upstream, Endpoints { groups: Vec::from_iter(group) }))
    };
    cx.get(workload_ports, &()).iter().filter_map(of_port).collect()
}
