//! Where VirtualServices send traffic.

use std::collections::BTreeMap;

use lateen_api::istio::{Destination, VirtualService};
use lateen_api::{FieldPath, Kind, Object, ResourceId, Text};
use lateen_compile::inspect;
use lateen_model::Host;

use crate::Code;
use crate::mesh::{Mesh, objects};
use crate::message::{Messages, listed};

/// Routes' and mirrors', but for those with errors.
fn destinations(object: &Object<VirtualService>) -> Vec<(FieldPath, &Destination)> {
    let at =
        |list, rule, legs, leg| FieldPath::spec().field(list).index(rule).field(legs).index(leg).field("destination");
    let mut all = Vec::new();
    for (index, rule) in object.spec.http.iter().enumerate() {
        all.extend(rule.route.iter().enumerate().map(|(leg, it)| (at("http", index, "route", leg), &it.destination)));
        all.extend(
            rule.mirrors.iter().enumerate().map(|(leg, it)| (at("http", index, "mirrors", leg), &it.destination)),
        );
        all.extend(rule.mirror.iter().map(|it| (FieldPath::spec().field("http").index(index).field("mirror"), it)));
    }
    let tls = object.spec.tls.iter().enumerate().map(|(index, rule)| ("tls", index, &rule.route));
    let tcp = object.spec.tcp.iter().enumerate().map(|(index, rule)| ("tcp", index, &rule.route));
    for (list, index, legs) in tls.chain(tcp) {
        all.extend(legs.iter().enumerate().map(|(leg, it)| (at(list, index, "route", leg), &it.destination)));
    }
    all.retain(|(at, destination)| !destination.host.is_empty() && !object.has_error_within(at));
    all
}

/// The namespaces from which a resource's references are judged: those that it is exported to by name, or else its own.
pub(super) fn viewpoints(mesh: &Mesh, id: &ResourceId) -> Vec<Text> {
    let exported = mesh.survey.get(id).and_then(|resource| mesh.ask(|cx| inspect::exported_to(cx, resource)));
    exported.filter(|named| !named.is_empty()).unwrap_or_else(|| vec![id.namespace.clone()])
}

pub(super) fn hosts(mesh: &Mesh, out: &mut Messages) {
    let knows_services = mesh.knows_all(Kind::Service);
    for (id, object) in objects!(mesh.survey, VirtualService) {
        let viewpoints = viewpoints(mesh, &id);
        for (at, destination) in destinations(object) {
            let host = mesh.ask(|cx| inspect::host(cx, &id.namespace, &destination.host));
            let ports = mesh.ask(|cx| viewpoints.iter().find_map(|namespace| inspect::ports(cx, namespace, &host)));
            match (ports, destination.port.as_ref().map(|port| port.number)) {
                (None, _) if !knows_services && mesh.ask(|cx| inspect::service_namespace(cx, &host)).is_some() => {
                    out.add(Code::Unverified, &id, at.field("host"), format!("the files have no Service `{host}`"));
                }
                (None, _) => {
                    let text = format!("there is no service `{host}` that is visible in {}", listed(&viewpoints));
                    out.add(Code::NotFound, &id, at.field("host"), text);
                }
                (Some(ports), Some(port)) if !ports.contains(&port) => {
                    let others = if ports.is_empty() { String::new() } else { format!(", only {}", listed(ports)) };
                    out.add(Code::NotFound, &id, at.field("port"), format!("`{host}` has no port {port}{others}"));
                }
                (Some(ports), None) if ports.len() > 1 => {
                    out.add(Code::PortNeeded, &id, at, format!("`{host}` has the ports {}; name one", listed(ports)));
                }
                _ => {}
            }
        }
    }
    bypassed_subsets(mesh, out);
}

pub(super) fn subsets(mesh: &Mesh, out: &mut Messages) {
    for (id, object) in objects!(mesh.survey, VirtualService) {
        let viewpoints = viewpoints(mesh, &id);
        for (at, Destination { host, subset, .. }) in destinations(object) {
            let host = mesh.ask(|cx| inspect::host(cx, &id.namespace, host));
            let is_known = |namespace| mesh.ask(|cx| inspect::has_subset(cx, namespace, &host, subset));
            if !subset.is_empty() && !viewpoints.iter().any(is_known) {
                let text = format!("no DestinationRule gives `{host}` a subset `{subset}`");
                out.add(Code::NotFound, &id, at.field("subset"), text);
            }
        }
    }
}

fn bypassed_subsets(mesh: &Mesh, out: &mut Messages) {
    let host = |id: &ResourceId, name: &Text| mesh.ask(|cx| inspect::host(cx, &id.namespace, name));
    let mut split = BTreeMap::<Host, ResourceId>::new();
    for (id, object) in objects!(mesh.survey, VirtualService).filter(|(_, it)| super::hosts::is_on_mesh(&it.spec)) {
        let legs = object.spec.http.iter().flat_map(|rule| &rule.route).map(|leg| &leg.destination);
        let own: Vec<_> = object.spec.hosts.iter().map(|name| host(&id, name)).collect();
        for target in
            legs.filter(|it| !it.subset.is_empty()).map(|it| host(&id, &it.host)).filter(|it| own.contains(it))
        {
            split.entry(target).or_insert(id.clone());
        }
    }
    for (id, object) in objects!(mesh.survey, VirtualService).filter(|(_, it)| !super::hosts::is_on_mesh(&it.spec)) {
        for (index, rule) in object.spec.http.iter().enumerate() {
            for (leg, whole) in rule.route.iter().enumerate().filter(|(_, leg)| leg.destination.subset.is_empty()) {
                if let Some((host, other)) = split.get_key_value(&host(&id, &whole.destination.host)) {
                    let text =
                        format!("the gateway sends to all of `{host}`: the subsets of {other} hold only on sidecars");
                    out.add(Code::SubsetsBypassed, &id, format_args!("spec.http[{index}].route[{leg}]"), text);
                }
            }
        }
    }
}
