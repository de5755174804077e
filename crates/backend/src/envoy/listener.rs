//! Listeners and their filter chains.

use std::{collections::BTreeSet, time::Duration};

use lateen_compile::Cx;
use lateen_model::{
    Address, Application, Binding, Chain, ChainMatch, Direction, Handler, Inspection, Listener, Routes, Transport,
};
use lateen_proto_envoy::envoy::{
    config::{
        core::v3::TrafficDirection,
        listener::v3::{
            self as wire, AdditionalAddress, Filter, FilterChain, FilterChainMatch, ListenerFilter,
            ListenerFilterChainMatchPredicate as Predicate, filter, listener_filter,
            listener_filter_chain_match_predicate::{MatchSet, Rule},
        },
    },
    extensions::filters::listener::{
        http_inspector::v3::HttpInspector, original_dst::v3::OriginalDst, original_src::v3::OriginalSrc,
        proxy_protocol::v3::ProxyProtocol, tls_inspector::v3::TlsInspector,
    },
    r#type::v3::Int32Range,
};
use lateen_reactive::Hashed;
use lateen_xds::{Chunk, Resource, ResourceType};
use prost::Name;

use super::{
    access, http, tcp,
    telemetry::Reporter,
    tls::{self, alpn},
};
use crate::wire::{FOREVER, Needs, address, any, cidr, duration, origin_metadata, texts};

/// What capture rules mark a transparent connection with, so that its replies come back through the proxy.
const TRANSPARENT_MARK: u32 = 1337;
/// A client that never finishes its handshake must not hold a connection for ever.
pub(super) const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(15);

/// A chain with what it takes from its listener.
#[derive(PartialEq, Eq, Hash)]
struct Placed {
    chain: Chain,
    is_fallback: bool,
    tunnelled: bool,
    stat_prefix: String,
    reporter: Hashed<Reporter>,
}

/// A `tunnelled` listener is an internal one, whose connections are the streams of a waypoint's tunnels.
pub(super) fn resource(cx: &Cx, listener: &Listener, reporter: &Hashed<Reporter>, tunnelled: bool) -> Resource {
    let chains =
        listener.chains.iter().map(|chain| (chain, false)).chain(listener.fallback.iter().map(|chain| (chain, true)));
    let chunks = chains.map(|(chain, is_fallback)| {
        let stat_prefix = match listener.direction {
            Direction::Inbound => format!("inbound_{};", chain.name),
            Direction::Outbound => format!("outbound_{};", listener.name),
        };
        let placed = Placed { chain: chain.clone(), is_fallback, tunnelled, stat_prefix, reporter: reporter.clone() };
        cx.get(chain_chunk, &Hashed::new(placed))
    });
    let mut needs = Needs::default();
    let head = wire::Listener { access_log: reporter.listener_logs(&mut needs), ..head(listener, tunnelled) };
    Resource::new(ResourceType::Listener, &listener.name, [needs.chunk(&head)].into_iter().chain(chunks).collect())
}

pub(super) fn head(listener: &Listener, tunnelled: bool) -> wire::Listener {
    let alternates = listener
        .alternates
        .iter()
        .map(|ip| AdditionalAddress { address: address(&Address::Ip(*ip), listener.port), ..Default::default() });
    let hands_over = matches!(listener.binding, Binding::Capture { .. }) && listener.direction == Direction::Outbound;
    let direction =
        if listener.direction == Direction::Inbound { TrafficDirection::Inbound } else { TrafficDirection::Outbound };
    wire::Listener {
        name: listener.name.to_string(),
        address: address(&listener.address, listener.port).filter(|_| !tunnelled),
        listener_specifier: tunnelled.then(|| wire::listener::ListenerSpecifier::InternalListener(Default::default())),
        additional_addresses: alternates.collect(),
        traffic_direction: direction.into(),
        bind_to_port: (listener.binding == Binding::Virtual && !tunnelled).then_some(false),
        // Failing to bind to an address that the pod lacks would have the whole update rejected. Envoy also opens a
        // new socket only if options differ, and crashes if a listener that had none is to bind with the same.
        freebind: (listener.binding == Binding::Socket && listener.address.ip().is_some()).then_some(true),
        transparent: (listener.binding == Binding::Capture { transparent: true }).then_some(true),
        use_original_dst: hands_over.then_some(true),
        listener_filters: listener_filters(listener, tunnelled),
        listener_filters_timeout: duration(listener.sniff_timeout.unwrap_or(FOREVER)),
        continue_on_listener_filters_timeout: true,
        ..Default::default()
    }
}

fn listener_filters(listener: &Listener, tunnelled: bool) -> Vec<ListenerFilter> {
    fn named(name: &str, config: &impl Name) -> ListenerFilter {
        let config_type = Some(listener_filter::ConfigType::TypedConfig(any(config)));
        ListenerFilter { name: format!("envoy.filters.listener.{name}"), config_type, filter_disabled: None }
    }
    let mut filters = Vec::from_iter(tunnelled.then(|| named("original_dst", &OriginalDst::default())));
    if let Binding::Capture { transparent } = listener.binding {
        filters
            .extend((listener.direction == Direction::Inbound).then(|| named("original_dst", &OriginalDst::default())));
        let source = OriginalSrc { mark: TRANSPARENT_MARK, ..Default::default() };
        filters
            .extend((transparent && listener.direction == Direction::Inbound).then(|| named("original_src", &source)));
    }
    filters.extend(listener.proxy_protocol.then(|| named("proxy_protocol", &ProxyProtocol::default())));
    filters.extend(where_needed(listener, |it| it.tls, named("tls_inspector", &TlsInspector::default())));
    filters.extend(where_needed(listener, |it| it.http, named("http_inspector", &HttpInspector::default())));
    filters
}

/// An inspector, switched off for the ports that do not need it.
fn where_needed(listener: &Listener, needs: fn(Inspection) -> bool, filter: ListenerFilter) -> Option<ListenerFilter> {
    let usually = needs(listener.inspection(None));
    let ports: BTreeSet<_> = listener.chains.iter().filter_map(|chain| chain.matches.port).collect();
    let exceptions = ports.into_iter().filter(|port| needs(listener.inspection(Some(*port))) != usually).map(i32::from);
    let predicate = |rule| Predicate { rule: Some(rule) };
    let mut rules: Vec<_> =
        exceptions.map(|start| predicate(Rule::DestinationPortRange(Int32Range { start, end: start + 1 }))).collect();
    let exception = if rules.len() > 1 { Some(predicate(Rule::OrMatch(MatchSet { rules }))) } else { rules.pop() };
    let filter_disabled = if usually { exception } else { Some(predicate(Rule::NotMatch(Box::new(exception?)))) };
    Some(ListenerFilter { filter_disabled, ..filter })
}

pub(crate) fn network_filter(name: &str, config: &impl Name) -> Filter {
    Filter { name: name.into(), config_type: Some(filter::ConfigType::TypedConfig(any(config))) }
}

fn chain_chunk(_: &Cx, placed: &Hashed<Placed>) -> Chunk {
    let (chain, reporter, mut needs) = (&placed.chain, &placed.reporter, Needs::default());
    let exchange = reporter.connection_exchange(chain).filter(|_| matches!(chain.handler, Handler::Tcp(_)));
    let (exchanges, mut filters) = (exchange.is_some(), Vec::from_iter(exchange));
    match &chain.handler {
        Handler::Http(server) => {
            let mut manager = http::manager(server, &mut needs);
            manager.stat_prefix = placed.stat_prefix.clone();
            if let Some(policy) = &chain.access {
                let guards = access::http_filters(
                    policy,
                    matches!(server.routes, Routes::Table(_)),
                    placed.tunnelled,
                    &mut needs,
                );
                manager.http_filters.splice(..0, guards);
            }
            reporter.watch_requests(&mut manager, chain, &mut needs);
            filters.push(network_filter(http::filter_names::MANAGER, &manager));
        }
        Handler::Tcp(forward) => {
            filters.extend(
                chain.access.iter().flat_map(|policy| access::network_filters(policy, placed.tunnelled, &mut needs)),
            );
            let resolver = forward.resolve_server_name.map(tcp::server_name_resolver);
            filters.extend(resolver.map(|it| network_filter("envoy.filters.network.sni_dynamic_forward_proxy", &it)));
            let mut proxy = tcp::proxy(forward, &mut needs);
            filters.extend(reporter.watch_connections(&mut proxy, chain, &mut needs));
            filters.push(network_filter("envoy.filters.network.tcp_proxy", &proxy));
        }
    }
    let encoded = FilterChain {
        name: chain.name.to_string(),
        filter_chain_match: (chain.matches != ChainMatch::default()).then(|| chain_match(&chain.matches)),
        filters,
        transport_socket: chain.tls.as_deref().map(|settings| tls::server(settings, exchanges, &mut needs)),
        transport_socket_connect_timeout: chain.tls.as_ref().and(duration(HANDSHAKE_TIMEOUT)),
        metadata: origin_metadata(chain.origin.as_ref()),
        ..Default::default()
    };
    needs.chunk(&match placed.is_fallback {
        true => wire::Listener { default_filter_chain: Some(encoded), ..Default::default() },
        false => wire::Listener { filter_chains: vec![encoded], ..Default::default() },
    })
}

fn chain_match(matches: &ChainMatch) -> FilterChainMatch {
    FilterChainMatch {
        destination_port: matches.port.map(u32::from),
        prefix_ranges: matches.addresses.iter().map(cidr).collect(),
        server_names: texts(&matches.server_names),
        transport_protocol: match matches.transport {
            None => String::new(),
            Some(Transport::Plain) => "raw_buffer".into(),
            Some(Transport::Tls) => "tls".into(),
        },
        application_protocols: match matches.application {
            None => Vec::new(),
            Some(Application::Http) => texts(&["http/1.1", "h2c"]),
            Some(Application::Http10) => texts(&["http/1.0", "http/1.1", "h2c"]),
            Some(Application::MeshHttp) => texts(&alpn::MESH_HTTP),
            Some(Application::MeshTcp) => texts(&alpn::MESH_TCP),
            Some(Application::Mesh) => [texts(&alpn::MESH_HTTP), texts(&alpn::MESH_TCP)].concat(),
        },
        ..Default::default()
    }
}
