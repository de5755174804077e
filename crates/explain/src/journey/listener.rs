//! Which of a proxy's listeners and chains takes a connection.

use std::net::{IpAddr, SocketAddr};

use lateen_api::Text;
use lateen_compile::{Cx, MutualTls, Role, Surface, gateway_surface, inbound, inquiry, outbound, scope};
use lateen_model::{
    Binding, Chain, Direction, Handler, Listener, Routes, TcpForward, UpstreamId,
    evaluate::{Announced, Arrival},
};

use super::{Call, Journey, Layer, Log, Station, route, upstream::Wish};
use crate::{
    explanation::{Doubt, End, Topic},
    phrases::{self, some_of},
};

/// A connection that a chain has taken.
pub(super) struct Admitted<'a, 'w> {
    pub(super) station: &'a Station<'w>,
    pub(super) chain: &'a Chain,
    pub(super) surface: &'a Surface,
    pub(super) direction: Direction,
    /// The name in the caller's certificate.
    pub(super) peer: Option<Text>,
    pub(super) server_name: Option<Text>,
    /// The source, or the client that a PROXY header names.
    pub(super) remote: IpAddr,
    pub(super) is_secured: bool,
}

/// The one at the address itself goes before the one at any.
pub(super) fn listening<'a>(
    all: impl Iterator<Item = &'a Listener>,
    binding: Binding,
    to: SocketAddr,
) -> Option<&'a Listener> {
    let fits = all.filter(|it| it.binding == binding && it.port == to.port()).filter_map(|listener| {
        let mut own = listener.address.ip().into_iter().chain(listener.alternates.iter().copied());
        let address = own.find(|ip| *ip == to.ip() || ip.is_unspecified() && ip.is_ipv4() == to.is_ipv4())?;
        Some((address.is_unspecified(), listener))
    });
    fits.min_by_key(|(is_wildcard, _)| *is_wildcard).map(|(_, listener)| listener)
}

fn capturing<'a>(mut all: impl Iterator<Item = &'a Listener>) -> Option<&'a Listener> {
    all.find(|it| matches!(it.binding, Binding::Capture { .. }))
}

fn chain_for<'a>(listener: &'a Listener, call: &Call) -> Option<&'a Chain> {
    listener.all_chains().nth(listener.choose(Arrival { destination: call.destination, opening: &call.opening() })?)
}

/// Whether the gateway that `cx` is about has something for the call.
pub(super) fn serves(cx: &Cx, call: &Call) -> bool {
    let surface = cx.get(gateway_surface, &());
    let listener = listening(surface.all_listeners().map(|it| &**it), Binding::Socket, call.destination);
    let mut call = call.clone();
    call.layers.pop_if(|layer| matches!(layer, Layer::ProxyHeader(_)));
    match (listener.and_then(|listener| chain_for(listener, &call)).map(|chain| &chain.handler), &call.request) {
        (Some(Handler::Http(server)), Some(request)) => {
            route::host_for(cx, &surface, &server.routes, &request.authority)
                .is_some_and(|host| host.redirect_to_https || host.routes.iter().any(|route| route.origin.is_some()))
        }
        (handler, _) => handler.is_some_and(|handler| *handler != Handler::close()),
    }
}

impl<'w> Journey<'w> {
    pub(super) fn begin_hop(&self, cx: &Cx, log: &mut Log, station: &Station, title: String) {
        log.note(Topic::Hop, title);
        for origin in station.running.workload.patches(cx, self.world) {
            log.doubt(Doubt::Extension, "this selects the proxy, and may change what follows", Some(&origin));
        }
    }

    /// `None` if the sidecar does not see the connection.
    pub(super) fn go_out(
        &self,
        cx: &Cx,
        log: &mut Log,
        station: &Station<'w>,
        call: &Call,
        is_captured: bool,
    ) -> Option<End> {
        cx.about(station.running.proxy.clone(), |cx| {
            let surface = cx.get(outbound, &cx.get(scope, &()));
            let (all, to) = (|| surface.all_listeners().map(|it| &**it), call.destination);
            let captured =
                capturing(all()).filter(|_| is_captured).map(|it| listening(all(), Binding::Virtual, to).unwrap_or(it));
            let dialled = || listening(all(), Binding::Socket, to).filter(|_| to.ip().is_loopback());
            let listener = captured.or_else(dialled)?;
            self.begin_hop(cx, log, station, format!("Out through {}", station.name()));
            match inquiry::scope_origin(cx) {
                Some(origin) => log.cite(Topic::Scope, "it knows only what this imports", Some(&origin)),
                None => log.note(Topic::Scope, "it knows all that is exported to its namespace"),
            }
            Some(self.admit(cx, log, station, (&surface, listener), None, call.clone()))
        })
    }

    pub(super) fn come_in(&self, cx: &Cx, log: &mut Log, station: &Station<'w>, call: Call, is_captured: bool) -> End {
        cx.about(station.running.proxy.clone(), |cx| {
            let (inbound, port) = (cx.get(inbound, &()), call.destination.port());
            let all = || inbound.listeners.iter().map(|it| &**it);
            let listener = listening(all(), Binding::Socket, call.destination);
            let Some(listener) = listener.or(capturing(all()).filter(|_| is_captured)) else {
                log.note(Topic::Network, format!("the pod's capture rules leave port {port} out"));
                return self.deliver(log, Some(station), call);
            };
            self.begin_hop(cx, log, station, format!("In through {}", station.name()));
            let (mode, origin) = inquiry::mutual_tls(cx, &station.running.workload.labels, port);
            let mode = match mode {
                MutualTls::Strict => "takes only mutual TLS (STRICT)",
                MutualTls::Permissive => "takes mutual TLS and plaintext (PERMISSIVE)",
                MutualTls::Disabled => "does not take mutual TLS (DISABLE)",
            };
            log.cite(Topic::Tls, format!("port {port} {mode}"), origin.as_ref());
            self.admit(cx, log, station, (&Surface::default(), listener), None, call)
        })
    }

    pub(super) fn enter_gateway(&self, cx: &Cx, log: &mut Log, station: &Station<'w>, call: Call) -> End {
        cx.about(station.running.proxy.clone(), |cx| {
            self.begin_hop(cx, log, station, format!("Through {}", station.name()));
            let surface = cx.get(gateway_surface, &());
            let Some(listener) = listening(surface.all_listeners().map(|it| &**it), Binding::Socket, call.destination)
            else {
                let ports: Vec<_> = surface.all_listeners().map(|it| it.port).collect();
                let others = if ports.is_empty() { "none".into() } else { some_of(&ports) };
                log.note(
                    Topic::Listener,
                    format!("no Gateway has its port {}; it listens on {others}", call.destination.port()),
                );
                return call.is_cut(station.name(), false);
            };
            self.admit(cx, log, station, (&surface, listener), None, call)
        })
    }

    /// `peer` is the other end of the tunnel that the call has come in.
    pub(super) fn admit(
        &self,
        cx: &Cx,
        log: &mut Log,
        station: &Station<'w>,
        (surface, listener): (&Surface, &Listener),
        mut peer: Option<Text>,
        mut call: Call,
    ) -> End {
        let (mut remote, direction) = (call.source, listener.direction);
        if listener.proxy_protocol {
            let Some(Layer::ProxyHeader(client)) = call.layers.pop() else {
                log.note(Topic::Listener, "it wants a PROXY header, and the connection has none");
                return call.is_cut(station.name(), false);
            };
            remote = client;
        }
        let server_name = call.opening().server_name().map(Text::from);
        let Some(chain) = chain_for(listener, &call) else {
            log.note(Topic::Listener, format!("{} takes no {}", listener.name, arrival(&call)));
            let names: Vec<_> = listener.chains.iter().flat_map(|chain| &chain.matches.server_names).collect();
            if !names.is_empty() {
                log.note(Topic::Missed, format!("it serves {}", some_of(&names)));
            }
            return call.is_cut(station.name(), direction == Direction::Inbound);
        };
        let sight = if matches!(chain.handler, Handler::Http(_)) { "reads it as HTTP" } else { "relays it unread" };
        log.cite(
            Topic::Listener,
            format!("{} takes {}, and {sight}", listener.name, arrival(&call)),
            chain.origin.as_ref(),
        );
        if let Some(tls) = &chain.tls {
            match super::handshake::accept(cx, log, tls, station.running.identity.as_ref(), &mut call) {
                Ok(name) => peer = name,
                Err(is_denied) => return call.is_cut(station.name(), is_denied),
            }
        }
        let is_secured = chain.tls.is_some();
        let admitted = Admitted { station, chain, surface, direction, peer, server_name, remote, is_secured };
        match &chain.handler {
            Handler::Http(server) => self.serve(cx, log, &admitted, server, call),
            Handler::Tcp(forward) => self.relay(cx, log, &admitted, forward, call),
        }
    }

    fn relay(&self, cx: &Cx, log: &mut Log, admitted: &Admitted<'_, 'w>, forward: &TcpForward, call: Call) -> End {
        let Admitted { station, chain, .. } = admitted;
        if chain.handler == Handler::close() {
            let is_gateway = station.running.role == Some(Role::Gateway);
            let why = match () {
                () if is_gateway => "it has no route or no usable certificate for this, and closes it",
                () => "the destination is not one that it knows, and the outbound policy blocks all others",
            };
            log.cite(Topic::Route, why, chain.origin.as_ref());
            return call.is_cut(station.name(), !is_gateway);
        }
        if !super::access::judge(log, admitted, &call, admitted.remote, None) {
            return call.is_cut(station.name(), true);
        }
        let legs = || forward.legs.iter().map(|(id, weight)| (id, *weight));
        if admitted.direction == Direction::Outbound {
            let is_unknown = legs().all(|(id, _)| *id == UpstreamId::Passthrough);
            let why = if is_unknown { "the destination is not one that it knows, so it goes" } else { "it goes" };
            log.cite(Topic::Route, format!("{why} to {}", phrases::legs(legs())), chain.origin.as_ref());
        }
        log.fork(legs().map(|(id, weight)| (f64::from(weight), id)).collect(), |log, id| {
            let port = forward.resolve_server_name.map_or(call.destination.port(), |(_, port)| port);
            let (host, tunnel) = (admitted.server_name.clone(), forward.tunnel.as_ref());
            let wish = Wish { id, announced: Announced::Tcp, host, port, tunnel, missing_status: None };
            self.send(cx, log, station, &wish, call.clone())
        })
    }
}

fn arrival(call: &Call) -> String {
    let what = match call.layers.last() {
        Some(Layer::Tls(hello)) if hello.announced.is_some() => "mutual TLS".into(),
        Some(Layer::Tls(hello)) => {
            hello.server_name.as_ref().map_or("TLS without a server name".into(), |it| format!("TLS for {it}"))
        }
        Some(Layer::ProxyHeader(_)) => "PROXY header".into(),
        None => "plaintext".to_owned(),
    };
    format!("{what} to port {}", call.destination.port())
}

/// The table's name, for routes that are not the listener's own.
pub(super) fn table_name(routes: &Routes) -> &Text {
    let (Routes::Table(name) | Routes::Fixed { name, .. }) = routes;
    name
}
