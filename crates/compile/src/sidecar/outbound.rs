//! A sidecar's outbound listeners.
//!
//! HTTP is told apart by host name, so all services share one listener for each port. Other protocols are told apart
//! by the address that was dialled, so each service address has its own.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
    sync::Arc,
};

use ipnet::IpNet;
use lateen_model::{
    Address, Binding, Chain, ChainMatch, Direction, Families, Handler, HttpServer, Routes, Text, Transport,
};
use lateen_reactive::Hashed;
use smol_str::{ToSmolStr, format_smolstr};

use super::{
    Imports, Scope,
    hosts::{Tables, service_plan},
    imports,
    outside::{Unknown, unknown},
    resource::Egress,
    streams::Streams,
};
use crate::{
    Cx, Surface,
    pages::shared,
    proxy::{AddressesAmong, Capture, FamiliesOf, Options, OptionsOf},
    registry::{Protocol, Resolution, Service, members},
    store,
    surface::{Draft, RESERVED_PORTS, RouteTable, ip_addresses},
};

/// Without the listeners for the proxy's own addresses: what an application sends to itself never leaves the pod.
pub fn outbound(cx: &Cx, scope: &Hashed<Scope>) -> Arc<Surface> {
    let (surface, pods) = cx.get(outbound_of_any_pod, scope);
    let own = own_addresses(cx, pods);
    if own.is_empty() {
        return surface;
    }
    let is_own = |listener: &Hashed<lateen_model::Listener>| is_at(listener, &own);
    let listeners = surface.listeners.iter().map(|page| match page.iter().any(is_own) {
        true => shared(cx, page.iter().filter(|listener| !is_own(listener)).cloned().collect()),
        false => page.clone(),
    });
    Arc::new(Surface { listeners: listeners.collect(), tables: surface.tables.clone() })
}

pub(super) fn own_addresses(cx: &Cx, pods: Hashed<BTreeSet<IpAddr>>) -> Vec<IpAddr> {
    if pods.is_empty() { Vec::new() } else { cx.ask(AddressesAmong(pods)) }
}

pub(super) fn is_at(listener: &lateen_model::Listener, addresses: &[IpAddr]) -> bool {
    listener.address.ip().is_some_and(|ip| addresses.contains(&ip))
}

/// Also the addresses whose listeners a pod with that address must not have.
pub(super) fn outbound_of_any_pod(cx: &Cx, scope: &Hashed<Scope>) -> (Arc<Surface>, Hashed<BTreeSet<IpAddr>>) {
    let (options, mesh) = (cx.ask(OptionsOf), store::mesh(cx));
    let mut builder = Builder {
        options: &options,
        families: cx.ask(FamiliesOf),
        unknown: unknown(cx, scope),
        capture_ports: [mesh.spec.proxy_listen_port, mesh.spec.proxy_inbound_listen_port],
        inbound_sockets: &scope.inbound_sockets,
        drafts: BTreeMap::new(),
        settled: BTreeSet::new(),
        tables: BTreeMap::new(),
        pods: BTreeSet::new(),
    };
    if let Some(port) = options.http_proxy_port {
        builder.add_http_proxy(cx, &cx.get(imports, &scope.wanted_on(port)), port);
    }
    for egress in &scope.egress {
        builder.settled = builder.drafts.keys().cloned().collect();
        builder.add_egress(cx, egress, &cx.get(imports, &egress.wanted));
    }
    let capture = (options.capture != Capture::None).then(|| builder.capture_listener(cx, scope));

    let Builder { drafts, tables, pods, unknown, .. } = builder;
    let listeners = drafts
        .into_values()
        .filter(|draft| !draft.is_empty())
        .map(|draft| settle_fallback(draft, Some(&unknown.handler)));
    (Arc::new(Surface::new(cx, listeners.chain(capture), tables.into_values())), shared(cx, pods))
}

/// A chain without conditions has to be the fallback: once a connection's address or server name has narrowed the
/// choice, the chains that were passed over are not looked at again.
pub(crate) fn settle_fallback(draft: Draft, unknown: Option<&Handler>) -> lateen_model::Listener {
    let mut listener = draft.listener;
    let general = listener.chains.iter().position(|chain| chain.matches == ChainMatch::default());
    listener.fallback = match general {
        Some(_) if listener.chains.len() == 1 => None,
        Some(position) => Some(listener.chains.remove(position)),
        None => unknown.map(|handler| Chain::new("PassthroughFilterChain", handler.clone())),
    };
    listener
}

struct Builder<'a> {
    options: &'a Options,
    families: Families,
    unknown: Unknown,
    capture_ports: [u16; 2],
    inbound_sockets: &'a [(Option<IpAddr>, u16)],
    drafts: BTreeMap<(Address, u16), Draft>,
    /// Listeners of earlier egress entries, which later ones leave alone.
    settled: BTreeSet<(Address, u16)>,
    tables: BTreeMap<Text, RouteTable>,
    pods: BTreeSet<IpAddr>,
}

/// Where an egress entry listens.
struct Place {
    /// Absent, at each service's own addresses.
    addresses: Option<Vec<Address>>,
    binding: Binding,
}

impl Builder<'_> {
    fn wildcards(&self) -> Vec<Address> {
        ip_addresses(self.families.wildcards())
    }

    fn draft(&mut self, addresses: &[Address], port: u16, binding: Binding) -> Option<&mut Draft> {
        // Either wildcard stands for the one listener that has both.
        let any = addresses.first()?.ip().is_some_and(|ip| ip.is_unspecified());
        let addresses = if any { &self.wildcards() } else { addresses };
        let own = self.capture_ports.contains(&port) || RESERVED_PORTS.contains(&port);
        let key = (addresses.first()?.clone(), port);
        let socket = binding == Binding::Socket;
        for (inbound, _) in self.inbound_sockets.iter().filter(|(_, taken)| *taken == port) {
            match inbound {
                Some(ip) if addresses.contains(&Address::Ip(*ip)) => return None,
                Some(_) => {}
                None => self.pods.extend(key.0.ip().filter(|_| !any)),
            }
        }
        if own && (any || socket)
            || socket && port != 0 && !self.options.can_listen_on(port)
            || self.settled.contains(&key)
        {
            return None;
        }
        Some(
            self.drafts
                .entry(key)
                .or_insert_with(|| Draft::new(addresses, port, binding, Direction::Outbound, self.options)),
        )
    }

    fn add_egress(&mut self, cx: &Cx, egress: &Egress, imports: &Imports) {
        let socket = egress.uncaptured || self.options.capture == Capture::None;
        let loopback = || socket.then(|| ip_addresses(self.families.loopbacks().into_iter().take(1)));
        let place = Place {
            addresses: egress.bind.clone().map(|bind| vec![bind]).or_else(loopback),
            binding: if socket { Binding::Socket } else { Binding::Virtual },
        };
        let mut services: Vec<_> =
            imports.services.values().filter(|it| !matches!(it.resolution, Resolution::Alias(_))).collect();
        services.sort_by_key(|service| service.rank());
        match egress.port {
            Some((port, protocol)) if protocol.is_http() => self.add_http(cx, imports, &place, port, protocol),
            Some((port, protocol)) => {
                services.into_iter().for_each(|it| self.add_stream(cx, imports, &place, it, port, protocol))
            }
            None => {
                let mut http_ports = BTreeSet::new();
                for (service, port) in services.into_iter().flat_map(|it| it.ports.iter().map(move |port| (it, port))) {
                    if !port.protocol.is_http() {
                        self.add_stream(cx, imports, &place, service, port.number, port.protocol);
                    } else if http_ports.insert(port.number) {
                        self.add_http(cx, imports, &place, port.number, port.protocol);
                    }
                }
            }
        }
    }

    fn http_chain(&self, table: &Text, protocol: Protocol, sniffed: bool) -> Chain {
        let server = HttpServer {
            grpc_web: protocol == Protocol::GrpcWeb,
            forward_proxy: protocol == Protocol::HttpProxy,
            ..HttpServer::new(Routes::Table(table.clone()), self.options.outbound.clone())
        };
        let mut chain = Chain::new("", Handler::Http(server));
        if sniffed {
            (chain.matches.transport, chain.matches.application) =
                (Some(Transport::Plain), Some(self.options.outbound.sniffed()));
        }
        chain
    }

    fn add_table(&mut self, cx: &Cx, imports: &Imports, name: Text, port: Option<u16>) {
        let tables = Tables { imports, options: self.options, families: self.families, outside: &self.unknown.route };
        self.tables.entry(name.clone()).or_insert_with(|| tables.table(cx, name, port));
    }

    /// On a shared address other protocols may use the port too, so HTTP has to be recognised.
    fn add_http(&mut self, cx: &Cx, imports: &Imports, place: &Place, port: u16, protocol: Protocol) {
        let addresses = place.addresses.clone().unwrap_or_else(|| self.wildcards());
        let table = if port == 0 { addresses[0].to_smolstr() } else { port.to_smolstr() };
        let sniffed = place.addresses.is_none() && protocol != Protocol::HttpProxy || protocol == Protocol::Sniffed;
        let chain = self.http_chain(&table, protocol, sniffed);
        if let Some(draft) = self.draft(&addresses, port, place.binding) {
            draft.add(chain);
            self.add_table(cx, imports, table, Some(port).filter(|port| *port != 0 && protocol != Protocol::HttpProxy));
        }
    }

    fn add_stream(
        &mut self,
        cx: &Cx,
        imports: &Imports,
        place: &Place,
        service: &Service,
        port: u16,
        protocol: Protocol,
    ) {
        let streams = Streams { imports, options: self.options, service, port, protocol };
        let (own, subnets, anywhere) = self.addresses_of(cx, place, service, port);
        if anywhere || !subnets.is_empty() {
            let addresses = place.addresses.clone().unwrap_or_else(|| self.wildcards());
            let chains = streams.chains(cx, &subnets, place.addresses.is_none());
            if let Some(draft) = self.draft(&addresses, port, place.binding) {
                chains.into_iter().for_each(|chain| draft.add(chain));
            }
            if protocol == Protocol::Sniffed {
                self.add_http(cx, imports, place, port, protocol);
            }
        }
        if own.is_empty() {
            return;
        }
        let mut chains = streams.chains(cx, &[], false);
        if protocol == Protocol::Sniffed {
            // The address has already said which service is meant, whatever the host.
            let name = format_smolstr!("{}:{port}", service.key.host);
            let plan = service_plan(imports, service, port, vec![Text::new_static("*")], self.options);
            chains.push(self.http_chain(&name, protocol, true));
            self.tables.entry(name.clone()).or_insert_with(|| RouteTable::new(cx, name, [(Text::default(), plan)]));
        }
        for ip in own {
            if let Some(draft) = self.draft(&[Address::Ip(ip)], port, place.binding) {
                chains.iter().for_each(|chain| draft.add(chain.clone()));
            }
        }
    }

    /// Single addresses that get a listener each, blocks that share the port's, and whether it has no address at all.
    fn addresses_of(
        &mut self,
        cx: &Cx,
        place: &Place,
        service: &Service,
        port: u16,
    ) -> (Vec<IpAddr>, Vec<IpNet>, bool) {
        let given: Vec<_> = service.addresses.iter().filter(|net| !net.addr().is_unspecified()).collect();
        if place.addresses.is_some() {
            return (Vec::new(), Vec::new(), true);
        }
        if given.is_empty() && service.resolution == Resolution::Dialled {
            let sources = service.sources.iter().map(|source| cx.get(member_addresses, &(source.clone(), port)));
            let pods: Vec<_> = sources.flat_map(|pods| pods.to_vec()).filter(|ip| self.families.reach(*ip)).collect();
            self.pods.extend(&pods);
            let anywhere = pods.is_empty() && !service.selects_workloads;
            return (pods, Vec::new(), anywhere);
        }
        let anywhere = given.is_empty();
        let reachable = given.into_iter().filter(|net| self.families.reach(net.addr()));
        let (single, blocks): (Vec<IpNet>, _) = reachable.partition(|net| net.prefix_len() == net.max_prefix_len());
        (single.iter().map(IpNet::addr).collect(), blocks, anywhere)
    }

    fn add_http_proxy(&mut self, cx: &Cx, imports: &Imports, port: u16) {
        let table = Text::new_static("http_proxy");
        let chain = self.http_chain(&table, Protocol::HttpProxy, false);
        let loopback = ip_addresses(self.families.loopbacks().into_iter().take(1));
        if let Some(draft) = self.draft(&loopback, port, Binding::Socket) {
            draft.add(chain);
            self.add_table(cx, imports, table, None);
        }
    }

    fn capture_listener(&mut self, cx: &Cx, scope: &Scope) -> lateen_model::Listener {
        let (port, binding) =
            (self.capture_ports[0], Binding::Capture { transparent: self.options.capture == Capture::Transparent });
        let mut listener = Draft::new(&self.wildcards(), port, binding, Direction::Outbound, self.options).listener;
        listener.name = Text::new_static("virtualOutbound");
        // A connection to the capture port itself would come back to it for ever.
        let mut looped = Chain::new("virtualOutbound-blackhole", Handler::close());
        looped.matches.port = Some(port);
        listener.chains = vec![looped, Chain::new("virtualOutbound-catchall-tcp", self.unknown.handler.clone())];
        if self.unknown.sniffed {
            let table = Text::new_static("allow_any_dynamic_dns");
            let chain = self.http_chain(&table, Protocol::Http1, true);
            listener.fallback = listener.chains.pop();
            listener.chains.push(Chain { name: "virtualOutbound-catchall-http".into(), ..chain });
            self.add_table(cx, &cx.get(imports, &scope.wanted_on(0)), table, Some(0));
        }
        listener
    }
}

/// Apart from the members themselves, so that a change of readiness leaves the listeners alone.
fn member_addresses(cx: &Cx, (source, port): &(lateen_api::ResourceId, u16)) -> Arc<[IpAddr]> {
    let members = cx.get(members, source);
    let addresses = members.iter().filter(|member| member.port == *port).flat_map(|member| &member.addresses);
    addresses.filter_map(Address::ip).filter(|ip| !ip.is_unspecified()).collect::<BTreeSet<_>>().into_iter().collect()
}
