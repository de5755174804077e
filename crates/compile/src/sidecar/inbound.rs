//! How a sidecar takes connections for its application.

use std::{collections::BTreeMap, net::IpAddr, sync::Arc};

use lateen_api::{
    istio::{CaptureMode, IngressListener, ServerTlsMode},
    mesh::{InboundMode, MeshConfig},
};
use lateen_model::{
    Address, Application, Binding, Chain, ChainMatch, Direction, Discovery, Families, Forward, Handler, HttpServer,
    HttpVersion, Listener, Retry, Route, Routes, ServerTls, Target, TcpForward, Text, Transport, Upstream, UpstreamId,
    VirtualHost,
};
use lateen_reactive::Hashed;
use smol_str::{ToSmolStr, format_smolstr};

use super::resource::chosen;
use crate::{
    Cx, access, credentials,
    pages::shared,
    policy::{self, Modes, MutualTls, Policy, modes_of_proxy, rule_for},
    proxy::{AddressesOf, Capture, FamiliesOf, NamespaceOf, Options, OptionsOf, Serves},
    registry::{Protocol, Served},
    store::{self, non_empty},
    surface::{Draft, RESERVED_PORTS, ip_addresses, listener_name},
    tls,
    upstream::{limits, stat_name, with_mesh_defaults},
};

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Inbound {
    pub listeners: Vec<Hashed<Listener>>,
    pub upstreams: Vec<Upstream>,
    /// How it accepts the mesh's mutual TLS, even if no port does.
    pub mesh_tls: Arc<ServerTls>,
}

/// One of the application's ports.
struct Entrance {
    protocol: Protocol,
    /// Present, the sidecar listens here instead of capturing.
    socket: Option<Vec<Address>>,
    /// The port's own TLS, which applies where the mesh's is disabled.
    tls: Option<Arc<ServerTls>>,
    upstream: Upstream,
}

struct Builder<'a> {
    mesh: &'a MeshConfig,
    options: &'a Options,
    families: Families,
    modes: &'a Modes,
    mesh_tls: Arc<ServerTls>,
}

pub fn inbound(cx: &Cx, (): &()) -> Hashed<Inbound> {
    let (mesh, options, modes) = (store::mesh(cx), cx.ask(OptionsOf), cx.get(modes_of_proxy, &()));
    let mesh_tls = Arc::new(tls::mesh_server(&mesh.spec));
    let builder =
        Builder { mesh: &mesh.spec, options: &options, families: cx.ask(FamiliesOf), modes: &modes, mesh_tls };
    let entrances = builder.entrances(cx);

    let mut listeners = Vec::new();
    let mut upstreams: Vec<_> = entrances.values().map(|entrance| entrance.upstream.clone()).collect();
    for (port, entrance) in &entrances {
        if let Some(addresses) = &entrance.socket {
            let mut listener = Draft::new(addresses, *port, Binding::Socket, Direction::Inbound, &options).listener;
            listener.chains = builder.chains(&listener.name, None, builder.modes.on_port(*port), entrance);
            listeners.push(listener);
        }
    }
    if options.capture != Capture::None {
        let others = builder.entrance(UpstreamId::InboundPassthrough, Protocol::Sniffed, None, Policy::default());
        listeners.push(builder.capture_listener(&entrances, &others));
        upstreams.push(others.upstream);
    }
    access::guard(cx, listeners.iter_mut().flat_map(|listener| &mut listener.chains));
    shared(
        cx,
        Inbound { listeners: listeners.into_iter().map(Hashed::new).collect(), upstreams, mesh_tls: builder.mesh_tls },
    )
}

impl Builder<'_> {
    /// A Sidecar's `ingress` replaces the ports that services imply. Of rivals for a port, the first has it.
    fn entrances(&self, cx: &Cx) -> BTreeMap<u16, Entrance> {
        let sidecar = cx.get(chosen, &());
        let spot = sidecar.as_ref().map(|sidecar| (sidecar.spot(), &sidecar.object.spec));
        let general_pool =
            spot.as_ref().and_then(|(spot, spec)| spot.sound("inboundConnectionPool", &spec.inbound_connection_pool));
        let serves = cx.ask(Serves);
        let policy = |port: u16, pool: Option<_>| {
            let rule = |served: &Served| Some(cx.get(rule_for, &served.service)?.policy_for(served.port.number, ""));
            let mut policy = serves.iter().find(|served| served.target == port).and_then(rule).unwrap_or_default();
            policy.pool = pool.or(general_pool).map(policy::pool).or(policy.pool);
            policy
        };

        let mut entrances = BTreeMap::new();
        match &spot {
            Some((spot, spec)) if !spec.ingress.is_empty() => {
                for (_, listener) in spot.sound_items("ingress", &spec.ingress) {
                    let port = listener.port.number;
                    let entrance = self.declared(cx, listener, policy(port, listener.connection_pool.as_ref()));
                    entrances.extend(entrance.map(|entrance| (port, entrance)));
                }
            }
            _ if self.options.capture == Capture::None => {}
            _ => {
                for served in serves.iter() {
                    entrances.entry(served.target).or_insert_with(|| self.implied(served, policy(served.target, None)));
                }
            }
        }
        let own = [self.mesh.proxy_listen_port, self.mesh.proxy_inbound_listen_port];
        entrances.retain(|port, entrance| {
            let can_listen = self.options.can_listen_on(*port) && !RESERVED_PORTS.contains(port);
            !own.contains(port) && (entrance.socket.is_none() || can_listen)
        });
        entrances
    }

    fn implied(&self, served: &Served, policy: Policy) -> Entrance {
        let on_loopback = self.mesh.inbound_traffic_policy.mode == InboundMode::Localhost;
        let fixed = on_loopback.then(|| (Address::Ip(self.families.loopbacks()[0]), served.target));
        let mut entrance =
            self.entrance(UpstreamId::Inbound { port: served.target }, served.port.protocol, fixed, policy);
        let pattern = &self.mesh.inbound_cluster_stat_name;
        entrance.upstream.stat_name = stat_name(pattern, &served.service, &served.name, &served.port, "");
        entrance.upstream.service = Some((served.service.clone(), served.name.clone()));
        entrance
    }

    fn declared(&self, cx: &Cx, listener: &IngressListener, policy: Policy) -> Option<Entrance> {
        let terminates = listener.tls.as_ref().filter(|tls| tls.mode != ServerTlsMode::Passthrough);
        let tls = terminates.filter(|_| self.modes.on_port(listener.port.number) == MutualTls::Disabled);
        let tls = tls.map(|settings| Arc::new(tls::terminating(self.mesh, &cx.ask(NamespaceOf), settings)));
        let protocol = match Protocol::named(&listener.port.protocol)? {
            Protocol::Tls if terminates.is_some() && listener.port.protocol.eq_ignore_ascii_case("https") => {
                Protocol::Http1
            }
            protocol => protocol,
        };
        let fixed = non_empty(&listener.default_endpoint).and_then(|endpoint| self.default_endpoint(cx, &endpoint));
        let mut entrance = self.entrance(UpstreamId::Inbound { port: listener.port.number }, protocol, fixed, policy);
        if listener.capture_mode == CaptureMode::None || self.options.capture == Capture::None {
            let bind = non_empty(&listener.bind).map(|bind| vec![Address::parse(&bind)]);
            let own = || ip_addresses(cx.ask(AddressesOf).into_iter().take(1));
            entrance.socket = Some(bind.unwrap_or_else(own));
        }
        if !credentials::available(cx, tls.iter().flat_map(|tls| tls.stored())) {
            entrance.upstream.discovery = Discovery::Nowhere;
            return Some(entrance);
        }
        Some(Entrance { tls, ..entrance })
    }

    /// `0.0.0.0` and `[::]` stand for the pod's own address; no host at all, for its loopback.
    fn default_endpoint(&self, cx: &Cx, endpoint: &str) -> Option<(Address, u16)> {
        if let unix @ Address::Unix(_) = Address::parse(endpoint) {
            return Some((unix, 0));
        }
        let (host, port) = endpoint.rsplit_once(':')?;
        let host: Option<IpAddr> = host.trim_matches(['[', ']']).parse().ok();
        let same_family = |ip: &IpAddr| host.is_none_or(|host| host.is_ipv4() == ip.is_ipv4());
        let own = host.filter(IpAddr::is_unspecified).and_then(|_| cx.ask(AddressesOf).into_iter().find(same_family));
        let loopbacks = self.families.loopbacks();
        let ip = own.or(loopbacks.iter().copied().find(same_family)).unwrap_or(loopbacks[0]);
        Some((Address::Ip(ip), port.parse().ok()?))
    }

    fn entrance(&self, id: UpstreamId, protocol: Protocol, fixed: Option<(Address, u16)>, policy: Policy) -> Entrance {
        let local = fixed.as_ref().is_some_and(|(address, _)| address.ip().is_none_or(|ip| ip.is_loopback()));
        let discovery =
            fixed.map_or(Discovery::Dialled { port: None }, |(address, port)| Discovery::Fixed { address, port });
        let policy = with_mesh_defaults(policy, self.mesh);
        let as_caller = policy.pool.as_ref().is_some_and(|pool| pool.http == Some(policy::HttpPolicy::SameAsCaller));
        let upstream = Upstream {
            http: match protocol {
                _ if as_caller || protocol == Protocol::Sniffed => HttpVersion::SameAsCaller,
                _ if protocol.is_http2() => HttpVersion::Http2,
                _ => HttpVersion::Http1,
            },
            preserve_header_case: self.options.inbound.preserve_header_case,
            pool: limits(&policy, self.mesh),
            sources: if local { Vec::new() } else { self.families.inbound_sources() },
            ..Upstream::new(id, discovery)
        };
        Entrance { protocol, socket: None, tls: None, upstream }
    }

    fn capture_listener(&self, entrances: &BTreeMap<u16, Entrance>, others: &Entrance) -> Listener {
        let (port, wildcards) = (self.mesh.proxy_inbound_listen_port, ip_addresses(self.families.wildcards()));
        let binding = Binding::Capture { transparent: self.options.capture == Capture::Transparent };
        let mut listener = Draft::new(&wildcards, port, binding, Direction::Inbound, self.options).listener;
        listener.name = Text::new_static("virtualInbound");

        let mut looped = Chain::new("virtualInbound-blackhole", Handler::close());
        looped.matches.port = Some(port);
        listener.chains.push(looped);
        listener.chains.extend(self.chains("virtualInbound", None, self.modes.general, others));
        let captured = || entrances.iter().filter(|(_, entrance)| entrance.socket.is_none());
        for (other, mode) in
            self.modes.ports.iter().filter(|(other, _)| **other != port && captured().all(|(it, _)| it != *other))
        {
            listener.chains.extend(self.chains("virtualInbound", Some(*other), *mode, others));
        }
        for (port, entrance) in captured() {
            let name = listener_name(&wildcards[0], *port);
            listener.chains.extend(self.chains(&name, Some(*port), self.modes.on_port(*port), entrance));
        }
        listener
    }

    /// A chain for each kind of connection that the mode admits: the mesh's TLS, the application's own, plaintext.
    fn chains(&self, name: &str, port: Option<u16>, mode: MutualTls, entrance: &Entrance) -> Vec<Chain> {
        let (http, sniffed) = (entrance.protocol.is_http(), entrance.protocol == Protocol::Sniffed);
        let mut chains = Vec::new();
        let mut add = |transport, application, tls: Option<&Arc<ServerTls>>, as_http: bool| {
            let catch_all = as_http && entrance.upstream.id == UpstreamId::InboundPassthrough;
            let name = if catch_all { format_smolstr!("{name}-catchall-http") } else { name.into() };
            let matches = ChainMatch { port, transport: Some(transport), application, ..ChainMatch::default() };
            chains.push(Chain { matches, tls: tls.cloned(), ..Chain::new(name, self.handler(entrance, as_http)) });
        };
        if let Some(own) = &entrance.tls {
            add(Transport::Tls, None, Some(own), http);
            return chains;
        }
        if mode != MutualTls::Disabled {
            if sniffed {
                add(Transport::Tls, Some(Application::MeshHttp), Some(&self.mesh_tls), true);
            }
            let application = if sniffed { Application::MeshTcp } else { Application::Mesh };
            add(Transport::Tls, (mode == MutualTls::Permissive).then_some(application), Some(&self.mesh_tls), http);
        }
        if mode != MutualTls::Strict {
            if sniffed {
                add(Transport::Plain, Some(self.options.inbound.sniffed()), None, true);
            }
            add(Transport::Plain, None, None, http);
        }
        if mode == MutualTls::Permissive && !http {
            add(Transport::Tls, None, None, false);
        }
        chains
    }

    fn handler(&self, Entrance { protocol, upstream, .. }: &Entrance, as_http: bool) -> Handler {
        if !as_http {
            return Handler::Tcp(TcpForward {
                idle_timeout: self.options.idle_timeout,
                ..TcpForward::to(upstream.id.clone())
            });
        }
        // An application may close an idle connection just as a request is put on it.
        let retry = Retry {
            attempts: 2,
            conditions: vec!["reset-before-request".into()],
            other_endpoints: Some(false),
            ..Retry::default()
        };
        let forward = Forward::<Target> {
            retry: (*protocol != Protocol::Grpc).then_some(retry),
            ..Forward::to(upstream.id.clone())
        };
        let port = match upstream.id {
            UpstreamId::Inbound { port } => port,
            _ => 0,
        };
        let host = VirtualHost {
            name: format_smolstr!("inbound|http|{port}"),
            domains: vec![Text::new_static("*")],
            routes: vec![Route::new("default", forward.into())],
            ..VirtualHost::default()
        };
        let routes = Routes::Fixed { name: upstream.id.to_smolstr(), host: Arc::new(host) };
        Handler::Http(HttpServer {
            grpc_web: *protocol == Protocol::GrpcWeb,
            ..HttpServer::new(routes, self.options.inbound.clone())
        })
    }
}
