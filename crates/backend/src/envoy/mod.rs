//! Envoy's configuration, for sidecars and gateways. Names are Istio's, since patches and dashboards rely on them.

pub(crate) mod access;
mod access_log;
pub(crate) mod action;
pub(crate) mod cluster;
pub(crate) mod endpoints;
pub(crate) mod http;
mod listener;
pub(crate) mod route;
mod secret;
mod tables;
mod tcp;
pub(crate) mod tls;

use lateen_compile::{self as compile, Cx};
use lateen_xds::{ResourceType, Table, View};
pub(crate) use listener::network_filter;
use tables::{Paged, Upstreams};

use crate::paging::join;

pub(crate) fn sidecar_view(cx: &Cx) -> View {
    let scope = cx.get(compile::scope, &());
    let (inbound_clusters, inbound_listeners) = cx.get(tables::inbound, &cx.get(compile::inbound, &()));
    let Upstreams { clusters, endpoints } = cx.get(tables::upstreams, &scope);
    let listeners = cx.get(tables::outbound_listeners, &scope);
    let routes = cx.get(tables::outbound_routes, &scope);
    let authorizers = cx.get(tables::authorizers, &scope);
    assemble(
        cx,
        [clusters, inbound_clusters, authorizers.clusters],
        [listeners, inbound_listeners],
        [endpoints, authorizers.endpoints],
        routes,
    )
}

pub(crate) fn gateway_view(cx: &Cx) -> View {
    let Upstreams { clusters, endpoints } = cx.get(tables::upstreams, &cx.get(compile::scope, &()));
    let relays = cx.get(tables::relays, &());
    let (listeners, routes) = cx.get(tables::gateway, &());
    assemble(cx, [clusters, relays.clusters], [listeners, Paged::default()], [endpoints, relays.endpoints], routes)
}

/// A proxy is sent the secrets that its own clusters and listeners name, and no others.
fn assemble<const N: usize>(
    cx: &Cx,
    clusters: [Paged; N],
    listeners: [Paged; 2],
    endpoints: [Table; 2],
    routes: Table,
) -> View {
    let stored = clusters.iter().chain(&listeners).flat_map(|paged| paged.secrets.iter());
    let secrets = secret::table(cx, stored);
    let own_deployment = cx.get(tables::own_deployment, &());
    View::default()
        .with(ResourceType::Cluster, join(clusters.map(|paged| paged.table)))
        .with(ResourceType::Listener, join(listeners.map(|paged| paged.table)))
        .with(ResourceType::Endpoints, join(endpoints.into_iter().chain([own_deployment])))
        .with(ResourceType::Route, routes)
        .with(ResourceType::Secret, secrets)
}
