//! The status of a Gateway API Gateway and its listeners.

use lateen_api::{
    Kind, Object, Resource, ResourceId,
    gateway_api::{self as api, GROUP},
    status::{Condition, ListenerStatus, Status, Why},
};

use super::{because, invalid};
use crate::{
    Code, Cx, Finding,
    gateway::{Gateway, RunsOn, Termination, gateway, has_our_class},
    registry::definitions_of_host,
    routing::{Parent, attached_to},
    spot::Spot,
};

pub(super) fn status(
    cx: &Cx,
    id: &ResourceId,
    resource: &Resource,
    object: &Object<api::Gateway>,
    found: &[Finding],
) -> Option<Status> {
    has_our_class(cx, &object.spec).then_some(())?;
    let Some(gateway) = cx.get(gateway, id) else {
        let conditions = ["Accepted", "Programmed"].map(|name| Condition::unless(name, invalid(resource)));
        return Some(Status::Gateway { conditions: conditions.into(), listeners: Vec::new() });
    };
    let listeners: Vec<_> = Spot::spec(Kind::KubeGateway, object)
        .items("listeners", &object.spec.listeners)
        .map(|(spot, it)| listener(cx, id, resource, &gateway, &spot, it, found))
        .collect();
    let is_refused = |it: &&ListenerStatus| it.conditions.iter().any(|it| it.name == "Accepted" && !it.holds);
    let refused: Vec<_> =
        listeners.iter().filter(is_refused).map(|it| format!("`{}` is not accepted", it.name)).collect();
    let accepted = Condition {
        holds: refused.len() < listeners.len(),
        ..Condition::unless("Accepted", because("ListenersNotValid", &refused))
    };
    let fault = (!accepted.holds).then(|| Why::new("Invalid", "no listener is accepted"));
    let programmed = Condition::unless("Programmed", fault.or_else(|| unreachable(cx, &gateway)));
    Some(Status::Gateway { conditions: vec![accepted, programmed], listeners })
}

fn unreachable(cx: &Cx, gateway: &Gateway) -> Option<Why> {
    let RunsOn::Behind { services, .. } = &gateway.runs_on else { return None };
    let missing = services.iter().filter(|host| definitions_of_host(cx, host).is_empty());
    because(
        "AddressNotUsable",
        missing.map(|host| format!("there is no Service `{host}`; deploy a gateway behind one")),
    )
}

fn listener(
    cx: &Cx,
    id: &ResourceId,
    resource: &Resource,
    gateway: &Gateway,
    spot: &Spot,
    listener: &api::Listener,
    found: &[Finding],
) -> ListenerStatus {
    let parent = Parent::Listener(id.clone(), listener.name.clone());
    let server = gateway.servers.iter().find(|server| server.parent == parent);
    let field = spot.path().to_string();
    let with = |code, reason| {
        because(reason, found.iter().filter(|it| it.code == code && it.field == field).map(|it| &it.message))
    };

    let errors = resource.problems().iter().filter(|it| it.is_error() && it.path.starts_with(spot.path()));
    let unsupported = || Why::new("UnsupportedProtocol", format!("`{}` is not supported", listener.protocol));
    let refused = because("Invalid", errors).or_else(|| server.is_none().then(unsupported));

    let asked = &listener.allowed_routes.kinds;
    let is_asked = |kind: &Kind| asked.is_empty() || asked.iter().any(|it| it.group == GROUP && it.kind == kind.name());
    let supported_kinds: Vec<_> =
        [Kind::HttpRoute, Kind::GrpcRoute].into_iter().filter(|kind| server.is_some() && is_asked(kind)).collect();
    let is_supported =
        |it: &api::RouteKind| it.group == GROUP && supported_kinds.iter().any(|kind| it.kind == kind.name());
    let foreign = asked.iter().filter(|it| !is_supported(it)).map(|it| format!("`{}` is not supported here", it.kind));

    let is_ungranted = server.is_some_and(|server| server.termination == Some(Termination::Broken))
        && listener
            .tls
            .iter()
            .flat_map(|tls| &tls.certificate_refs)
            .all(|it| it.group.is_empty() && it.kind == "Secret");
    let certificate = with(Code::Unresolved, if is_ungranted { "RefNotPermitted" } else { "InvalidCertificateRef" });
    let has_twin =
        gateway.servers.iter().any(|it| it.port == listener.port && Some(it.is_tls()) != server.map(|it| it.is_tls()));
    let conflict = with(Code::Shadowed, if has_twin { "ProtocolConflict" } else { "HostnameConflict" });
    let idle = [&refused, &certificate, &conflict].into_iter().flatten().next();
    let conditions = vec![
        Condition::unless("Accepted", refused.clone()),
        Condition::when("Conflicted", conflict.clone(), "NoConflicts"),
        Condition::unless("Programmed", idle.map(|why| Why::new("Invalid", &why.message))),
        Condition::unless("ResolvedRefs", certificate.clone().or_else(|| because("InvalidRouteKinds", foreign))),
    ];
    ListenerStatus {
        name: listener.name.clone(),
        attached_routes: attached_to(cx, &parent).len(),
        supported_kinds,
        conditions,
    }
}
