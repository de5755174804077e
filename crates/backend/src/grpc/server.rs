//! A server's listener.

use std::net::SocketAddr;

use lateen_compile::Cx;
use lateen_model::{Address, Text, Verification};
use lateen_proto_envoy::envoy::{
    config::{
        listener::v3::{FilterChain, Listener},
        rbac::v3::rbac,
        route::v3::{Route, RouteConfiguration, RouteMatch, VirtualHost, route::Action, route_match::PathSpecifier},
    },
    extensions::{
        filters::{
            http::{rbac::v3::Rbac, router::v3::Router},
            network::http_connection_manager::v3::{
                HttpConnectionManager, HttpFilter, http_connection_manager::RouteSpecifier,
            },
        },
        transport_sockets::tls::v3::DownstreamTlsContext,
    },
};
use lateen_xds::{Resource, ResourceType};

use super::cluster::mesh_tls;
use crate::{
    envoy::{
        access::{HTTP_RBAC, rbac::policies},
        http::{filter, filter_names},
        network_filter,
        tls::{TLS_SOCKET, socket},
    },
    wire::{Needs, address},
};

/// The bootstrap's `server_listener_resource_name_template`, up to the address.
pub(super) const NAME_PREFIX: &str = "xds.istio.io/grpc/lds/inbound/";

pub(super) fn listener(cx: &Cx, name: &Text) -> Option<Resource> {
    let place: SocketAddr = name.strip_prefix(NAME_PREFIX)?.parse().ok()?;
    let tls = lateen_compile::server_requires_mutual_tls(cx, place.port()).then(|| DownstreamTlsContext {
        common_tls_context: Some(mesh_tls(&Verification::default())),
        require_client_certificate: Some(true),
        ..Default::default()
    });
    let manager = HttpConnectionManager {
        route_specifier: Some(RouteSpecifier::RouteConfig(to_the_application())),
        http_filters: guards(cx).into_iter().chain([filter(filter_names::ROUTER, &Router::default())]).collect(),
        ..Default::default()
    };
    let chain = FilterChain {
        name: if tls.is_some() { "inbound-mtls" } else { "inbound-plaintext" }.into(),
        filters: vec![network_filter(filter_names::MANAGER, &manager)],
        transport_socket: tls.map(|tls| socket(TLS_SOCKET, &tls)),
        ..Default::default()
    };
    let address = address(&Address::Ip(place.ip()), place.port());
    let listener = Listener { name: name.to_string(), address, filter_chains: vec![chain], ..Default::default() };
    Some(Resource::new(ResourceType::Listener, name, vec![Needs::default().chunk(&listener)]))
}

/// gRPC wants each filter's name to be unique.
fn guards(cx: &Cx) -> Vec<HttpFilter> {
    let Some(access) = lateen_compile::server_access(cx) else { return Vec::new() };
    let guard = |name: &str, rules| filter(name, &Rbac { rules: Some(rules), ..Default::default() });
    let deny = (!access.enforced.deny.is_empty()).then(|| policies(rbac::Action::Deny, &access.enforced.deny));
    let allow = access.enforced.allow.as_deref().map(|rules| policies(rbac::Action::Allow, rules));
    let deny = deny.map(|rules| guard(&format!("{HTTP_RBAC}.DENY"), rules));
    deny.into_iter().chain(allow.map(|rules| guard(HTTP_RBAC, rules))).collect()
}

fn to_the_application() -> RouteConfiguration {
    let route = Route {
        r#match: Some(RouteMatch { path_specifier: Some(PathSpecifier::Prefix("/".into())), ..Default::default() }),
        action: Some(Action::NonForwardingAction(Default::default())),
        ..Default::default()
    };
    let host =
        VirtualHost { name: "inbound".into(), domains: vec!["*".into()], routes: vec![route], ..Default::default() };
    RouteConfiguration { name: "inbound".into(), virtual_hosts: vec![host], ..Default::default() }
}
