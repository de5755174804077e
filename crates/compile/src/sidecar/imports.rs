//! The services and routes in a scope, with every rivalry for a host name settled.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use lateen_model::{Host, ServiceKey};
use lateen_reactive::Hashed;

use super::{
    Scope, Wanted,
    resource::{Outside, Pattern},
};
use crate::{
    Cx, Page, Slot,
    access::authorizer_slots,
    ambient::detour,
    pages::paginate,
    proxy::proxy_is_in,
    registry::{self, Resolution, Service, concrete, preferred, services_in, services_named},
    routing::{self, Bound, Family, Parent, RouteSet, bind},
    visibility::Visibility,
};

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Imports {
    /// Aliases too.
    pub(crate) services: BTreeMap<Host, Arc<Service>>,
    /// For a service's host, the aliases that lead to it.
    pub(super) aliases: BTreeMap<Host, Vec<Arc<Service>>>,
    /// In order of precedence.
    pub(super) routes: Vec<Imported>,
    /// Each host of each of `routes`, with that position, under its shelf.
    shelves: BTreeMap<Host, Vec<(Host, usize)>>,
    /// The hosts whose routes a waypoint applies.
    detoured: BTreeSet<Host>,
}

/// One attachment of a route resource to the mesh.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Imported {
    pub(super) set: Arc<RouteSet>,
    pub(super) bound: Hashed<Bound>,
    pub(super) hosts: Vec<Host>,
    pub(super) port: Option<u16>,
}

impl Imports {
    /// The routes for a host and port, the closest host first and then by precedence.
    pub(super) fn routes_for(&self, host: &Host, port: u16) -> Vec<&Imported> {
        if self.shelves.is_empty() || self.detoured.contains(host) {
            return Vec::new();
        }
        let filed = host.shelves().filter_map(|shelf| self.shelves.get(&shelf)).flatten();
        let mut covering: Vec<_> = filed.filter(|(pattern, _)| pattern.covers(host)).collect();
        covering.sort_by_key(|(pattern, position)| (Reverse(pattern.specificity()), *position));
        let mut seen = BTreeSet::new();
        let routes = covering.into_iter().map(|(pattern, position)| (pattern, &self.routes[*position]));
        let routes =
            routes.filter(|(pattern, it)| it.set.family != Family::GatewayApi || *pattern == host).map(|(_, it)| it);
        routes.filter(|it| it.port.is_none_or(|own| own == port) && seen.insert(&it.bound.id)).collect()
    }

    /// Whether a service or a route has exactly this host.
    pub(super) fn is_named(&self, host: &str) -> bool {
        self.services.contains_key(host) || self.shelves.contains_key(host)
    }

    /// A route may send to any service that the proxy can see, whether or not the scope lists it.
    pub(crate) fn find(&self, cx: &Cx, host: &Host) -> Option<Arc<Service>> {
        self.services.get(host).cloned().or_else(|| preferred(cx, services_named(cx, host)))
    }
}

pub(crate) fn imports(cx: &Cx, wanted: &Hashed<Wanted>) -> Arc<Imports> {
    let mut imports = Imports { services: services(cx, wanted), ..Imports::default() };
    let tunnels = cx.get(crate::uses_tunnels, &());
    let detoured = imports.services.values().filter(|service| tunnels && detour(cx, service).is_some());
    imports.detoured = detoured.map(|service| service.key.host.clone()).collect();
    for alias in imports.services.values().filter(|service| matches!(service.resolution, Resolution::Alias(_))) {
        if let Some(target) = concrete(&alias.key.host, |host| imports.find(cx, host)) {
            imports.aliases.entry(target.key.host.clone()).or_default().push(alias.clone());
        }
    }
    for (position, (set, hosts, port)) in routes(cx, wanted).into_iter().enumerate() {
        for host in &hosts {
            imports.shelves.entry(host.shelf()).or_default().push((host.clone(), position));
        }
        let bound = bind(&set, |host| imports.find(cx, host));
        imports.routes.push(Imported { set, bound, hosts, port });
    }
    Arc::new(imports)
}

/// Reads only the namespaces and hosts that are asked for, so that a narrow scope is not redone for changes elsewhere.
fn services(cx: &Cx, wanted: &Wanted) -> BTreeMap<Host, Arc<Service>> {
    let mut rivals = BTreeMap::<Host, Vec<Arc<Service>>>::new();
    for Pattern { namespace, host } in &wanted.included {
        let listed = |namespace: &_| cx.get(services_in, namespace).to_vec();
        let candidates = match namespace {
            _ if !host.is_wildcard() => services_named(cx, host),
            Some(namespace) => listed(namespace),
            None => registry::namespaces(cx).iter().flat_map(listed).collect(),
        };
        for service in candidates {
            let has_port = wanted.port.is_none_or(|port| service.port(port).is_some() || service.ports.is_empty());
            if has_port && wanted.takes(&service.key.namespace, &service.key.host, Host::covers) {
                let known = rivals.entry(service.key.host.clone()).or_default();
                if known.iter().all(|other| other.key != service.key) {
                    known.push(service);
                }
            }
        }
    }
    rivals.into_iter().filter_map(|(host, rivals)| Some((host, preferred(cx, rivals)?))).collect()
}

/// The more narrowly a route is aimed at the proxy's namespace, the earlier it comes; then the older.
fn routes(cx: &Cx, wanted: &Wanted) -> Vec<(Arc<RouteSet>, Vec<Host>, Option<u16>)> {
    let mut sets = BTreeMap::new();
    for Pattern { namespace, host } in &wanted.included {
        let candidates = match namespace {
            Some(namespace) => routing::mesh_routes_in(cx, namespace),
            None if host.is_wildcard() => routing::attached_to(cx, &Parent::Mesh),
            None => host.shelves().flat_map(|shelf| routing::mesh_routes_on(cx, &shelf)).collect(),
        };
        sets.extend(candidates.into_iter().map(|set| (set.age.clone(), set)));
    }
    let overlaps = |a: &Host, b: &Host| a.intersection(b).is_some();
    let mut routes = Vec::new();
    for set in sets.values() {
        let namespace = set.age.namespace();
        for attachment in set.attachments.iter().filter(|attachment| attachment.parent == Parent::Mesh) {
            if attachment.hosts.iter().any(|host| wanted.takes(namespace, host, overlaps))
                && attachment.visibility.includes_proxy(cx)
            {
                let breadth = match (&attachment.visibility, set.family) {
                    (Visibility::Everywhere, _) => 3,
                    (_, Family::GatewayApi) => 0,
                    _ if proxy_is_in(cx, namespace) => 1,
                    _ => 2,
                };
                routes.push((breadth, (set.clone(), attachment.hosts.clone(), attachment.port)));
            }
        }
    }
    routes.sort_by_key(|(breadth, _)| *breadth);
    routes.into_iter().map(|(_, route)| route).collect()
}

pub fn service_pages(cx: &Cx, scope: &Hashed<Scope>) -> Arc<[Page<ServiceKey>]> {
    let services = reachable(cx, scope).into_values().map(|key| (key.namespace.clone(), key));
    paginate(cx, services, |key| key.host.clone()).into()
}

/// Policies and telemetry have to work whatever a proxy imports, so these are added to its upstreams.
pub fn providers_out_of_scope(cx: &Cx, scope: &Hashed<Scope>) -> Vec<Slot> {
    fn is_in_scope(cx: &Cx, (scope, slot): &(Hashed<Scope>, Slot)) -> bool {
        let pages = cx.get(service_pages, scope);
        let mut namesakes = pages.iter().flat_map(|page| page.iter()).filter(|key| key.host == slot.service.host);
        namesakes.any(|key| cx.get(crate::slots, key).iter().any(|known| known.id() == slot.id()))
    }
    let slots = authorizer_slots(cx).into_iter().chain(crate::telemetry::collector_slots(cx));
    let slots: BTreeMap<_, _> = slots.map(|slot| (slot.id(), slot)).collect();
    slots.into_values().filter(|slot| !cx.get(is_in_scope, &(scope.clone(), slot.clone()))).collect()
}

/// Every service that the proxy may call: those imported, and those that its routes send to.
fn reachable(cx: &Cx, scope: &Scope) -> BTreeMap<Host, ServiceKey> {
    let mut reachable = BTreeMap::<Host, ServiceKey>::new();
    for egress in &scope.egress {
        let imports = cx.get(imports, &egress.wanted);
        let mut named: Vec<_> = imports.aliases.keys().collect();
        if let Some(Outside::Through(destination)) = &scope.outside {
            named.extend(&destination.host);
        }
        let implied = routing::targets(named, |host| imports.find(cx, host));
        let targets = imports.routes.iter().flat_map(|route| route.bound.targets.values()).chain(implied.values());
        for key in imports.services.values().map(|service| &service.key).chain(targets.map(|target| &target.service)) {
            reachable.entry(key.host.clone()).or_insert_with(|| key.clone());
        }
    }
    reachable
}
