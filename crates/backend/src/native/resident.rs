//! The pieces that the proxies of a scope hold without asking.

use std::sync::Arc;

use lateen_compile::{self as compile, Cx, HostPlan, Page, Role, RouteTable, Scope, Slot, Surface};
use lateen_model::{Binding, Listener, Text};
use lateen_reactive::Hashed;
use lateen_xds::Table;

use super::{
    bundle::{Bundle, References},
    index, pieces,
};
use crate::paging::{join, page};

/// The most listeners and hosts that a sidecar is sent unasked.
const SMALL_SCOPE: usize = 500;

type Audience = (Hashed<Scope>, Role);

#[derive(Clone, PartialEq)]
pub(super) struct Resident {
    pub(super) table: Table,
    /// Whether it has every listener and host.
    pub(super) whole: bool,
    /// What its listeners and hosts refer to. It has those upstreams, and those tables' `*` hosts.
    pub(super) routed: Arc<References>,
    /// What its upstreams refer to. No credential is in `table`.
    pub(super) called: Arc<References>,
}

pub(super) fn resident(cx: &Cx, audience: &Audience) -> Resident {
    fn endpoint_page(cx: &Cx, slots: &Page<Slot>) -> Table {
        page(slots.iter().filter_map(|slot| cx.get(pieces::slot_endpoints, slot)).collect())
    }
    let (routing, upstreams) = (cx.get(routing, audience), cx.get(upstreams, audience));
    let endpoints = join(cx.get(slot_pages, audience).iter().map(|page| cx.get(endpoint_page, page)));
    Resident {
        table: join([cx.get(index, audience), routing.table, upstreams.table, endpoints]),
        whole: cx.get(is_whole, audience),
        routed: routing.references,
        called: upstreams.references,
    }
}

/// A proxy could not ask for these in time: it has to bind them, or they stand for addresses that no index lists.
pub(super) fn is_always_held(listener: &Listener) -> bool {
    listener.binding != Binding::Virtual || listener.address.ip().is_none_or(|ip| ip.is_unspecified())
}

fn surface(cx: &Cx, (scope, role): &Audience) -> Arc<Surface> {
    match role {
        Role::Gateway => cx.get(compile::gateway_surface, &()),
        Role::Waypoint => cx.get(compile::waypoint_surface, &()),
        _ => cx.get(compile::outbound, scope),
    }
}

fn is_whole(cx: &Cx, audience: &Audience) -> bool {
    let surface = surface(cx, audience);
    let listeners = surface.listeners.iter().map(|page| page.len());
    let hosts = surface.all_tables().flat_map(|table| &table.hosts).map(|page| page.len());
    audience.1 != Role::Sidecar || listeners.chain(hosts).sum::<usize>() <= SMALL_SCOPE
}

fn index(cx: &Cx, audience: &Audience) -> Table {
    index::table(cx, &surface(cx, audience))
}

/// Listeners and hosts.
fn routing(cx: &Cx, audience: &Audience) -> Bundle {
    fn listener_page(cx: &Cx, (page, whole): &(Page<Hashed<Listener>>, bool)) -> Bundle {
        let held = page.iter().filter(|listener| *whole || is_always_held(listener));
        Bundle::page(held.filter_map(|listener| cx.get(pieces::listener, listener)))
    }
    let (surface, whole) = (surface(cx, audience), cx.get(is_whole, audience));
    let listeners = Bundle::join(surface.listeners.iter().map(|page| cx.get(listener_page, &(page.clone(), whole))));
    let hosts = if whole {
        Bundle::join(surface.all_tables().map(|table| cx.get(all_hosts, table)))
    } else {
        let directory = cx.get(compile::directory, &audience.0);
        let tables = listeners.references.tables.iter().filter_map(|name| directory.table(name));
        Bundle::page(tables.filter_map(|table| pieces::catch_all(cx, table)))
    };
    Bundle::join([listeners, hosts])
}

fn all_hosts(cx: &Cx, table: &Hashed<RouteTable>) -> Bundle {
    fn host_page(cx: &Cx, (table, plans): &(Text, Page<Hashed<HostPlan>>)) -> Bundle {
        Bundle::page(plans.iter().filter_map(|plan| cx.get(pieces::host, &(table.clone(), plan.clone()))))
    }
    Bundle::join(table.hosts.iter().map(|page| cx.get(host_page, &(table.name.clone(), page.clone()))))
}

fn slot_pages(cx: &Cx, audience: &Audience) -> Arc<[Page<Slot>]> {
    // Most edits to routes leave this as it was.
    fn referred(cx: &Cx, audience: &Audience) -> Arc<References> {
        cx.get(routing, audience).references
    }
    cx.get(compile::destinations, &audience.0).pages(cx, &cx.get(referred, audience).upstreams).into()
}

fn upstreams(cx: &Cx, audience: &Audience) -> Bundle {
    fn upstream_page(cx: &Cx, slots: &Page<Slot>) -> Bundle {
        Bundle::page(slots.iter().filter_map(|slot| cx.get(pieces::slot_upstream, slot)).map(|(encoded, _)| encoded))
    }
    let built_in = Bundle::page(compile::built_in_upstreams(cx, &audience.0).iter().filter_map(pieces::upstream));
    Bundle::join(cx.get(slot_pages, audience).iter().map(|page| cx.get(upstream_page, page)).chain([built_in]))
}
