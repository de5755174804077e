//! Istio's Gateways, and the pods that run them.

use std::collections::{BTreeMap, BTreeSet};

use lateen_api::istio::{Gateway, Server};
use lateen_api::kube::{IntOrString, Transport};
use lateen_api::{Kind, Labels, ResourceId, Text};
use lateen_compile::inspect;

use crate::Code;
use crate::mesh::{Mesh, objects};
use crate::message::Messages;
use crate::pods::{Pod, has_all, shown_selector};

/// In any namespace. Without a selector, those that are nothing but a proxy.
pub(super) fn pods_of<'m>(mesh: &'m Mesh, gateway: &'m Gateway) -> impl Iterator<Item = &'m Pod<'m>> {
    mesh.pods.selected(None, &gateway.selector).filter(|pod| !gateway.selector.is_empty() || is_all_proxy(pod))
}

fn is_all_proxy(pod: &Pod) -> bool {
    pod.details.containers.len() == 1 && pod.details.proxy() == pod.details.containers.first()
}

pub(super) fn ports(mesh: &Mesh, out: &mut Messages) {
    // An application's files rarely have the gateways' pods.
    let knows_pods = mesh.survey.has_cluster() || mesh.pods.iter().any(|pod| is_all_proxy(pod) && !pod.is_assumed);
    let mut exposed = BTreeMap::new();
    for (id, gateway) in objects!(mesh.survey, Gateway) {
        let selector = &gateway.spec.selector;
        match exposed.entry(selector).or_insert_with(|| exposed_ports(mesh, &gateway.spec)) {
            None if knows_pods => {
                out.add(Code::NotFound, &id, "spec.selector", format!("no pod has `{}`", shown_selector(selector)));
            }
            Some(ports) if !ports.is_empty() || mesh.knows_all(Kind::Service) => {
                for (index, port) in gateway.spec.servers.iter().map(|server| server.port.number).enumerate() {
                    if port != 0 && !ports.contains(&port) {
                        let text =
                            format!("no Service of the pods with `{}` has port {port}", shown_selector(selector));
                        out.add(Code::PortNotExposed, &id, format_args!("spec.servers[{index}].port"), text);
                    }
                }
            }
            _ => {}
        }
    }
}

/// A server may name a Service's port or the pod's. `None` if there are no pods.
fn exposed_ports(mesh: &Mesh, gateway: &Gateway) -> Option<BTreeSet<u16>> {
    let mut ports = None::<BTreeSet<_>>;
    for pod in pods_of(mesh, gateway) {
        let ports = ports.get_or_insert_default();
        for port in pod.services.iter().flat_map(|it| &it.spec.ports).filter(|port| port.protocol == Transport::Tcp) {
            ports.insert(port.port);
            ports.extend(match &port.target_port {
                IntOrString::Int(number) => Some(*number),
                IntOrString::String(name) => {
                    pod.spec.iter().flat_map(|spec| &spec.ports).find(|it| it.name == *name).map(|it| it.container_port)
                }
            });
        }
    }
    ports
}

pub(super) fn secrets(mesh: &Mesh, out: &mut Messages) {
    let mut homes = BTreeMap::<_, BTreeSet<&Text>>::new();
    for (id, gateway) in objects!(mesh.survey, Gateway).filter(|_| mesh.knows_all(Kind::Secret)) {
        let namespaces = || pods_of(mesh, &gateway.spec).map(|pod| &pod.id.namespace).collect();
        for namespace in homes.entry(&gateway.spec.selector).or_insert_with(namespaces).iter() {
            for fault in mesh.ask(|cx| inspect::credential_faults(cx, &id, namespace)) {
                let code = if fault.is_missing { Code::NotFound } else { Code::InvalidCredential };
                out.add(code, &id, format_args!("{}.tls", fault.field), fault.reason);
            }
        }
    }
}

fn certificate(server: &Server) -> Option<[&Text; 3]> {
    let tls = server.tls.as_ref()?;
    let is_named = !tls.credential_name.is_empty() || !tls.server_certificate.is_empty();
    is_named.then_some([&tls.credential_name, &tls.server_certificate, &tls.private_key])
}

pub(super) fn shared_certificates(mesh: &Mesh, out: &mut Messages) {
    // Two of each selector are enough for each to have another.
    let mut users = BTreeMap::<_, BTreeMap<&Labels, BTreeSet<ResourceId>>>::new();
    for (id, gateway) in objects!(mesh.survey, Gateway) {
        for certificate in gateway.spec.servers.iter().filter_map(certificate) {
            let alike = users.entry(certificate).or_default().entry(&gateway.spec.selector).or_default();
            alike.extend((alike.len() < 2).then(|| id.clone()));
        }
    }
    for (id, gateway) in objects!(mesh.survey, Gateway) {
        for (index, server) in gateway.spec.servers.iter().enumerate() {
            let users = certificate(server).and_then(|certificate| users.get(&certificate)).into_iter().flatten();
            let on_own_pods = users.filter(|(selector, _)| has_all(selector, &gateway.spec.selector));
            if let Some(other) = on_own_pods.flat_map(|(_, ids)| ids).find(|other| **other != id) {
                let text = format!("{other} has the same certificate, so a browser may ask one for the other's hosts");
                out.add(Code::SharedCertificate, &id, format_args!("spec.servers[{index}].tls"), text);
            }
        }
    }
}

pub(super) fn conflicts(mesh: &Mesh, out: &mut Messages) {
    let mut claims = BTreeMap::<_, BTreeSet<ResourceId>>::new();
    let mut selectors = BTreeMap::new();
    for (id, gateway) in objects!(mesh.survey, Gateway) {
        selectors.insert(&gateway.spec.selector, &gateway.spec);
        for server in &gateway.spec.servers {
            for host in &server.hosts {
                claims
                    .entry((&gateway.spec.selector, server.port.number, &server.bind, host))
                    .or_default()
                    .insert(id.clone());
            }
        }
    }
    let neighbours = sharing_pods(mesh, &selectors);
    for (id, gateway) in objects!(mesh.survey, Gateway) {
        for (index, server) in gateway.spec.servers.iter().enumerate().filter(|(_, server)| server.port.number != 0) {
            let port = server.port.number;
            let rival = server.hosts.iter().find_map(|host| {
                let near = neighbours.get(&gateway.spec.selector)?.iter();
                let mut rivals =
                    near.filter_map(|selector| claims.get(&(*selector, port, &server.bind, host))).flatten();
                Some((rivals.find(|other| **other != id)?, host))
            });
            if let Some((other, host)) = rival {
                let text = format!("{other} has `{host}` on port {port} of the same pods");
                out.add(Code::GatewaysConflict, &id, format_args!("spec.servers[{index}]"), text);
            }
        }
    }
}

/// For each selector, itself and those that select one of its pods.
fn sharing_pods<'m>(
    mesh: &'m Mesh,
    selectors: &BTreeMap<&'m Labels, &'m Gateway>,
) -> BTreeMap<&'m Labels, BTreeSet<&'m Labels>> {
    let mut by_pod = BTreeMap::<_, Vec<&Labels>>::new();
    for (selector, gateway) in selectors {
        pods_of(mesh, gateway).for_each(|pod| by_pod.entry(&pod.id).or_default().push(selector));
    }
    let mut neighbours: BTreeMap<_, _> = selectors.keys().map(|own| (*own, BTreeSet::from([*own]))).collect();
    for together in by_pod.into_values().collect::<BTreeSet<_>>() {
        together.iter().for_each(|own| neighbours.entry(own).or_default().extend(&together));
    }
    neighbours
}
