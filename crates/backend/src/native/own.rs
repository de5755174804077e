//! The pieces about one proxy's workload and those that it has asked for, with whatever they need that is not resident.

use std::collections::{BTreeMap, BTreeSet};

use lateen_compile::{self as compile, Cx, Directory, Inbound, Role, Scope, Slot};
use lateen_model::{Stored, Text, UpstreamId};
use lateen_reactive::Hashed;
use lateen_xds::{Resource, Table};

use super::{
    bundle::{Bundle, Encoded, References},
    pieces,
    resident::{Resident, is_always_held},
};
use crate::paging::{join, page};

pub(super) fn table(cx: &Cx, scope: &Hashed<Scope>, role: Role, resident: &Resident, demanded: &[Text]) -> Table {
    let inbound = (role == Role::Sidecar).then(|| cx.get(compile::inbound, &()));
    let workload = cx.get(workload, &(inbound, role));
    let mut own = Own { cx, resident, resources: BTreeMap::new(), wanted: References::clone(&workload.references) };
    if !resident.whole {
        own.add_routing(&cx.get(compile::directory, scope), demanded);
    }
    own.wanted.upstreams.extend(demanded.iter().filter_map(|name| upstream_named(name)));

    let destinations = cx.get(compile::destinations, scope);
    let providers = compile::providers_out_of_scope(cx, scope);
    let provider = |id: &UpstreamId| providers.iter().find(|slot| slot.id() == *id).cloned();
    for id in std::mem::take(&mut own.wanted.upstreams) {
        match destinations.slot(cx, &id) {
            Some(_) if resident.routed.upstreams.contains(&id) => {}
            slot => own.add_upstream(slot.or_else(|| provider(&id))),
        }
    }
    let credentials = cx.get(credentials, &own.credentials());
    join([workload.table, page(own.resources.into_values().collect()), credentials])
}

fn workload(cx: &Cx, (inbound, role): &(Option<Hashed<Inbound>>, Role)) -> Bundle {
    let of_waypoint = || (*role == Role::Waypoint).then(|| compile::waypoint_tls(cx));
    let local = cx.get(pieces::local, &inbound.as_ref().map(|inbound| inbound.mesh_tls.clone()).or_else(of_waypoint));
    let listeners = inbound.iter().flat_map(|it| &it.listeners).filter_map(|it| cx.get(pieces::listener, it));
    let upstreams = inbound.iter().flat_map(|it| &it.upstreams).filter_map(pieces::upstream);
    let pods = if *role == Role::Waypoint { compile::workload_upstreams(cx) } else { Vec::new() };
    let pods = pods
        .into_iter()
        .flat_map(|(it, endpoints)| [pieces::upstream(&it), pieces::endpoints(&it.id, endpoints.into())]);
    Bundle::page(local.into_iter().chain(listeners).chain(upstreams).chain(pods.flatten()))
}

fn credentials(cx: &Cx, stored: &Hashed<Vec<Stored>>) -> Table {
    page(stored.iter().filter_map(|stored| cx.get(pieces::credential, stored)).collect())
}

fn upstream_named(name: &str) -> Option<UpstreamId> {
    UpstreamId::parse_outbound(name.strip_prefix("upstream/").or_else(|| name.strip_prefix("endpoints/"))?)
}

struct Own<'a> {
    cx: &'a Cx<'a>,
    resident: &'a Resident,
    resources: BTreeMap<Text, Resource>,
    wanted: References,
}

impl Own<'_> {
    fn add(&mut self, piece: Option<Encoded>) {
        let Some(Encoded { resource, references }) = piece else { return };
        self.wanted.add(&references);
        self.resources.insert(resource.name().into(), resource);
    }

    fn add_routing(&mut self, directory: &Directory, demanded: &[Text]) {
        let cx = self.cx;
        for name in demanded.iter().filter_map(|name| name.strip_prefix("listener/")) {
            let listener = directory.listener(cx, name).filter(|listener| !is_always_held(listener));
            self.add(listener.and_then(|listener| cx.get(pieces::listener, listener)));
        }
        // A table may be named after a socket's path, but no host has a slash.
        for (table, name) in demanded.iter().filter_map(|name| name.strip_prefix("host/")?.rsplit_once('/')) {
            match directory.table(table).and_then(|table| pieces::plan_named(cx, table, name)) {
                Some(plan) if plan.takes_any_host() => self.wanted.tables.extend([table.into()]),
                plan => self.add(plan.and_then(|plan| cx.get(pieces::host, &(table.into(), plan)))),
            }
        }
        for name in std::mem::take(&mut self.wanted.tables).difference(&self.resident.routed.tables) {
            self.add(directory.table(name).and_then(|table| pieces::catch_all(cx, table)));
        }
    }

    fn add_upstream(&mut self, slot: Option<Slot>) {
        let Some(slot) = slot else { return };
        self.add(self.cx.get(pieces::slot_upstream, &slot).map(|(encoded, _)| encoded));
        self.resources.extend(self.cx.get(pieces::slot_endpoints, &slot).map(|it| (it.name().into(), it)));
    }

    fn credentials(&self) -> Hashed<Vec<Stored>> {
        let users = [&self.wanted, &self.resident.routed, &self.resident.called];
        let distinct: BTreeSet<_> = users.into_iter().flat_map(|it| &it.credentials).collect();
        Hashed::new(distinct.into_iter().cloned().collect())
    }
}
