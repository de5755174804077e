//! Which waypoint a service or a workload uses, and which callers go through it.

use std::net::IpAddr;

use lateen_api::{Kind, Labels, ResourceId, gateway_api::FromNamespaces};
use lateen_model::{ServiceKey, Text};

use crate::{
    Cx,
    proxy::{LabelOf, NamespaceOf, Role, RoleOf, Tunnels},
    registry::{Service, Workload, whole_service},
    store::{self, id, object},
};

pub(crate) const WAYPOINT_CLASS: &str = "istio-waypoint";
const GATEWAY_NAME: &str = "gateway.networking.k8s.io/gateway-name";
const USE: &str = "istio.io/use-waypoint";
const USE_NAMESPACE: &str = "istio.io/use-waypoint-namespace";
const FOR: &str = "istio.io/waypoint-for";
const FOR_GATEWAYS: &str = "istio.io/ingress-use-waypoint";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Waypoint {
    pub(super) gateway: ResourceId,
    pub(super) service: ServiceKey,
    /// Gateways go through it too.
    pub(super) for_gateways: bool,
}

pub(crate) fn is_waypoint(cx: &Cx, gateway: &ResourceId) -> bool {
    object!(cx, KubeGateway, gateway).is_some_and(|it| it.spec.gateway_class_name == WAYPOINT_CLASS)
}

/// The Gateway that the proxy runs, if it is a waypoint.
pub(crate) fn own_gateway(cx: &Cx) -> Option<ResourceId> {
    (cx.ask(RoleOf) == Role::Waypoint).then_some(())?;
    let gateway = id(Kind::KubeGateway, &cx.ask(NamespaceOf), &cx.ask(LabelOf(GATEWAY_NAME.into()))?);
    cx.get(is_waypoint, &gateway).then_some(gateway)
}

/// The Gateway that labels name. Empty for `none`, which opts out of the namespace's.
fn named(namespace: &Text, labels: &Labels) -> Option<Option<ResourceId>> {
    let name = labels.get(USE)?;
    Some((name != "none").then(|| id(Kind::KubeGateway, labels.get(USE_NAMESPACE).unwrap_or(namespace), name)))
}

fn default_of(cx: &Cx, namespace: &Text) -> Option<ResourceId> {
    named(namespace, &store::namespace_labels(cx, namespace)).flatten()
}

/// The Gateway's service, or why it cannot be a waypoint for this kind of traffic to a namespace.
fn offer(cx: &Cx, (gateway, namespace, traffic): &(ResourceId, Text, &'static str)) -> Result<ServiceKey, String> {
    let object = object!(cx, KubeGateway, gateway).ok_or_else(|| format!("there is no {gateway}"))?;
    if object.spec.gateway_class_name != WAYPOINT_CLASS {
        return Err(format!("{gateway} is not of the class `{WAYPOINT_CLASS}`"));
    }
    let of_class = || object!(cx, GatewayClass, "", WAYPOINT_CLASS)?.meta.labels.get(FOR).cloned();
    let takes = object.meta.labels.get(FOR).cloned().or_else(of_class).unwrap_or("service".into());
    if takes != "all" && takes != *traffic {
        return Err(format!("{gateway} is not for `{traffic}` traffic; see its label `{FOR}`"));
    }
    let mut allowed = object.spec.listeners.iter().map(|listener| &listener.allowed_routes.namespaces);
    let is_allowed = *namespace == gateway.namespace
        || allowed.any(|allowed| match allowed.from {
            FromNamespaces::All => true,
            FromNamespaces::Same => false,
            FromNamespaces::Selector => {
                allowed.selector.as_ref().is_some_and(|it| it.matches(&store::namespace_labels(cx, namespace)))
            }
        });
    if !is_allowed {
        return Err(format!("the `allowedRoutes` of {gateway} do not admit the namespace `{namespace}`"));
    }
    let service = id(Kind::Service, &gateway.namespace, &gateway.name);
    store::resource(cx, &service).ok_or_else(|| format!("there is no {service} in front of the waypoint"))?;
    let host = store::service_host(cx, &gateway.namespace, &gateway.name);
    Ok(ServiceKey { namespace: gateway.namespace.clone(), host })
}

/// `None` if it asks for no waypoint. A gateway never has one, or a waypoint would send to itself.
fn wish(cx: &Cx, namespace: &Text, labels: &Labels, traffic: &'static str) -> Option<Result<Waypoint, String>> {
    let gateway = named(namespace, labels).unwrap_or_else(|| cx.get(default_of, namespace))?;
    if labels.get(GATEWAY_NAME).is_some_and(|name| cx.get(is_waypoint, &id(Kind::KubeGateway, namespace, name))) {
        return None;
    }
    let service = cx.get(offer, &(gateway.clone(), namespace.clone(), traffic));
    Some(service.map(|service| Waypoint { gateway, service, for_gateways: false }))
}

pub(super) fn waypoint_of_workload(cx: &Cx, workload: &Workload) -> Option<Waypoint> {
    wish(cx, &workload.namespace, &workload.labels, "workload")?.ok()
}

/// The waypoint that a Service or a ServiceEntry asks for, or why it cannot have it.
pub(crate) fn wish_of(cx: &Cx, source: &ResourceId) -> Option<Result<Waypoint, String>> {
    let resource = store::resource(cx, source)?;
    let labels = &resource.meta().labels;
    let wish = wish(cx, &source.namespace, labels, "service")?;
    if source.kind == Kind::Service && cx.get(is_waypoint, &id(Kind::KubeGateway, &source.namespace, &source.name)) {
        return None;
    }
    let of_namespace = || store::namespace_labels(cx, &source.namespace).remove(FOR_GATEWAYS);
    let for_gateways = labels.get(FOR_GATEWAYS).cloned().or_else(of_namespace).is_some_and(|it| it == "true");
    Some(wish.map(|waypoint| Waypoint { for_gateways, ..waypoint }))
}

pub(crate) fn waypoint_of_source(cx: &Cx, source: &ResourceId) -> Option<Waypoint> {
    wish_of(cx, source)?.ok()
}

/// A call's way through a waypoint.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Detour {
    /// The Service in front of the waypoint's pods.
    pub(crate) through: ResourceId,
    /// The address by which the waypoint knows the service that is meant.
    pub(crate) address: IpAddr,
}

/// Present if the proxy leaves the service's routes and policies to a waypoint.
pub(crate) fn detour(cx: &Cx, service: &Service) -> Option<Detour> {
    let Waypoint { gateway, for_gateways, .. } = cx.get(waypoint_of_source, service.sources.first()?)?;
    let role = cx.ask(RoleOf);
    ((role == Role::Sidecar || role == Role::Gateway && for_gateways) && cx.ask(Tunnels)).then_some(())?;
    let address = cx.get(whole_service, &service.key)?.single_addresses().next()?;
    Some(Detour { through: ResourceId { kind: Kind::Service, ..gateway }, address })
}
