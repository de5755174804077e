//! What is lost where a namespace is in ambient mode.

use std::collections::BTreeSet;

use lateen_api::{Kind, Labels, Resource, Text};
use lateen_compile::losses;

use crate::Code;
use crate::mesh::Mesh;
use crate::message::Messages;

pub(super) fn lost(mesh: &Mesh, out: &mut Messages) {
    let namespaces = mesh.survey.of_kind(Kind::Namespace).map(|entry| &entry.resource.meta().name);
    let ambient: BTreeSet<_> = namespaces.filter(|name| mesh.is_ambient(name)).collect();
    for resource in mesh.survey.resources().filter(|it| !ambient.is_empty() && lateen_compile::has_findings(it.kind()))
    {
        let id = resource.id();
        for loss in mesh.ask(|cx| losses(cx, &id)) {
            let is_felt = match &loss.service_in {
                Some(namespace) => ambient.contains(namespace) || ambient.contains(&id.namespace),
                None => selects_any(mesh, resource, &ambient),
            };
            if is_felt {
                out.add(Code::LostInAmbient, &id, &loss.field, loss.message);
            }
        }
    }
}

/// A gateway keeps its own proxy in any namespace.
fn selects_any(mesh: &Mesh, resource: &Resource, ambient: &BTreeSet<&Text>) -> bool {
    let selector = match resource {
        Resource::AuthorizationPolicy(it) => &it.spec.selector,
        Resource::RequestAuthentication(it) => &it.spec.selector,
        Resource::PeerAuthentication(it) => &it.spec.selector,
        Resource::Telemetry(it) => &it.spec.selector,
        _ => &None,
    };
    let (reach, everything) = (mesh.reach(&resource.meta().namespace), Labels::new());
    let selector = selector.as_ref().map_or(&everything, |it| &it.match_labels);
    let mut pods = mesh.pods.selected(reach, selector).peekable();
    if selector.is_empty() || pods.peek().is_none() {
        return reach.map_or(selector.is_empty(), |own| ambient.contains(own));
    }
    pods.any(|pod| ambient.contains(&pod.id.namespace) && !lateen_survey::is_gateway(&pod.meta))
}
