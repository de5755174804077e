//! Questions about resources as they are written, for a tool that reports on them.
//!
//! The answers are those of the derivations, but are also given for a resource that its errors keep out of the mesh.

use std::{rc::Rc, sync::Arc};

use lateen_api::{
    Kind, Meta, Object, Resource, ResourceId,
    istio::VirtualService,
    kube::{ServicePort, Transport},
    mesh::MeshConfig,
};
use lateen_model::{Host, ServiceKey, StoredIn, Text};

use crate::{
    Cx, Proxy, credential,
    gateway::{Offer, gateway, server_host},
    policy::{rule, rule_for},
    registry::{Port, Protocol, Service, concrete, definitions, members, preferred, services_named},
    routing::{Parent, parents},
    store::{self, object},
    visibility::Visibility,
};

pub fn mesh(cx: &Cx) -> Arc<Object<MeshConfig>> {
    store::mesh(cx)
}

/// Whether a resource agrees to be merged with others for the same host.
pub fn merges(meta: &Meta) -> bool {
    store::wants_merge(meta)
}

/// What a resource in `namespace` means by a host's name.
pub fn host(cx: &Cx, namespace: &str, name: &str) -> Host {
    store::qualified_host(cx, namespace, name)
}

/// The namespace in the host name of a Kubernetes Service.
pub fn service_namespace(cx: &Cx, host: &Host) -> Option<Text> {
    let name = host.as_str().strip_suffix(store::settings(cx).domain.as_str())?.strip_suffix(".svc.")?;
    Some(name.rsplit_once('.')?.1.into())
}

/// The namespaces that see a resource, or `None` for all.
pub fn exported_to(cx: &Cx, resource: &Resource) -> Option<Vec<Text>> {
    let mesh = &store::mesh(cx).spec;
    let (list, default) = match resource {
        Resource::VirtualService(it) => (&it.spec.export_to, &mesh.default_virtual_service_export_to),
        Resource::DestinationRule(it) => (&it.spec.export_to, &mesh.default_destination_rule_export_to),
        Resource::ServiceEntry(it) => (&it.spec.export_to, &mesh.default_service_export_to),
        _ => return None,
    };
    let own = &resource.meta().namespace;
    let visibility = Visibility::exported_to(list, default, own);
    let named = list.iter().chain(default).chain([own]).filter(|name| visibility.includes(name));
    let mut named: Vec<_> = named.cloned().collect();
    named.sort();
    named.dedup();
    (visibility != Visibility::Everywhere).then_some(named)
}

/// A service of that very name, or else a wildcard over it.
fn covering_service(cx: &Cx, host: &Host) -> Option<Arc<Service>> {
    let named = |host: &Host| preferred(cx, services_named(cx, host));
    concrete(host, named).or_else(|| host.shelves().find_map(|shelf| named(&shelf)))
}

fn seen_from<T>(cx: &Cx, namespace: &Text, look: impl FnOnce(&Cx) -> T) -> T {
    cx.about(Rc::new(Proxy::typical_of(namespace)), look)
}

/// The ports of the service that `namespace` knows by this host name, if it knows one.
pub fn ports(cx: &Cx, namespace: &Text, host: &Host) -> Option<Vec<u16>> {
    let service = seen_from(cx, namespace, |cx| covering_service(cx, host))?;
    let mut ports: Vec<_> = service.ports.iter().map(|port| port.number).collect();
    // A port with an error is reported as that, and not again as missing.
    for written in service.sources.iter().filter_map(|id| object!(cx, Service, id)) {
        ports.extend(written.spec.ports.iter().filter(|port| port.protocol == Transport::Tcp).map(|port| port.port));
    }
    ports.sort_unstable();
    ports.dedup();
    Some(ports)
}

/// Whether the rule that `namespace` applies to a host has the subset, be there such a service or not.
pub fn has_subset(cx: &Cx, namespace: &Text, host: &Host, subset: &str) -> bool {
    seen_from(cx, namespace, |cx| {
        let home = covering_service(cx, host).map(|service| service.key.namespace.clone());
        let home = home.or_else(|| service_namespace(cx, host)).unwrap_or(namespace.clone());
        let key = ServiceKey { namespace: home, host: host.clone() };
        cx.get(rule_for, &key).is_some_and(|rule| rule.subset(subset).is_some())
    })
}

/// The names of a DestinationRule's subsets that have none of its service's endpoints, and the service's namespace.
pub fn empty_subsets(cx: &Cx, id: &ResourceId) -> Option<(Text, Vec<Text>)> {
    let rule = cx.get(rule, id).filter(|rule| !rule.subsets.is_empty())?;
    let service = seen_from(cx, &id.namespace, |cx| covering_service(cx, &rule.host))?;
    let members: Vec<_> = service.sources.iter().map(|source| cx.get(members, source)).collect();
    let has_member = |labels| members.iter().flat_map(|all| all.iter()).any(|member| member.workload.matches(labels));
    let empty = rule.subsets.iter().filter(|subset| !subset.labels.is_empty() && !has_member(&subset.labels));
    Some((service.key.namespace.clone(), empty.map(|subset| subset.name.clone()).collect()))
}

/// Whether a ServiceEntry's hosts get addresses wherever a proxy answers DNS.
pub fn gets_addresses(cx: &Cx, id: &ResourceId) -> bool {
    cx.get(definitions, id).values().all(|service| service.wants_address)
}

/// Whether neither its name, its `appProtocol` nor its number tells what a port speaks.
pub fn is_sniffed(port: &ServicePort) -> bool {
    Port::of_kubernetes(port).is_some_and(|port| port.protocol == Protocol::Sniffed)
}

/// What an item of a VirtualService's `gateways` names, or `None` for the mesh.
pub fn gateway_named(namespace: &str, name: &Text) -> Option<ResourceId> {
    match parents(namespace, std::slice::from_ref(name)).pop()? {
        Parent::Gateway(id) | Parent::Listener(id, _) => Some(id),
        Parent::Mesh => None,
    }
}

/// Whether a server of the Gateway lets the VirtualService have one of its hosts.
pub fn admits(cx: &Cx, gateway: &ResourceId, routes: &Object<VirtualService>) -> bool {
    fn written_offer(cx: &Cx, id: &ResourceId) -> Option<Arc<Offer>> {
        let gateway = object!(cx, Gateway, id)?;
        let hosts = gateway.spec.servers.iter().flat_map(|server| &server.hosts);
        Some(Arc::new(hosts.map(|text| server_host(&id.namespace, text)).collect()))
    }
    let namespace = &routes.meta.namespace;
    let mut wanted = routes.spec.hosts.iter().map(|name| host(cx, namespace, name));
    cx.get(written_offer, gateway).is_some_and(|offer| wanted.any(|host| offer.admits(namespace, &host)))
}

pub struct CredentialFault {
    /// The server's path.
    pub field: Text,
    /// It is not there at all, as opposed to unusable.
    pub is_missing: bool,
    pub reason: Text,
}

/// Why a Gateway's proxies in `namespace` cannot have their certificates.
pub fn credential_faults(cx: &Cx, id: &ResourceId, namespace: &Text) -> Vec<CredentialFault> {
    let mut faults = Vec::new();
    for server in cx.get(gateway, id).iter().flat_map(|gateway| &gateway.servers) {
        let Some(tls) = server.termination.as_ref().and_then(|it| it.settings(cx, namespace)) else { continue };
        for stored in tls.stored() {
            let Err(reason) = cx.get(credential, stored) else { continue };
            let kind = if stored.place == StoredIn::ConfigMap { Kind::ConfigMap } else { Kind::Secret };
            let is_missing = store::resource(cx, &store::id(kind, &stored.namespace, &stored.name)).is_none();
            faults.push(CredentialFault { field: server.origin.field().into(), is_missing, reason });
        }
    }
    faults
}
