//! Findings about VirtualServices, HTTPRoutes and GRPCRoutes.

use std::sync::Arc;

use lateen_api::{Kind, Object, Resource, ResourceId, istio::VirtualService, status::Why};
use lateen_model::ServiceKey;

use super::{Code, Findings, Topic};
use crate::{
    Cx,
    gateway::{Offer, gateway},
    policy::rule_for,
    registry::{concrete, preferred, services_named},
    routing::{
        self, Destination, Family, Parent, RouteSet, delegation, http_rules, parent_attachments, route_set,
        stream_rules,
    },
    spot::Spot,
    store,
};

pub(super) fn check(cx: &Cx, id: &ResourceId, resource: &Resource, found: &mut Findings) {
    let Some(set) = cx.get(route_set, id) else {
        let is_delegate = matches!(resource, Resource::VirtualService(object) if object.spec.hosts.is_empty());
        return if !is_delegate {
            found.ignored()
        };
    };
    if let Resource::VirtualService(object) = resource {
        delegates(cx, object, found);
        gateways(cx, &set, found);
    }
    for (spot, _, outcome) in parent_attachments(cx, resource).into_iter().flat_map(|(_, parents)| parents) {
        if let Err(Why { message, .. }) = outcome {
            found.add(Code::Unresolved, spot.path(), format!("the route is not attached: {message}"));
        }
    }
    let at_gateway = set.attachments.iter().any(|attachment| attachment.parent != Parent::Mesh);
    let (http, streams) = (cx.get(http_rules, id), cx.get(stream_rules, id));
    for (destination, origin) in routing::destinations(&http, &streams) {
        // A delegate's rules are reported at the root, which is where they take effect.
        let own = origin.filter(|origin| (origin.namespace(), origin.name()) == (&id.namespace, &id.name));
        if let Some(problem) = unresolved(cx, destination, at_gateway) {
            let is_absent = destination.host.as_ref().is_some_and(|host| services_named(cx, host).is_empty());
            let topic = if is_absent { Topic::Service } else { Topic::Destination };
            found.unresolved(topic, own.map_or("spec.http", |origin| origin.field()), problem.message);
        }
    }
    shadowing(cx, &set, found);
}

pub(crate) fn unresolved(cx: &Cx, destination: &Destination, at_gateway: bool) -> Option<Why> {
    let not_found = |message| Some(Why::new("BackendNotFound", message));
    let Some(host) = &destination.host else {
        return Some(Why::new("InvalidKind", "this kind of backend, or one of its filters, is not supported"));
    };
    if destination.ungranted && at_gateway {
        return Some(Why::new("RefNotPermitted", format!("no ReferenceGrant allows a gateway to send to `{host}`")));
    }
    let Some(service) = concrete(host, |host| preferred(cx, services_named(cx, host))) else {
        return not_found(format!("there is no service `{host}`"));
    };
    let has_subset =
        |key: &ServiceKey| cx.get(rule_for, key).is_some_and(|rule| rule.subset(&destination.subset).is_some());
    match destination.port {
        Some(port) if service.port(port).is_none() => not_found(format!("`{host}` has no port {port}")),
        _ if destination.subset.is_empty() || has_subset(&service.key) => None,
        _ => not_found(format!("no DestinationRule gives `{host}` a subset `{}`", destination.subset)),
    }
}

fn delegates(cx: &Cx, object: &Object<VirtualService>, found: &mut Findings) {
    let routes = Spot::spec(Kind::VirtualService, object).sound_items("http", &object.spec.http);
    for (spot, route) in routes.filter(|(_, route)| route.delegate.is_some()) {
        match delegation(cx, &object.meta.namespace, route) {
            Err(reason) => found.add(Code::Unresolved, spot.path(), format!("the route is dropped: {reason}")),
            Ok((_, routes)) => {
                for (index, _) in routes.iter().enumerate().filter(|(_, route)| route.is_none()) {
                    let message =
                        format!("the delegate's `http[{index}]` is dropped: its matches are not within this route's");
                    found.add(Code::Ignored, spot.path(), message);
                }
            }
        }
    }
}

fn offer(cx: &Cx, id: &ResourceId) -> Option<Arc<Offer>> {
    Some(Arc::new(cx.get(gateway, id)?.servers.iter().flat_map(|server| server.hosts.iter().cloned()).collect()))
}

fn gateways(cx: &Cx, set: &RouteSet, found: &mut Findings) {
    for attachment in &set.attachments {
        let Parent::Gateway(id) = &attachment.parent else { continue };
        match cx.get(offer, id) {
            None if store::resource(cx, &ResourceId { kind: Kind::KubeGateway, ..id.clone() }).is_some() => {
                let message = format!("{id} is Gateway API's, and takes no VirtualService; attach an HTTPRoute");
                found.unresolved(Topic::Gateway, "spec.gateways", message);
            }
            None => found.unresolved(Topic::Gateway, "spec.gateways", format!("there is no {id}")),
            Some(offer) if !attachment.hosts.iter().any(|host| offer.admits(set.age.namespace(), host)) => {
                found.unresolved(Topic::Gateway, "spec.hosts", format!("no server of {id} has any of these hosts"));
            }
            Some(_) => {}
        }
    }
}

/// On sidecars an older resource for the same host, seen from the same places, has it unless the two merge.
fn shadowing(cx: &Cx, set: &RouteSet, found: &mut Findings) {
    let on_mesh = |set: &RouteSet| -> Vec<_> {
        set.attachments.iter().filter(|it| it.parent == Parent::Mesh && set.has_http).cloned().collect()
    };
    for attachment in on_mesh(set) {
        for host in &attachment.hosts {
            let competes = |other: &RouteSet| {
                on_mesh(other).iter().any(|it| {
                    it.hosts.contains(host) && it.visibility == attachment.visibility && it.port == attachment.port
                })
            };
            let oldest = routing::mesh_routes_on(cx, &host.shelf()).into_iter().find(|other| competes(other));
            let merges = |other: &RouteSet| other.family == set.family && set.family != Family::Istio { merge: false };
            if let Some(oldest) = oldest.filter(|oldest| oldest.age != set.age && !merges(oldest)) {
                let message = format!(
                    "on sidecars, the older {} has the HTTP routes of `{host}`; VirtualServices share a host if each has \
                     the annotation `lateen.mesh/merge: \"true\"`",
                    oldest.age.id()
                );
                found.add(Code::Shadowed, "spec", message);
            }
        }
    }
}
