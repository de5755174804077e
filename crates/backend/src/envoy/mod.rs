//! Envoy's configuration, for sidecars, gateways and waypoints.
//!
//! Names are Istio's, since patches and dashboards rely on them.

pub(crate) mod access;
pub(crate) mod action;
pub(crate) mod cluster;
pub(crate) mod endpoints;
pub(crate) mod http;
mod listener;
pub(crate) mod route;
mod secret;
mod tables;
mod tcp;
pub(crate) mod telemetry;
pub(crate) mod tls;
mod tunnel;
mod waypoint;

use lateen_compile::{self as compile, Cx};
use lateen_model::Direction;
use lateen_xds::{ResourceType, Table, View};
pub(crate) use listener::network_filter;
use tables::{Paged, Upstreams};
use telemetry::Reporter;

use crate::paging::join;

pub(crate) fn sidecar_view(cx: &Cx) -> View {
    let scope = cx.get(compile::scope, &());
    let [client, server] = [Direction::Outbound, Direction::Inbound].map(|it| Reporter::of_proxy(cx, it));
    let (inbound_clusters, inbound_listeners) = cx.get(tables::inbound, &(cx.get(compile::inbound, &()), server));
    let Upstreams { clusters, endpoints } = cx.get(tables::upstreams, &scope);
    let listeners = cx.get(tables::outbound_listeners, &(scope.clone(), client));
    let routes = cx.get(tables::outbound_routes, &scope);
    let providers = cx.get(tables::providers, &scope);
    assemble(
        cx,
        [clusters, inbound_clusters, providers.clusters],
        [listeners, inbound_listeners],
        [endpoints, providers.endpoints],
        routes,
    )
}

pub(crate) fn gateway_view(cx: &Cx) -> View {
    let scope = cx.get(compile::scope, &());
    let parts = [cx.get(tables::upstreams, &scope), cx.get(tables::relays, &()), cx.get(tables::providers, &scope)];
    let (listeners, routes) = cx.get(tables::gateway, &Reporter::of_proxy(cx, Direction::Outbound));
    assemble(
        cx,
        parts.clone().map(|it| it.clusters),
        [listeners, Paged::default()],
        parts.map(|it| it.endpoints),
        routes,
    )
}

pub(crate) fn waypoint_view(cx: &Cx) -> View {
    let scope = cx.get(compile::scope, &());
    let (services, providers) = (cx.get(tables::upstreams, &scope), cx.get(tables::providers, &scope));
    let (clusters, endpoints) = cx.get(waypoint::workloads, &());
    let own = cx.get(waypoint::tables, &Reporter::of_proxy(cx, Direction::Outbound));
    let paged = |table| Paged { table, ..Paged::default() };
    assemble(
        cx,
        [services.clusters, providers.clusters, paged(join([clusters, own.clusters]))],
        [paged(own.listeners), Paged::default()],
        [services.endpoints, providers.endpoints, endpoints],
        own.routes,
    )
}

/// A proxy is sent the secrets that its own clusters and listeners name, and no others.
fn assemble(
    cx: &Cx,
    clusters: [Paged; 3],
    listeners: [Paged; 2],
    endpoints: impl IntoIterator<Item = Table>,
    routes: Table,
) -> View {
    let stored = clusters.iter().chain(&listeners).flat_map(|paged| paged.secrets.iter());
    let secrets = secret::table(cx, stored);
    let own_deployment = cx.get(tables::own_deployment, &());
    let (tunnels, entrance) = cx.get(tunnel::tables, &());
    View::default()
        .with(ResourceType::Cluster, join(clusters.into_iter().map(|paged| paged.table).chain([tunnels])))
        .with(ResourceType::Listener, join(listeners.into_iter().map(|paged| paged.table).chain([entrance])))
        .with(ResourceType::Endpoints, join(endpoints.into_iter().chain([own_deployment])))
        .with(ResourceType::Route, routes)
        .with(ResourceType::Secret, secrets)
}
