//! The status of an HTTPRoute or a GRPCRoute.

use std::rc::Rc;

use lateen_api::{
    Resource, ResourceId,
    gateway_api::ParentRef,
    status::{Condition, Status, Why},
};

use super::{because, invalid};
use crate::{
    Cx, Proxy,
    findings::unresolved,
    gateway::our_gateway,
    routing::{self, Attachment, StreamRules, http_rules, parent_attachments, parent_gateway},
};

pub(super) fn status(cx: &Cx, id: &ResourceId, route: &Resource) -> Status {
    let parents: &[ParentRef] = match route {
        Resource::HttpRoute(it) => &it.spec.parent_refs,
        Resource::GrpcRoute(it) => &it.spec.parent_refs,
        _ => &[],
    };
    let outcomes = parent_attachments(cx, route).map(|(_, outcomes)| outcomes).unwrap_or_default();
    let errors = invalid(route).map(|why| Why { reason: "UnsupportedValue", ..why });
    let ours = parents.iter().filter_map(|parent| {
        let gateway = parent_gateway(id, parent);
        let is_ours = match &gateway {
            Some(gateway) => our_gateway(cx, gateway).is_some(),
            None => matches!(parent.kind.as_str(), "Service" | "ServiceEntry"),
        };
        let outcome = outcomes.iter().find(|(_, judged, _)| *judged == parent).map(|(.., outcome)| outcome);
        is_ours.then(|| (parent.clone(), conditions(cx, id, outcome, gateway.is_some(), errors.clone())))
    });
    Status::Route(ours.collect())
}

/// There is no `outcome` if the route's errors leave this parent, or all of them, unread.
fn conditions(
    cx: &Cx,
    id: &ResourceId,
    outcome: Option<&Result<Vec<Attachment>, Why>>,
    at_gateway: bool,
    errors: Option<Why>,
) -> Vec<Condition> {
    let (rules, streams) = (cx.get(http_rules, id), StreamRules::default());
    let faults: Vec<_> = cx.about(Rc::new(Proxy::typical_of(&id.namespace)), |cx| {
        routing::destinations(&rules, &streams).filter_map(|(it, _)| unresolved(cx, it, at_gateway)).collect()
    });
    let dangling = faults.first().and_then(|first| because(first.reason, faults.iter().map(|it| &it.message)));
    let refused = outcome.map_or(errors.clone(), |outcome| outcome.as_ref().err().cloned());
    let partly =
        errors.filter(|_| refused.is_none()).map(|why| Condition { name: "PartiallyInvalid", holds: true, why });
    [Condition::unless("Accepted", refused), Condition::unless("ResolvedRefs", dangling)]
        .into_iter()
        .chain(partly)
        .collect()
}
