//! What is ignored, shadowed or dangling once a resource meets the others.
//!
//! Errors within one resource are `api`'s to report. A finding is judged as a proxy in the resource's own namespace
//! would see things.

mod access;
mod gateways;
mod no_effect;
mod policies;
mod routes;
mod telemetry;

use std::{fmt, rc::Rc, sync::Arc};

use lateen_api::{Kind, Resource, ResourceId};
use lateen_model::Text;
pub(crate) use routes::unresolved;

use crate::{Cx, Proxy, store};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    /// A path such as `spec.http[0]`.
    pub field: Text,
    pub code: Code,
    pub message: String,
    pub topic: Topic,
}

/// What is unresolved, where a tool may know more about it than the mesh does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Other,
    /// A service that is not there.
    Service,
    /// A port or a subset of one that is.
    Destination,
    /// What a VirtualService is attached to.
    Gateway,
    /// A Secret, or a ConfigMap of roots.
    Credential,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Code {
    /// It refers to something that is not there, or that it may not use.
    Unresolved,
    /// Another resource takes precedence.
    Shadowed,
    /// The field is accepted, and does nothing.
    NoEffect,
    /// An error in it costs more than the field that has the error.
    Ignored,
    /// It protects less than it seems to.
    Unsafe,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.message)
    }
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    fn add(&mut self, code: Code, field: impl fmt::Display, message: impl Into<String>) {
        self.0.push(Finding { field: field.to_string().into(), code, message: message.into(), topic: Topic::Other });
    }

    fn unresolved(&mut self, topic: Topic, field: impl fmt::Display, message: String) {
        self.0.push(Finding { field: field.to_string().into(), code: Code::Unresolved, message, topic });
    }

    fn ignored(&mut self) {
        self.add(
            Code::Ignored,
            "spec",
            "the whole resource is ignored, since its errors could change what it applies to",
        );
    }
}

/// Whether resources of this kind can have findings at all.
pub fn has_findings(kind: Kind) -> bool {
    !matches!(
        kind,
        Kind::Pod
            | Kind::EndpointSlice
            | Kind::Node
            | Kind::Namespace
            | Kind::Secret
            | Kind::ConfigMap
            | Kind::GatewayClass
    )
}

/// `None` if there is no such resource.
pub fn findings(cx: &Cx, id: &ResourceId) -> Option<Arc<[Finding]>> {
    cx.input::<store::Resources>(id)?;
    let mut found = Findings::default();
    if id.kind == Kind::MeshConfig {
        let mesh = &store::mesh(cx).spec;
        no_effect::mesh(mesh, &mut found);
        cx.about(Rc::new(Proxy::typical_of(&id.namespace)), |cx| telemetry::mesh(cx, mesh, &mut found));
    } else if let Some(resource) = store::resource(cx, id) {
        no_effect::resource(&resource, &mut found);
        cx.about(Rc::new(Proxy::typical_of(&id.namespace)), |cx| match &resource {
            Resource::VirtualService(_) | Resource::HttpRoute(_) | Resource::GrpcRoute(_) => {
                routes::check(cx, id, &resource, &mut found)
            }
            Resource::Gateway(_) | Resource::KubeGateway(_) => gateways::check(cx, id, &resource, &mut found),
            Resource::DestinationRule(_) => policies::destination_rule(cx, id, &mut found),
            Resource::PeerAuthentication(_) => policies::peer_authentication(cx, id, &mut found),
            Resource::AuthorizationPolicy(object) => access::authorization(cx, id, object, &mut found),
            Resource::RequestAuthentication(object) => access::authentication(cx, id, object, &mut found),
            Resource::Telemetry(object) => telemetry::resource(cx, id, object, &mut found),
            Resource::Sidecar(_) => policies::sidecar_resource(cx, id, &mut found),
            Resource::ServiceEntry(_) | Resource::Service(_) => {
                policies::service(cx, id, &resource, &mut found);
                if let Some(Err(why)) = crate::ambient::wish_of(cx, id) {
                    found.add(
                        Code::Unresolved,
                        "metadata.labels",
                        format!("calls go through no waypoint, because {why}"),
                    );
                }
            }
            _ => {}
        });
    }
    found.0.sort();
    found.0.dedup();
    Some(found.0.into())
}
