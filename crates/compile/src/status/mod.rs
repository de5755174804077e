//! A resource's problems and findings, as the conditions of its status.

mod gateway;
mod route;

use std::sync::Arc;

use lateen_api::{
    Resource, ResourceId,
    status::{CONTROLLER, Condition, Status, Why},
};

use crate::{Code, Cx, Finding, ambient::is_waypoint, findings, store};

/// The API server refuses a message of more than 32 KiB.
const MAX_MESSAGE_BYTES: usize = 4096;

/// `None` if the resource is gone, or is not this mesh's to judge.
pub fn status(cx: &Cx, id: &ResourceId) -> Option<Arc<Status>> {
    let resource = store::resource(cx, id)?;
    let found = cx.get(findings, id)?;
    let status = match &resource {
        Resource::GatewayClass(class) if class.spec.controller_name != CONTROLLER => return None,
        Resource::GatewayClass(_) => Status::Plain(vec![Condition::unless("Accepted", invalid(&resource))]),
        Resource::KubeGateway(_) if cx.get(is_waypoint, id) => {
            let conditions = ["Accepted", "Programmed"].map(|name| Condition::unless(name, invalid(&resource)));
            Status::Gateway { conditions: conditions.into(), listeners: Vec::new() }
        }
        Resource::KubeGateway(object) => gateway::status(cx, id, &resource, object, &found)?,
        Resource::HttpRoute(_) | Resource::GrpcRoute(_) => route::status(cx, id, &resource),
        _ => Status::Plain(conditions(&resource, &found)),
    };
    Some(Arc::new(status))
}

/// For Istio's kinds.
fn conditions(resource: &Resource, found: &[Finding]) -> Vec<Condition> {
    let with = |code, reason| because(reason, found.iter().filter(|finding| finding.code == code));
    let unsupported = || resource.kind().is_inert().then(|| Why::new("Unsupported", "this kind has no effect"));
    let refused = invalid(resource).or_else(|| with(Code::Ignored, "Ignored")).or_else(unsupported);
    let mut accepted = Condition::unless("Accepted", refused);
    let notes = found.iter().filter(|finding| matches!(finding.code, Code::NoEffect | Code::Unsafe));
    let warnings = resource.problems().iter().map(ToString::to_string).chain(notes.map(ToString::to_string));
    if let Some(why) = because("AcceptedWithWarnings", warnings).filter(|_| accepted.holds) {
        accepted.why = why;
    }
    vec![
        accepted,
        Condition::unless("ResolvedRefs", with(Code::Unresolved, "Unresolved")),
        Condition::when("Shadowed", with(Code::Shadowed, "Shadowed"), "NotShadowed"),
    ]
}

fn invalid(resource: &Resource) -> Option<Why> {
    because("Invalid", resource.problems().iter().filter(|problem| problem.is_error()))
}

/// `None` if there are no faults.
fn because(reason: &'static str, faults: impl IntoIterator<Item = impl ToString>) -> Option<Why> {
    let mut message = faults.into_iter().map(|fault| fault.to_string()).collect::<Vec<_>>().join("\n");
    message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
    (!message.is_empty()).then_some(Why { reason, message })
}
