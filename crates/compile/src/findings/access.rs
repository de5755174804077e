//! Findings about AuthorizationPolicies and RequestAuthentications.

use lateen_api::{
    Kind, Object, ResourceId,
    istio::{AccessAction, AuthorizationPolicy, RequestAuthentication, TargetRef},
};
use lateen_identity::{KeySet, Secrets};

use super::{Code, Findings};
use crate::{
    Cx,
    access::{Reach, authorizer, is_unreadable, target},
    ambient::{WAYPOINT_CLASS, waypoint_of_source},
    policy::{MutualTls, modes_of_labels},
    spot::Spot,
    store,
};

pub(super) fn authorization(cx: &Cx, id: &ResourceId, object: &Object<AuthorizationPolicy>, found: &mut Findings) {
    let spec = &object.spec;
    targets(cx, id, spec.target_ref.iter().chain(&spec.target_refs), found);
    if is_unreadable(object) {
        return found.add(
            Code::Ignored,
            "spec",
            "everything is denied to the workloads that it selects, because of its errors",
        );
    }
    if let Some(Err(reason)) = spec.provider.as_ref().map(|provider| cx.get(authorizer, &provider.name)) {
        found.add(Code::Unresolved, "spec.provider", format!("what the rules match is denied, because {reason}"));
    }
    // A caller that may go without a certificate can simply leave its identity out.
    if let (Some(Reach::Selected(selector)), AccessAction::Deny) = (cx.get(Reach::of, id), spec.action) {
        let modes = modes_of_labels(cx, &id.namespace, &selector.unwrap_or_default());
        let takes_plaintext = modes.ports.values().chain([&modes.general]).any(|mode| *mode != MutualTls::Strict);
        for (spot, rule) in Spot::spec(id.kind, object).items("rules", &spec.rules).filter(|_| takes_plaintext) {
            let sources = rule.from.iter().flat_map(|from| from.source.constraints());
            let mut constraints = sources.chain(rule.when.iter().filter_map(|condition| condition.constraint()));
            if constraints.any(|it| it.attribute.is_identity() && !it.values.1.is_empty()) {
                let message = "a plaintext caller has no identity, and escapes this rule; set mutual TLS to `STRICT`";
                found.add(Code::Unsafe, spot.path(), message);
            }
        }
    }
}

pub(super) fn authentication(cx: &Cx, id: &ResourceId, object: &Object<RequestAuthentication>, found: &mut Findings) {
    let spec = &object.spec;
    targets(cx, id, spec.target_ref.iter().chain(&spec.target_refs), found);
    let Some(spot) = Spot::usable(id.kind, object, &["jwtRules"]) else {
        return found.add(Code::Ignored, "spec", "no token of its issuers is accepted, because of its errors");
    };
    for (spot, rule) in spot.sound_items("jwtRules", &spec.jwt_rules).filter(|(_, rule)| !rule.jwks.is_empty()) {
        let (spot, mut left_out) = (spot.field("jwks"), Vec::new());
        match KeySet::parse_with(&rule.jwks, Secrets::Keep, |reason| left_out.push(reason.to_string())) {
            Ok(_) => left_out.into_iter().for_each(|reason| found.add(Code::NoEffect, spot.path(), reason)),
            Err(reason) => {
                found.add(Code::Ignored, spot.path(), format!("no token of this issuer is accepted: {reason}"));
            }
        }
    }
}

pub(super) fn targets<'a>(
    cx: &Cx,
    id: &ResourceId,
    targets: impl Iterator<Item = &'a TargetRef>,
    found: &mut Findings,
) {
    for wanted in targets.filter_map(|it| target(&id.namespace, it)) {
        let root = || store::mesh(cx).spec.root_namespace.clone();
        let why = match wanted.kind {
            Kind::GatewayClass if wanted.name != WAYPOINT_CLASS => {
                format!("only the class `{WAYPOINT_CLASS}` can be a target")
            }
            Kind::GatewayClass if id.kind == Kind::Telemetry && id.namespace == root() => {
                "a Telemetry with targets applies only in its own namespace".into()
            }
            Kind::GatewayClass => continue,
            _ if store::resource(cx, &wanted).is_none() => {
                found.add(Code::Unresolved, "spec.targetRefs", format!("there is no {wanted}"));
                continue;
            }
            Kind::KubeGateway => continue,
            _ if id.kind == Kind::Telemetry => "telemetry is set for a whole waypoint, by its Gateway".into(),
            _ if cx.get(waypoint_of_source, &wanted).is_none() => "it uses no waypoint".into(),
            _ => continue,
        };
        found.add(Code::NoEffect, "spec.targetRefs", format!("targeting {wanted} has no effect: {why}"));
    }
}
