//! An Envoy waypoint.
//!
//! One listener ends tunnels, and hands each stream to the internal listener of the address that it names. The tunnel's
//! peer and both addresses go along as filter state.

use std::net::SocketAddr;

use lateen_compile::{self as compile, Cx};
use lateen_model::{Binding, Discovery, Listener, Upstream, UpstreamId};
use lateen_proto_envoy::envoy::{
    config::{
        cluster::v3::Cluster,
        core::v3::Http2ProtocolOptions,
        endpoint::v3::{ClusterLoadAssignment, Endpoint, LbEndpoint, LocalityLbEndpoints, lb_endpoint::HostIdentifier},
        listener::v3::{self as wire, FilterChain},
        route::v3::{Route, RouteAction, RouteMatch, VirtualHost, route, route_action, route_match::PathSpecifier},
    },
    extensions::filters::{
        common::set_filter_state::v3::{FilterStateValue, filter_state_value},
        http::{router::v3::Router, set_filter_state},
        network::http_connection_manager::v3::{
            HttpConnectionManager,
            http_connection_manager::{CodecType, UpgradeConfig},
        },
    },
};
use lateen_reactive::Hashed;
use lateen_xds::{Resource, ResourceType, Table};

use super::{
    access::rbac::TUNNEL_PEER,
    cluster, endpoints,
    http::{self, filter_names},
    listener, network_filter, tables,
    telemetry::{Reporter, text_format},
    tls, tunnel,
};
use crate::{
    paging::{join, page},
    wire::{FOREVER, Needs, duration},
};

const CONNECT: &str = "CONNECT";

#[derive(Clone, PartialEq)]
pub(super) struct Tables {
    pub(super) clusters: Table,
    pub(super) listeners: Table,
    pub(super) routes: Table,
}

pub(super) fn tables(cx: &Cx, reporter: &Hashed<Reporter>) -> Tables {
    fn inner(cx: &Cx, (listener, reporter): &(Hashed<Listener>, Hashed<Reporter>)) -> (Resource, Resource) {
        (way_in(&listener.name), listener::resource(cx, listener, reporter, true))
    }
    let surface = cx.get(compile::waypoint_surface, &());
    let (outer, behind): (Vec<_>, Vec<_>) = surface.all_listeners().partition(|it| it.binding == Binding::Tunnel);
    let (clusters, mut listeners): (Vec<_>, Vec<_>) =
        behind.iter().map(|it| cx.get(inner, &(Hashed::clone(it), reporter.clone()))).unzip();
    listeners.extend(outer.iter().map(|it| terminator(cx, it)));
    let by_address = page(outer.iter().map(|it| table(&it.name, &behind)).collect());
    Tables {
        clusters: page(clusters),
        listeners: page(listeners),
        routes: join([tables::routes(cx, &surface), by_address]),
    }
}

/// The clusters and endpoints of the workloads that use the waypoint.
pub(super) fn workloads(cx: &Cx, (): &()) -> (Table, Table) {
    let (meters, tunnels) = (compile::meters(cx), cx.get(compile::uses_tunnels, &()));
    let encoded = compile::workload_upstreams(cx).into_iter().map(|(upstream, places)| {
        (cluster::resource(&upstream, meters, tunnels), endpoints::resource(&upstream.id.to_string(), &places, meters))
    });
    let (clusters, endpoints) = encoded.unzip();
    (page(clusters), page(endpoints))
}

fn way_in_name(listener: &str) -> String {
    format!("internal|{listener}")
}

/// The cluster that leads to an internal listener.
fn way_in(listener: &str) -> Resource {
    let (name, mut needs) = (way_in_name(listener), Needs::default());
    let host = Endpoint { address: Some(tunnel::internal_address(listener, String::new())), ..Default::default() };
    let lb_endpoints = vec![LbEndpoint { host_identifier: Some(HostIdentifier::Endpoint(host)), ..Default::default() }];
    let endpoints = vec![LocalityLbEndpoints { lb_endpoints, ..Default::default() }];
    let unlimited = Upstream::new(UpstreamId::BlackHole, Discovery::Nowhere);
    let cluster = Cluster {
        name: name.clone(),
        alt_stat_name: "internal;".into(),
        load_assignment: Some(ClusterLoadAssignment { cluster_name: name.clone(), endpoints, ..Default::default() }),
        transport_socket: tunnel::transport(cluster::plaintext()).transport_socket,
        ..cluster::message(&unlimited, compile::Meters::None, &mut needs)
    };
    Resource::new(ResourceType::Cluster, &name, vec![needs.chunk(&cluster)])
}

fn table(name: &str, listeners: &[&Hashed<Listener>]) -> Resource {
    let mut needs = Needs::default();
    let hosts = listeners.iter().filter_map(|listener| {
        let cluster = needs.add(ResourceType::Cluster, way_in_name(&listener.name));
        let ended = route_action::UpgradeConfig {
            upgrade_type: CONNECT.into(),
            connect_config: Some(Default::default()),
            ..Default::default()
        };
        let action = RouteAction {
            cluster_specifier: Some(route_action::ClusterSpecifier::Cluster(cluster)),
            timeout: duration(FOREVER),
            upgrade_configs: vec![ended],
            ..Default::default()
        };
        let path_specifier = Some(PathSpecifier::ConnectMatcher(Default::default()));
        let r#match = Some(RouteMatch { path_specifier, ..Default::default() });
        Some(VirtualHost {
            name: listener.name.to_string(),
            domains: vec![SocketAddr::new(listener.address.ip()?, listener.port).to_string()],
            routes: vec![Route { r#match, action: Some(route::Action::Route(action)), ..Default::default() }],
            ..Default::default()
        })
    });
    let mut table = super::route::table(name);
    table.virtual_hosts = hosts.collect();
    Resource::new(ResourceType::Route, name, vec![needs.chunk(&table)])
}

fn terminator(cx: &Cx, listener: &Listener) -> Resource {
    let mut needs = Needs::default();
    let passed_on = |key: &str, factory: &str, format: &str| FilterStateValue {
        key: Some(filter_state_value::Key::ObjectKey(key.into())),
        factory_key: factory.into(),
        value: Some(filter_state_value::Value::FormatString(text_format(format))),
        shared_with_upstream: filter_state_value::SharedWithUpstream::Once.into(),
        ..Default::default()
    };
    let on_request_headers = vec![
        // Only what is hashable keeps one peer's stream off an internal connection that was made for another.
        passed_on(TUNNEL_PEER, "envoy.hashable_string", "%DOWNSTREAM_PEER_URI_SAN%"),
        passed_on("envoy.filters.listener.original_dst.local_ip", "", "%REQ(:AUTHORITY)%"),
        passed_on("envoy.filters.listener.original_dst.remote_ip", "", "%DOWNSTREAM_DIRECT_REMOTE_ADDRESS%"),
    ];
    let manager = HttpConnectionManager {
        stat_prefix: listener.name.to_string(),
        codec_type: CodecType::Http2.into(),
        route_specifier: http::named_table(&listener.name, &mut needs),
        http2_protocol_options: Some(Http2ProtocolOptions { allow_connect: true, ..Default::default() }),
        upgrade_configs: vec![UpgradeConfig { upgrade_type: CONNECT.into(), ..Default::default() }],
        stream_idle_timeout: duration(FOREVER),
        http_filters: vec![
            http::filter(
                filter_names::SET_STATE,
                &set_filter_state::v3::Config { on_request_headers, ..Default::default() },
            ),
            http::filter(filter_names::ROUTER, &Router::default()),
        ],
        ..Default::default()
    };
    let chain = FilterChain {
        filters: vec![network_filter(filter_names::MANAGER, &manager)],
        transport_socket: Some(tls::server(&compile::waypoint_tls(cx), false, &mut needs)),
        transport_socket_connect_timeout: duration(listener::HANDSHAKE_TIMEOUT),
        ..Default::default()
    };
    let encoded = wire::Listener { filter_chains: vec![chain], ..listener::head(listener, false) };
    Resource::new(ResourceType::Listener, &listener.name, vec![needs.chunk(&encoded)])
}
