//! The derivations that gather encoded resources into pages, and pages into tables.

use std::sync::Arc;

use lateen_compile::{self as compile, Cx, HostPlan, Inbound, Meters, Page, RouteTable, Scope, Slot, Surface};
use lateen_model::{Listener, ServiceKey, Stored, Upstream};
use lateen_proto_envoy::envoy::config::route::v3::RouteConfiguration;
use lateen_reactive::Hashed;
use lateen_xds::{Chunk, Resource, ResourceType, Table};

use super::{cluster, endpoints, listener, route, telemetry::Reporter};
use crate::{
    paging::{join, page},
    wire::Needs,
};

/// A table, with the secrets that its resources name.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Paged {
    pub(super) table: Table,
    pub(super) secrets: Arc<[Stored]>,
}

#[derive(Clone, PartialEq)]
pub(super) struct Upstreams {
    pub(super) clusters: Paged,
    pub(super) endpoints: Table,
}

#[derive(Clone, PartialEq)]
struct Encoded {
    resource: Resource,
    secrets: Vec<Stored>,
}

impl Paged {
    fn page(resources: impl IntoIterator<Item = Encoded>) -> Self {
        let (resources, secrets): (Vec<_>, Vec<_>) = resources.into_iter().map(|it| (it.resource, it.secrets)).unzip();
        Self { table: page(resources), secrets: secrets.concat().into() }
    }

    fn join(parts: impl IntoIterator<Item = Self>) -> Self {
        let (tables, secrets): (Vec<_>, Vec<_>) = parts.into_iter().map(|it| (it.table, it.secrets)).unzip();
        Self { table: join(tables), secrets: secrets.concat().into() }
    }
}

pub(super) fn upstreams(cx: &Cx, scope: &Hashed<Scope>) -> Upstreams {
    fn clusters(cx: &Cx, scope: &Hashed<Scope>) -> Paged {
        let built_in = Paged::page(compile::built_in_upstreams(cx, scope).iter().map(|it| encode_cluster(cx, it)));
        let pages = cx.get(compile::service_pages, scope);
        Paged::join(pages.iter().map(|page| cx.get(service_clusters, page)).chain([built_in]))
    }
    fn service_clusters(cx: &Cx, services: &Page<ServiceKey>) -> Paged {
        cluster_page(cx, &slots(cx, services))
    }
    fn service_endpoints(cx: &Cx, services: &Page<ServiceKey>) -> Table {
        endpoint_page(cx, &slots(cx, services))
    }
    fn slots(cx: &Cx, services: &[ServiceKey]) -> Vec<Slot> {
        services.iter().flat_map(|service| cx.get(compile::slots, service).to_vec()).collect()
    }
    let pages = cx.get(compile::service_pages, scope);
    Upstreams {
        clusters: cx.get(clusters, scope),
        endpoints: join(pages.iter().map(|page| cx.get(service_endpoints, page))),
    }
}

pub(super) fn relays(cx: &Cx, (): &()) -> Upstreams {
    fn of_page(cx: &Cx, slots: &Page<Slot>) -> (Paged, Table) {
        (cluster_page(cx, slots), endpoint_page(cx, slots))
    }
    let pages = cx.get(compile::relay_slots, &());
    let (clusters, endpoints): (Vec<_>, Vec<_>) = pages.iter().map(|page| cx.get(of_page, page)).unzip();
    Upstreams { clusters: Paged::join(clusters), endpoints: join(endpoints) }
}

pub(super) fn providers(cx: &Cx, scope: &Hashed<Scope>) -> Upstreams {
    let slots = compile::providers_out_of_scope(cx, scope);
    Upstreams { clusters: cluster_page(cx, &slots), endpoints: endpoint_page(cx, &slots) }
}

fn cluster_page(cx: &Cx, slots: &[Slot]) -> Paged {
    Paged::page(slots.iter().filter_map(|slot| cx.get(slot_cluster, slot)).map(|(encoded, _)| encoded))
}

fn endpoint_page(cx: &Cx, slots: &[Slot]) -> Table {
    page(slots.iter().filter_map(|slot| cx.get(slot_endpoints, slot)).collect())
}

/// Also whether its endpoints are sent apart.
fn slot_cluster(cx: &Cx, slot: &Slot) -> Option<(Encoded, bool)> {
    let upstream = compile::upstream(cx, slot)?;
    Some((encode_cluster(cx, &upstream), upstream.has_endpoints_apart()))
}

fn slot_endpoints(cx: &Cx, slot: &Slot) -> Option<Resource> {
    let (_, apart) = cx.get(slot_cluster, slot)?;
    apart.then(|| endpoints::resource(&slot.id().to_string(), &compile::endpoints(cx, slot), compile::meters(cx)))
}

fn encode_cluster(cx: &Cx, upstream: &Upstream) -> Encoded {
    let secrets = upstream.tls.client().into_iter().flat_map(|tls| tls.stored()).cloned().collect();
    let tunnels = upstream.has_endpoints_apart() && cx.get(compile::uses_tunnels, &());
    Encoded { resource: cluster::resource(upstream, compile::meters(cx), tunnels), secrets }
}

/// The endpoints of the cluster that a bootstrap names as its `local_cluster_name`.
pub(super) fn own_deployment(cx: &Cx, (): &()) -> Table {
    page(
        compile::own_deployment(cx, &())
            .iter()
            .map(|it| endpoints::resource("local_cluster", it, Meters::None))
            .collect(),
    )
}

pub(super) fn inbound(cx: &Cx, (inbound, reporter): &(Hashed<Inbound>, Hashed<Reporter>)) -> (Paged, Paged) {
    let listeners =
        inbound.listeners.iter().map(|listener| cx.get(encode_listener, &(listener.clone(), reporter.clone())));
    (Paged::page(inbound.upstreams.iter().map(|it| encode_cluster(cx, it))), Paged::page(listeners))
}

pub(super) fn outbound_listeners(cx: &Cx, (scope, reporter): &(Hashed<Scope>, Hashed<Reporter>)) -> Paged {
    listeners(cx, &cx.get(compile::outbound, scope), reporter)
}

pub(super) fn outbound_routes(cx: &Cx, scope: &Hashed<Scope>) -> Table {
    routes(cx, &cx.get(compile::outbound, scope))
}

pub(super) fn gateway(cx: &Cx, reporter: &Hashed<Reporter>) -> (Paged, Table) {
    let surface = cx.get(compile::gateway_surface, &());
    (listeners(cx, &surface, reporter), routes(cx, &surface))
}

fn listeners(cx: &Cx, surface: &Surface, reporter: &Hashed<Reporter>) -> Paged {
    fn of_page(cx: &Cx, (page, reporter): &(Page<Hashed<Listener>>, Hashed<Reporter>)) -> Paged {
        Paged::page(page.iter().map(|listener| cx.get(encode_listener, &(listener.clone(), reporter.clone()))))
    }
    Paged::join(surface.listeners.iter().map(|page| cx.get(of_page, &(page.clone(), reporter.clone()))))
}

fn encode_listener(cx: &Cx, (listener, reporter): &(Hashed<Listener>, Hashed<Reporter>)) -> Encoded {
    let terminated = listener.chains.iter().chain(&listener.fallback).filter_map(|chain| chain.tls.as_ref());
    Encoded {
        resource: listener::resource(cx, listener, reporter, false),
        secrets: terminated.flat_map(|tls| tls.stored()).cloned().collect(),
    }
}

pub(super) fn routes(cx: &Cx, surface: &Surface) -> Table {
    fn of_page(cx: &Cx, tables: &Page<Hashed<RouteTable>>) -> Table {
        page(tables.iter().map(|table| cx.get(route_table, table)).collect())
    }
    join(surface.tables.iter().map(|page| cx.get(of_page, page)))
}

fn route_table(cx: &Cx, table: &Hashed<RouteTable>) -> Resource {
    fn host_page(cx: &Cx, page: &Page<Hashed<HostPlan>>) -> Chunk {
        Chunk::join(&page.iter().filter_map(|plan| cx.get(virtual_host, plan)).collect::<Vec<_>>())
    }
    fn virtual_host(cx: &Cx, plan: &Hashed<HostPlan>) -> Option<Chunk> {
        let mut needs = Needs::default();
        let virtual_hosts = vec![route::virtual_host(&compile::virtual_host(cx, plan)?, &mut needs)];
        Some(needs.chunk(&RouteConfiguration { virtual_hosts, ..Default::default() }))
    }
    let head = RouteConfiguration { ignore_port_in_host_matching: table.ignore_port, ..route::table(&table.name) };
    let pages = table.hosts.iter().map(|page| cx.get(host_page, page));
    Resource::new(ResourceType::Route, &table.name, [Needs::default().chunk(&head)].into_iter().chain(pages).collect())
}
