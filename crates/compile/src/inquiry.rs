//! What a call meets apart from proxies' configuration: the cluster's names and addresses, and which resources stand
//! behind a proxy's settings.

use std::{net::IpAddr, sync::Arc};

use lateen_api::{Labels, ResourceId, mesh::ProxyConfig};
use lateen_model::{Address, Host, Origin, ServiceKey, Text, access::Access, ambient};

use crate::{
    Cx, MutualTls, NodePage,
    ambient::{node_services, node_workloads},
    gateway::{RunsOn, gateways, runs},
    policy::{deciding_policy, modes_of_proxy},
    proxy::{NamespaceOf, Serves},
    registry::{Resolution, Service, definitions_of_host, members, preferred, services_named, workload},
    sidecar, store,
};

/// Aliases may form a loop; no real chain is this long.
const MAX_ALIASES: usize = 16;

/// A name as it is resolved.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resolved {
    /// After the search path and any aliases.
    pub host: Host,
    /// Empty if the answer is not the mesh's to give.
    pub addresses: Vec<IpAddr>,
    /// The service, and where it is defined.
    pub service: Option<(ServiceKey, Origin)>,
}

/// As the cluster's DNS answers a pod in the proxy's namespace. A ServiceEntry's host has the addresses that it lists.
pub fn resolve(cx: &Cx, name: &str) -> Resolved {
    let domain = store::settings(cx).domain;
    let endings = [format!(".{}.svc.{domain}", cx.ask(NamespaceOf)), format!(".svc.{domain}"), format!(".{domain}")];
    let mut searched = endings.iter().filter(|_| !name.ends_with('.')).map(|it| Host::new(&format!("{name}{it}")));
    let in_cluster = searched.find_map(|host| in_cluster(cx, &host, MAX_ALIASES));
    in_cluster.unwrap_or_else(|| anywhere(cx, Host::new(name), MAX_ALIASES))
}

fn kubernetes_service(cx: &Cx, host: &Host) -> Option<Arc<Service>> {
    definitions_of_host(cx, host).into_iter().find(|service| service.is_kubernetes())
}

fn anywhere(cx: &Cx, host: Host, aliases: usize) -> Resolved {
    in_cluster(cx, &host, aliases).unwrap_or_else(|| {
        let entry = host.shelves().find_map(|shelf| preferred(cx, services_named(cx, &shelf)));
        let addresses = entry.iter().flat_map(|entry| single_addresses(entry)).collect();
        Resolved { host, addresses, service: entry.map(|entry| (entry.key.clone(), entry.origin.clone())) }
    })
}

fn in_cluster(cx: &Cx, host: &Host, aliases: usize) -> Option<Resolved> {
    let (service, pod) = match kubernetes_service(cx, host) {
        Some(service) => (service, None),
        None => {
            let (pod, rest) = host.as_str().split_once('.')?;
            (kubernetes_service(cx, &Host::new(rest))?, Some(pod))
        }
    };
    let addresses: Vec<_> = match (&service.resolution, pod) {
        (Resolution::Alias(target), None) => return Some(anywhere(cx, target.clone(), aliases.checked_sub(1)?)),
        (Resolution::Dialled, _) => {
            let all = service.sources.iter().flat_map(|source| cx.get(members, source).to_vec());
            let named = all.filter(|it| pod.is_none_or(|pod| it.workload.dns_name.iter().any(|(own, _)| own == pod)));
            named.filter(|it| it.ready).flat_map(|it| it.addresses).filter_map(|it| it.ip()).collect()
        }
        (_, None) => single_addresses(&service).collect(),
        (_, Some(_)) => Vec::new(),
    };
    let service = Some((service.key.clone(), service.origin.clone()));
    (pod.is_none() || !addresses.is_empty()).then(|| Resolved { host: host.clone(), addresses, service })
}

fn single_addresses(service: &Service) -> impl Iterator<Item = IpAddr> {
    let single = service.addresses.iter().filter(|net| net.prefix_len() == net.max_prefix_len());
    single.map(|net| net.addr()).filter(|ip| !ip.is_unspecified())
}

/// Where Kubernetes sends a connection to a Service's port: the addresses and port of each ready endpoint.
pub fn backends(cx: &Cx, service: &ResourceId, port: u16) -> Vec<(Vec<Address>, u16)> {
    let all = cx.get(members, service);
    let ready = all.iter().filter(|it| it.port == port && it.ready);
    ready.map(|it| (it.addresses.clone(), it.target)).collect()
}

/// The proxy's own ports that its services lead to.
pub fn served_ports(cx: &Cx) -> Vec<u16> {
    cx.ask(Serves).iter().map(|served| served.target).collect()
}

/// The proxy's own port behind a port of one of its services.
pub fn port_behind(cx: &Cx, port: u16) -> Option<u16> {
    cx.ask(Serves).iter().find(|served| served.port.number == port).map(|served| served.target)
}

/// Whether a Gateway picks out the proxy, if that is a gateway. One without a selector picks out none.
pub fn is_chosen_as_gateway(cx: &Cx) -> bool {
    gateways(cx).iter().any(|gateway| gateway.runs_on != RunsOn::Selected(None) && runs(cx, &gateway.age.id()))
}

/// The Sidecar resource that narrows what the proxy sees.
pub fn scope_origin(cx: &Cx) -> Option<Origin> {
    cx.get(sidecar::chosen, &()).map(|sidecar| sidecar.spot().origin())
}

/// The mode of one of the proxy's ports, and the PeerAuthentication that sets it.
pub fn mutual_tls(cx: &Cx, labels: &Labels, port: u16) -> (MutualTls, Option<Origin>) {
    (cx.get(modes_of_proxy, &()).on_port(port), deciding_policy(cx, &cx.ask(NamespaceOf), labels, port))
}

/// All that the workload API says is at some address.
pub fn known_to_nodes(cx: &Cx) -> (Vec<ambient::Workload>, Vec<ambient::Service>) {
    let entries: Vec<_> = NodePage::of_addresses().flat_map(|page| page.entries(cx)).collect();
    let workloads = entries.iter().flat_map(|entry| node_workloads(cx, entry)).collect();
    (workloads, entries.iter().flat_map(|entry| node_services(cx, entry)).collect())
}

/// What a node proxy holds the connections to a pod to, PeerAuthentication included.
pub fn node_access(cx: &Cx, pod: &ResourceId) -> Access {
    let mut access = Access::default();
    let Some(workload) = cx.get(workload, pod) else { return access };
    for (policy, origin) in crate::ambient::policies_for(cx, &workload) {
        let (rules, own) =
            (policy.access_rules(&origin), if policy.trial { &mut access.trial } else { &mut access.enforced });
        if policy.denies {
            own.deny.extend(rules);
        } else {
            own.allow.get_or_insert_default().extend(rules);
            own.allowing.push(origin);
        }
    }
    access
}

pub fn root_namespace(cx: &Cx) -> Text {
    store::mesh(cx).spec.root_namespace.clone()
}

/// What a proxy has unless its pod says otherwise.
pub fn default_config(cx: &Cx) -> ProxyConfig {
    store::mesh(cx).spec.default_config.clone()
}

/// The name in the certificate of a Pod or WorkloadEntry, and whether callers take it to have a sidecar.
pub fn standing(cx: &Cx, id: &ResourceId) -> Option<(Option<Text>, bool)> {
    let workload = cx.get(workload, id)?;
    Some((workload.identity(&store::trust_domain(cx)), workload.meshed))
}
