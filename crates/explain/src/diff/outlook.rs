//! Everything that a proxy does with the calls that it sends on, in pages that proxies share.

use std::{collections::HashSet, hash::Hash, sync::Arc};

use lateen_api::Text;
use lateen_compile::{
    Cx, HostPlan, Page, Role, RouteTable, Scope, Surface, endpoints, gateway_surface, host_routes, outbound,
    service_pages, shared, slots, upstream, waypoint_surface,
};
use lateen_model::{Endpoints, Listener, Route, ServiceKey, Upstream};
use lateen_reactive::Hashed;

use super::Both;

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Outlook {
    pub(super) listeners: Vec<Page<Hashed<Listener>>>,
    pub(super) hosts: Vec<Page<Site>>,
    pub(super) destinations: Vec<Page<Destination>>,
}

/// A virtual host without its domains, which differ by namespace.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Site {
    pub(super) table: Text,
    pub(super) name: Text,
    pub(super) routes: Vec<Route>,
    pub(super) redirects_to_https: bool,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Destination {
    pub(super) upstream: Upstream,
    pub(super) endpoints: Option<Arc<Endpoints>>,
}

pub(super) fn outlook(cx: &Cx, (scope, role): &(Hashed<Scope>, Role)) -> Hashed<Outlook> {
    let surface: Arc<Surface> = match role {
        Role::Gateway => cx.get(gateway_surface, &()),
        Role::Waypoint => cx.get(waypoint_surface, &()),
        _ => cx.get(outbound, scope),
    };
    let hosts = surface.all_tables().flat_map(|table| cx.get(table_pages, table).to_vec()).collect();
    let destinations = cx.get(service_pages, scope).iter().map(|page| cx.get(destination_page, page)).collect();
    shared(cx, Outlook { listeners: surface.listeners.clone(), hosts, destinations })
}

fn table_pages(cx: &Cx, table: &Hashed<RouteTable>) -> Arc<[Page<Site>]> {
    fn page(cx: &Cx, (table, plans): &(Text, Page<Hashed<HostPlan>>)) -> Page<Site> {
        let sites = plans.iter().filter_map(|plan| {
            let (table, name, routes) = (table.clone(), plan.name().clone(), host_routes(cx, plan)?);
            Some(Site { table, name, routes, redirects_to_https: plan.redirects_to_https() })
        });
        shared(cx, sites.collect())
    }
    table.hosts.iter().map(|plans| cx.get(page, &(table.name.clone(), plans.clone()))).collect()
}

fn destination_page(cx: &Cx, services: &Page<ServiceKey>) -> Page<Destination> {
    let destinations = services.iter().flat_map(|service| slots(cx, service).to_vec()).filter_map(|slot| {
        let upstream = upstream(cx, &slot)?;
        Some(Destination { endpoints: upstream.has_endpoints_apart().then(|| cx.get(endpoints, &slot)), upstream })
    });
    shared(cx, destinations.collect())
}

/// Of each side, the items on pages that the other side lacks.
pub(super) fn unshared<T: Eq>(pages: Both<&[Page<T>]>) -> Both<impl Iterator<Item = &T>>
where
    Page<T>: Hash,
{
    let all = pages.map(|pages| pages.iter().collect::<HashSet<_>>());
    let sides = Both { before: (pages.before, all.after), after: (pages.after, all.before) };
    sides.map(|(own, others)| own.iter().filter(move |page| !others.contains(page)).flat_map(|page| page.iter()))
}
