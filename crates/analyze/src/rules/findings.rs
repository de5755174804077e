//! What the control plane would say, or has said, beyond what the other rules have.

use std::collections::BTreeSet;

use lateen_api::kube::StoredCondition;
use lateen_api::{Kind, ResourceId};
use lateen_compile::{Code as Found, Finding, Topic, findings, has_findings};

use crate::Code;
use crate::mesh::Mesh;
use crate::message::Messages;

/// Those that say that another resource takes precedence.
const RIVALRIES: [Code; 6] = [
    Code::SharedHost,
    Code::SidecarsSharePod,
    Code::SidecarsShareNamespace,
    Code::TelemetriesShareNamespace,
    Code::GatewaysConflict,
    Code::EntriesDisagreeOnProtocol,
];
const ERRORS: [Code; 3] = [Code::Invalid, Code::UnknownField, Code::InvalidOther];

pub(super) fn compiled(mesh: &Mesh, out: &mut Messages) {
    let kinds = Kind::ALL.iter().filter(|kind| has_findings(**kind));
    for id in kinds.flat_map(|kind| mesh.survey.of_kind(*kind)).map(|entry| entry.resource.id()) {
        let Some(found) = mesh.ask(|cx| findings(cx, &id)).filter(|found| !found.is_empty()) else { continue };
        let said: BTreeSet<_> = out.about(&id).iter().map(|message| message.code).collect();
        let fields: BTreeSet<_> = out.about(&id).iter().map(|message| message.field.clone()).collect();
        for finding in found.iter() {
            let is_cost = finding.code == Found::Ignored && finding.field == "spec";
            let error = is_cost.then(|| out.about(&id).iter_mut().find(|it| ERRORS.contains(&it.code))).flatten();
            if let Some(error) = error {
                error.text = format!("{} ({})", error.text, finding.message);
            } else if finding.code == Found::NoEffect && fields.contains(finding.field.as_str()) {
            } else if let Some(code) = code(mesh, &id, finding, &said) {
                out.add(code, &id, &finding.field, &finding.message);
            }
        }
    }
}

/// `None` if one of the codes that have been `said` of the resource has told it.
fn code(mesh: &Mesh, id: &ResourceId, finding: &Finding, said: &BTreeSet<Code>) -> Option<Code> {
    let unless = |told: &[Code], code| told.iter().all(|told| !said.contains(told)).then_some(code);
    match (finding.code, finding.topic) {
        (Found::Shadowed, _) => unless(&RIVALRIES, Code::Shadowed),
        (Found::NoEffect, _) => Some(Code::NoEffect),
        (Found::Ignored, _) => Some(Code::Ignored),
        (Found::Unsafe, _) => Some(Code::Unsafe),
        (_, Topic::Other) => Some(Code::Unresolved),
        (_, Topic::Service) => {
            let code = if mesh.knows_all(Kind::Service) { Code::Unresolved } else { Code::Unverified };
            unless(&[Code::NotFound, Code::UnknownRuleHost, Code::Unverified], code)
        }
        (_, Topic::Destination) => unless(&[Code::NotFound], Code::Unresolved),
        (_, Topic::Gateway) => unless(&[Code::HostNotInGateway, Code::InternalGateway], Code::Unresolved),
        // An Istio Gateway's are judged where its pods are.
        (_, Topic::Credential) => {
            (id.kind != Kind::Gateway && mesh.knows_all(Kind::Secret)).then_some(Code::Unresolved)
        }
    }
}

pub(super) fn stored(mesh: &Mesh, out: &mut Messages) {
    for entry in mesh.survey.entries() {
        let (kind, status) = (entry.resource.kind(), &entry.written.details.status);
        let conditions = status.conditions.iter().chain(status.parents.iter().flat_map(|parent| &parent.conditions));
        for StoredCondition { name, status, reason, message } in conditions.filter(|it| is_negative(kind, it)) {
            let id = entry.resource.id();
            out.add(Code::NegativeCondition, &id, "status", format!("`{name}` is {status} ({reason}): {message}"));
        }
    }
}

fn is_negative(kind: Kind, condition: &StoredCondition) -> bool {
    let good: &[&str] = match kind {
        Kind::Service | Kind::ServiceEntry | Kind::WorkloadEntry => &["istio.io/WaypointBound"],
        Kind::AuthorizationPolicy => &["ZtunnelAccepted", "WaypointAccepted"],
        Kind::KubeGateway | Kind::HttpRoute | Kind::GrpcRoute => &["Accepted", "Programmed", "ResolvedRefs"],
        _ => &[],
    };
    good.contains(&condition.name.as_str()) && (condition.status == "False" || condition.reason == "PartiallyInvalid")
}
