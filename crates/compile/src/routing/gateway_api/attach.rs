//! What a route's `parentRefs` attach it to.

use lateen_api::{
    Kind, Object, Resource, ResourceId,
    gateway_api::{FromNamespaces, GROUP, Listener, ParentRef},
    status::Why,
};
use lateen_model::{Host, Text};

use super::usable;
use crate::{
    Cx,
    ambient::is_waypoint,
    gateway::our_gateway,
    registry::definitions,
    routing::{Attachment, Family, Heading, Parent},
    spot::Spot,
    store::{self, Age, id},
    visibility::Visibility,
};

pub(in crate::routing) fn heading(cx: &Cx, id: &ResourceId) -> Option<Heading> {
    let resource = store::resource(cx, id)?;
    let (spot, parents) = parent_attachments(cx, &resource)?;
    let attachments = parents.into_iter().flat_map(|(.., attachments)| attachments.unwrap_or_default()).collect();
    Some((Age::of(id.kind, resource.meta()), Family::GatewayApi, attachments, spot.origin()))
}

/// For each parent, its attachments or why it has none. Another controller's Gateway gives neither.
type Outcomes<'a> = Vec<(Spot<'a>, &'a ParentRef, Result<Vec<Attachment>, Why>)>;

const NO_PARENT: &str = "NoMatchingParent";

pub(crate) fn parent_attachments<'a>(cx: &Cx, route: &'a Resource) -> Option<(Spot<'a>, Outcomes<'a>)> {
    fn each<'a, S>(
        cx: &Cx,
        kind: Kind,
        object: &'a Object<S>,
        parents: &'a [ParentRef],
        hostnames: &'a [Text],
    ) -> Option<(Spot<'a>, Outcomes<'a>)> {
        let spot = usable(kind, object).filter(|spot| !spot.field("hostnames").is_unreadable())?;
        let hosts = match hostnames {
            [] => vec![Host::any()],
            _ => spot.sound_items("hostnames", hostnames).map(|(_, name)| Host::new(name)).collect(),
        };
        let route = ResourceId::new(kind, &object.meta);
        let parents = spot
            .sound_items("parentRefs", parents)
            .map(|(spot, parent)| (spot, parent, attach(cx, &route, parent, &hosts)));
        Some((spot.clone(), parents.collect()))
    }
    match route {
        Resource::HttpRoute(it) => each(cx, Kind::HttpRoute, it, &it.spec.parent_refs, &it.spec.hostnames),
        Resource::GrpcRoute(it) => each(cx, Kind::GrpcRoute, it, &it.spec.parent_refs, &it.spec.hostnames),
        _ => None,
    }
}

pub(crate) fn parent_gateway(route: &ResourceId, parent: &ParentRef) -> Option<ResourceId> {
    (parent.group == GROUP && parent.kind == "Gateway").then(|| parent_id(Kind::KubeGateway, route, parent))
}

fn parent_id(kind: Kind, route: &ResourceId, parent: &ParentRef) -> ResourceId {
    id(kind, parent.namespace.as_ref().unwrap_or(&route.namespace), &parent.name)
}

fn attach(cx: &Cx, route: &ResourceId, parent: &ParentRef, hosts: &[Host]) -> Result<Vec<Attachment>, Why> {
    let named = |kind| parent_id(kind, route, parent);
    match (parent.group.as_str(), parent.kind.as_str()) {
        (GROUP, "Gateway") => to_gateway(cx, route, parent, &named(Kind::KubeGateway), hosts),
        ("" | "core", "Service") => to_service(cx, route, parent, &named(Kind::Service)),
        ("networking.istio.io", "ServiceEntry") => to_service(cx, route, parent, &named(Kind::ServiceEntry)),
        (group, kind) => {
            Err(Why::new(NO_PARENT, format!("a route cannot be attached to a `{kind}` of the group `{group}`")))
        }
    }
}

/// A route in the service's namespace applies to all its callers; one elsewhere, to the callers in its own.
fn to_service(cx: &Cx, route: &ResourceId, parent: &ParentRef, source: &ResourceId) -> Result<Vec<Attachment>, Why> {
    let services = cx.get(definitions, source);
    let service = services.values().next().ok_or_else(|| Why::new(NO_PARENT, format!("there is no {source}")))?;
    let port = match (&parent.section_name, parent.port) {
        (None, None) => None,
        (name, number) => {
            let mut ports = service.ports.iter().filter(|port| number.is_none_or(|number| number == port.number));
            let port = ports.find(|port| name.as_ref().is_none_or(|name| *name == port.name));
            Some(port.ok_or_else(|| Why::new(NO_PARENT, format!("{source} has no such port")))?.number)
        }
    };
    let visibility =
        if route.namespace == source.namespace { Visibility::Everywhere } else { Visibility::only(&route.namespace) };
    Ok(vec![Attachment { parent: Parent::Mesh, hosts: services.keys().cloned().collect(), port, visibility }])
}

fn to_gateway(
    cx: &Cx,
    route: &ResourceId,
    parent: &ParentRef,
    id: &ResourceId,
    hosts: &[Host],
) -> Result<Vec<Attachment>, Why> {
    store::resource(cx, id).ok_or_else(|| Why::new(NO_PARENT, format!("there is no {id}")))?;
    if cx.get(is_waypoint, id) {
        return Err(Why::new(
            "NotAllowedByListeners",
            format!("{id} is a waypoint; attach the route to a service that uses it"),
        ));
    }
    let Some(gateway) = our_gateway(cx, id) else { return Ok(Vec::new()) };
    let spot = Spot::spec(Kind::KubeGateway, &gateway);
    let mut listeners: Vec<_> = spot.sound_items("listeners", &gateway.spec.listeners).map(|(_, it)| it).collect();
    let mut narrow = |keep: &dyn Fn(&Listener) -> bool, reason, otherwise: &str| {
        listeners.retain(|listener| keep(listener));
        if listeners.is_empty() { Err(Why::new(reason, format!("{id} has no listener {otherwise}"))) } else { Ok(()) }
    };
    let shared_hosts = |listener: &Listener| -> Vec<Host> {
        let own = listener.hostname.as_deref().map_or(Host::any(), Host::new);
        hosts.iter().filter_map(|host| host.intersection(&own).cloned()).collect()
    };
    let is_named = |listener: &Listener| {
        parent.section_name.as_ref().is_none_or(|name| *name == listener.name)
            && parent.port.is_none_or(|port| port == listener.port)
    };
    narrow(&is_named, NO_PARENT, "of that name and port")?;
    narrow(
        &|listener| allows(cx, id, listener, route),
        "NotAllowedByListeners",
        "whose `allowedRoutes` admit this route",
    )?;
    narrow(
        &|listener| !shared_hosts(listener).is_empty(),
        "NoMatchingListenerHostname",
        "for any of this route's hostnames",
    )?;
    let attachments = listeners.into_iter().map(|listener| Attachment {
        parent: Parent::Listener(id.clone(), listener.name.clone()),
        hosts: shared_hosts(listener),
        port: None,
        visibility: Visibility::Everywhere,
    });
    Ok(attachments.collect())
}

fn allows(cx: &Cx, gateway: &ResourceId, listener: &Listener, route: &ResourceId) -> bool {
    let allowed = &listener.allowed_routes;
    let kind =
        allowed.kinds.is_empty() || allowed.kinds.iter().any(|it| it.group == GROUP && it.kind == route.kind.name());
    let namespace = match (allowed.namespaces.from, &allowed.namespaces.selector) {
        (FromNamespaces::All, _) => true,
        (FromNamespaces::Same, _) => gateway.namespace == route.namespace,
        (FromNamespaces::Selector, selector) => {
            selector.as_ref().is_some_and(|selector| selector.matches(&store::namespace_labels(cx, &route.namespace)))
        }
    };
    matches!(listener.protocol.as_str(), "HTTP" | "HTTPS") && kind && namespace
}
