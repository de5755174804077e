//! Finds the services that a proxy can see.

use std::sync::Arc;

use lateen_api::ResourceId;
use lateen_model::{Host, ServiceKey, Text};

use super::{Resolution, Service, allocation::allocated, definition::distinct, definitions};
use crate::{
    Cx,
    proxy::{CapturesDns, Namespaces},
};

pub(super) fn by_host(cx: &Cx, id: &ResourceId) -> Vec<(Host, ResourceId)> {
    cx.get(definitions, id).keys().map(|host| (host.clone(), id.clone())).collect()
}

/// Hosts under their namespace, and namespaces under `None`.
pub(super) fn by_namespace(cx: &Cx, id: &ResourceId) -> Vec<(Option<Text>, Text)> {
    let definitions = cx.get(definitions, id);
    let hosts = definitions.keys().map(|host| (Some(id.namespace.clone()), host.text()));
    hosts.chain(definitions.keys().take(1).map(|_| (None, id.namespace.clone()))).collect()
}

/// The namespaces that have services.
pub(crate) fn namespaces(cx: &Cx) -> Vec<Text> {
    cx.lookup(by_namespace, &None).to_vec()
}

/// Every definition of a host, visible or not, by rank.
pub(crate) fn definitions_of_host(cx: &Cx, host: &Host) -> Vec<Arc<Service>> {
    let sources = cx.lookup(by_host, host);
    let mut all: Vec<_> = sources.iter().filter_map(|id| cx.get(definitions, id).get(host).cloned()).collect();
    all.sort_by(|a, b| a.rank().cmp(&b.rank()));
    all
}

/// The service as the proxy sees it. Later ServiceEntries of the same sort add ports, addresses and endpoints to the
/// oldest; nothing is added to a Kubernetes Service.
pub(crate) fn service(cx: &Cx, key: &ServiceKey) -> Option<Arc<Service>> {
    merged(cx, key, |service| service.visibility.includes_proxy(cx), || cx.ask(CapturesDns))
}

/// The same with nothing hidden, for the proxies that act for every namespace.
pub(crate) fn whole_service(cx: &Cx, key: &ServiceKey) -> Option<Arc<Service>> {
    merged(cx, key, |_| true, || true)
}

fn merged(
    cx: &Cx,
    key: &ServiceKey,
    is_visible: impl Fn(&Service) -> bool,
    allocates: impl Fn() -> bool,
) -> Option<Arc<Service>> {
    let mut visible =
        definitions_of_host(cx, &key.host).into_iter().filter(|service| service.key == *key && is_visible(service));
    let mut merged = visible.next()?;
    for other in visible {
        if !merged.is_kubernetes() && (&merged.resolution, merged.external) == (&other.resolution, other.external) {
            let merged = Arc::make_mut(&mut merged);
            merged.sources.extend(other.sources.iter().cloned());
            merged.ports = distinct(merged.ports.iter().chain(&other.ports).cloned());
            merged.addresses.retain(|address| !other.addresses.contains(address));
            merged.addresses.extend(&other.addresses);
            merged.identities.extend(other.identities.iter().cloned());
        }
    }
    if merged.wants_address && merged.addresses.is_empty() && allocates() {
        Arc::make_mut(&mut merged).addresses = allocated(cx, key);
    }
    Some(merged)
}

pub(crate) fn services_in(cx: &Cx, namespace: &Text) -> Arc<[Arc<Service>]> {
    let hosts = cx.lookup(by_namespace, &Some(namespace.clone()));
    let key = |host: &Text| ServiceKey { namespace: namespace.clone(), host: Host::new(host) };
    hosts.iter().filter_map(|host| cx.get(service, &key(host))).collect()
}

/// The visible services of one host name: at most one for each namespace.
pub(crate) fn services_named(cx: &Cx, host: &Host) -> Vec<Arc<Service>> {
    let mut namespaces: Vec<_> = cx.lookup(by_host, host).iter().map(|id| id.namespace.clone()).collect();
    namespaces.sort();
    namespaces.dedup();
    namespaces
        .into_iter()
        .filter_map(|namespace| cx.get(service, &ServiceKey { namespace, host: host.clone() }))
        .collect()
}

/// Which of several services of one host name a proxy uses: that of its own namespace, or else the first by rank.
pub(crate) fn preferred(cx: &Cx, mut rivals: Vec<Arc<Service>>) -> Option<Arc<Service>> {
    rivals.sort_by(|a, b| a.rank().cmp(&b.rank()));
    let others: Namespaces = rivals.iter().skip(1).map(|service| service.key.namespace.clone()).collect();
    let own = others.of_proxy(cx);
    let position = rivals.iter().position(|service| Some(&service.key.namespace) == own.as_ref());
    rivals.into_iter().nth(position.unwrap_or(0))
}

/// Follows aliases from `host` to a real service, with `find` choosing the service of each name.
pub(crate) fn concrete(host: &Host, find: impl Fn(&Host) -> Option<Arc<Service>>) -> Option<Arc<Service>> {
    /// Aliases may form a loop; no real chain is this long.
    const MAX_CHAIN: usize = 16;
    let next = |service: &Arc<Service>| match &service.resolution {
        Resolution::Alias(target) => find(target),
        _ => None,
    };
    let last = std::iter::successors(find(host), next).take(MAX_CHAIN).last();
    last.filter(|service| !matches!(service.resolution, Resolution::Alias(_)))
}
