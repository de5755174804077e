//! A client's listener and routes.

use std::sync::Arc;

use lateen_compile::Cx;
use lateen_model::{Action, HeaderMatch, PathMatch, Route, Text, TextMatch, ValueMatch, VirtualHost};
use lateen_proto_envoy::envoy::{
    config::{
        listener::v3::{ApiListener, Listener},
        route::v3::{
            RouteAction, RouteConfiguration, route,
            route_action::{
                MaxStreamDuration,
                hash_policy::{FilterState, PolicySpecifier},
            },
        },
    },
    extensions::filters::{
        http::{fault::v3::HttpFault, router::v3::Router},
        network::http_connection_manager::v3::HttpConnectionManager,
    },
};
use lateen_xds::{Resource, ResourceType};

use super::cluster;
use crate::{
    envoy::{
        http::{filter, filter_names, named_table},
        route::virtual_host,
    },
    wire::{Needs, any},
};

/// Each negated header doubles a route, so only this many are spelt in full; further ones need the header present.
const MAX_EXPANDED_HEADERS: usize = 6;

pub(super) fn resources(cx: &Cx, target: &Text) -> Arc<[Resource]> {
    let Some(channel) = lateen_compile::channel(cx, target) else { return Arc::default() };
    let table = channel.id.to_string();
    let upstreams = channel.upstreams.iter().flat_map(|upstream| cx.get(cluster::resources, upstream));
    [listener(target, &table), routes(&table, &channel.host)].into_iter().chain(upstreams).collect()
}

fn listener(name: &str, table: &str) -> Resource {
    let mut needs = Needs::default();
    let manager = HttpConnectionManager {
        route_specifier: named_table(table, &mut needs),
        http_filters: vec![
            filter(filter_names::FAULT, &HttpFault::default()),
            filter(filter_names::ROUTER, &Router::default()),
        ],
        ..Default::default()
    };
    let api_listener = Some(ApiListener { api_listener: Some(any(&manager)) });
    Resource::new(
        ResourceType::Listener,
        name,
        vec![needs.chunk(&Listener { name: name.into(), api_listener, ..Default::default() })],
    )
}

fn routes(name: &str, host: &VirtualHost) -> Resource {
    let mut needs = Needs::default();
    let understood = VirtualHost { routes: host.routes.iter().cloned().flat_map(understood).collect(), ..host.clone() };
    let mut host = virtual_host(&understood, &mut needs);
    for route in &mut host.routes {
        if let Some(route::Action::Route(action)) = &mut route.action {
            respell(action);
        }
    }
    let table = RouteConfiguration { name: name.into(), virtual_hosts: vec![host], ..Default::default() };
    Resource::new(ResourceType::Route, name, vec![needs.chunk(&table)])
}

/// The same route in the terms that gRPC has.
fn understood(mut route: Route) -> Vec<Route> {
    // A client has no valid token to look into.
    if route.matches.claims.iter().any(|claim| !claim.negated) {
        return Vec::new();
    }
    route.matches.claims.clear();
    route.cors = None;
    if let Action::Forward(forward) = &mut route.action {
        forward.mirrors.clear();
        forward.legs.iter_mut().for_each(|leg| leg.target.announce_http = false);
    }
    if let PathMatch::Segments(prefix) = &route.matches.path {
        route.matches.path =
            PathMatch::Text(TextMatch::Regex(format!("{}(/.*)?", regex_syntax::escape(prefix)).into()));
    }
    // To gRPC a header that is missing fails even a negated condition, so its absence gets a route of its own.
    let headers = route.matches.headers.iter().enumerate();
    let negated = headers.filter(|(_, header)| header.negated && header.value != ValueMatch::Present);
    negated.take(MAX_EXPANDED_HEADERS).fold(vec![route.clone()], |mut routes, (position, header)| {
        for mut variant in routes.clone() {
            variant.matches.headers[position] = HeaderMatch { value: ValueMatch::Present, ..header.clone() };
            routes.push(variant);
        }
        routes
    })
}

fn respell(action: &mut RouteAction) {
    action.max_stream_duration = Some(MaxStreamDuration { max_stream_duration: action.timeout, ..Default::default() });
    for policy in &mut action.hash_policy {
        // A client is its own source, so the nearest thing is one endpoint for each channel.
        if let Some(PolicySpecifier::ConnectionProperties(_)) = policy.policy_specifier {
            policy.policy_specifier =
                Some(PolicySpecifier::FilterState(FilterState { key: "io.grpc.channel_id".into() }));
        }
    }
}
