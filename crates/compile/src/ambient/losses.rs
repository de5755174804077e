//! What a resource does on sidecars and not in ambient mode.

use std::rc::Rc;

use lateen_api::{
    Object, Resource, ResourceId,
    istio::{AccessAction, AuthorizationPolicy, MutualTlsMode},
};
use lateen_model::{Host, Text};

use super::waypoint_of_source;
use crate::{
    Cx, Proxy,
    access::{Reach, Sight},
    policy::rule,
    registry::{preferred, services_named},
    routing::{Parent, route_set},
    store,
};

const BY_TARGETS: &str = "have a waypoint apply it, by `targetRefs`";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loss {
    pub field: String,
    pub message: String,
    /// The namespace of the service that it is about. Absent, it is about the workloads that the resource selects.
    pub service_in: Option<Text>,
}

pub fn losses(cx: &Cx, id: &ResourceId) -> Vec<Loss> {
    let selector = match cx.get(Reach::of, id) {
        Some(Reach::Targets(_)) => return Vec::new(),
        Some(Reach::Selected(selector)) => selector,
        None => None,
    };
    match store::resource(cx, id) {
        Some(Resource::AuthorizationPolicy(policy)) => of_authorization(&policy),
        Some(Resource::RequestAuthentication(_)) => vec![loss("", format!("no token is checked; {BY_TARGETS}"))],
        Some(Resource::Telemetry(_)) if selector.is_some() => {
            vec![loss("", format!("node proxies take no Telemetry; {BY_TARGETS}"))]
        }
        Some(Resource::PeerAuthentication(policy)) => {
            let mut settings = policy.spec.mtls.iter().chain(policy.spec.port_level_mtls.values());
            let disables = settings.any(|it| it.mode == MutualTlsMode::Disable);
            Vec::from_iter(
                disables.then(|| loss("", "`DISABLE` acts as `PERMISSIVE`: every tunnel has mutual TLS".into())),
            )
        }
        Some(Resource::DestinationRule(_)) => {
            cx.get(rule, id).map(|rule| without_waypoint(cx, id, [&rule.host])).unwrap_or_default()
        }
        Some(Resource::VirtualService(_) | Resource::HttpRoute(_) | Resource::GrpcRoute(_)) => {
            let Some(set) = cx.get(route_set, id) else { return Vec::new() };
            let in_mesh = set.attachments.iter().filter(|it| it.parent == Parent::Mesh);
            without_waypoint(cx, id, in_mesh.flat_map(|it| &it.hosts))
        }
        _ => Vec::new(),
    }
}

fn loss(field: &str, message: String) -> Loss {
    Loss { field: field.into(), message, service_in: None }
}

fn of_authorization(Object { spec, .. }: &Object<AuthorizationPolicy>) -> Vec<Loss> {
    let outcome = match spec.action {
        AccessAction::Allow => "allows nothing",
        AccessAction::Deny => "denies whatever its other conditions match",
        AccessAction::Audit => return vec![loss("spec.action", format!("nothing is audited; {BY_TARGETS}"))],
        AccessAction::Custom => {
            return vec![loss(
                "spec.action",
                format!("no authorizer is asked, so what it matches is denied; {BY_TARGETS}"),
            )];
        }
    };
    let untestable =
        spec.rules.iter().enumerate().filter(|(_, rule)| !rule.attributes().all(|it| Sight::Node.takes_in(&it)));
    let message = format!("a node proxy reads no requests, so this rule {outcome}; {BY_TARGETS}");
    untestable.map(|(index, _)| loss(&format!("spec.rules[{index}]"), message.clone())).collect()
}

fn without_waypoint<'a>(cx: &Cx, id: &ResourceId, hosts: impl IntoIterator<Item = &'a Host>) -> Vec<Loss> {
    let of_host = |cx: &Cx, host: &Host| {
        let service = preferred(cx, services_named(cx, host))?;
        cx.get(waypoint_of_source, service.sources.first()?).is_none().then(|| Loss {
            service_in: Some(service.key.namespace.clone()),
            ..loss("", format!("ambient callers of `{host}` ignore it, until that service uses a waypoint"))
        })
    };
    cx.about(Rc::new(Proxy::typical_of(&id.namespace)), |cx| {
        hosts.into_iter().filter_map(|it| of_host(cx, it)).collect()
    })
}
