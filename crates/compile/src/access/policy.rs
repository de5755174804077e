//! One AuthorizationPolicy's rules.

use std::sync::Arc;

use lateen_api::{
    Kind, Object, ResourceId,
    istio::{self, AccessAction, Attribute, AuthorizationPolicy, Constraint},
};
use lateen_model::{
    Origin, Text,
    access::{AccessRule, Condition},
};
use smol_str::format_smolstr;

use super::{
    Sight,
    conditions::{Reading, Tests},
};
use crate::{
    Cx,
    spot::Spot,
    store::{self, object},
};

#[derive(Debug, PartialEq)]
pub(crate) struct AccessPolicy {
    pub(crate) action: AccessAction,
    pub(super) provider: Text,
    pub(crate) trial: bool,
    pub(crate) rules: Vec<AccessRule>,
    pub(super) origin: Origin,
}

/// An error outside its rules leaves open what the policy was to forbid, so it forbids everything.
pub(crate) fn is_unreadable(object: &Object<AuthorizationPolicy>) -> bool {
    Spot::usable(Kind::AuthorizationPolicy, object, &["rules"]).is_none_or(|spot| spot.field("rules").is_unreadable())
}

pub(crate) fn access_policy(cx: &Cx, (id, sight): &(ResourceId, Sight)) -> Option<Arc<AccessPolicy>> {
    let object = object!(cx, AuthorizationPolicy, id)?;
    let (spot, spec) = (Spot::spec(id.kind, &object), &object.spec);
    let named = |index: usize, spot: &Spot, (caller, operation)| AccessRule {
        name: format_smolstr!("ns[{}]-policy[{}]-rule[{index}]", id.namespace, id.name),
        caller,
        operation,
        origin: spot.origin(),
    };
    let (action, rules) = if is_unreadable(&object) {
        (AccessAction::Deny, vec![named(0, &spot, (Condition::Constant(true), Condition::Constant(true)))])
    } else {
        let mesh = store::mesh(cx);
        let reading =
            Reading { mesh: &mesh.spec, namespace: &id.namespace, denies: spec.action != AccessAction::Allow };
        let rules = spot.items("rules", &spec.rules).enumerate();
        let rules = rules
            .map(|(index, (spot, rule))| named(index, &spot, Lowering { reading, sight: *sight }.rule(&spot, rule)));
        let can_match = |rule: &AccessRule| {
            rule.caller != Condition::Constant(false) && rule.operation != Condition::Constant(false)
        };
        (spec.action, rules.filter(can_match).collect())
    };
    let dry_run = object.meta.annotations.get("istio.io/dry-run");
    Some(Arc::new(AccessPolicy {
        action,
        provider: spec.provider.as_ref().map(|provider| provider.name.clone()).unwrap_or_default(),
        trial: dry_run.is_some_and(|value| matches!(value.as_str(), "true" | "True" | "TRUE" | "t" | "T" | "1")),
        rules,
        origin: spot.origin(),
    }))
}

impl Sight {
    pub(crate) fn takes_in(self, attribute: &Attribute) -> bool {
        match (self, attribute) {
            (Sight::Http, _) => true,
            (Sight::Node, Attribute::RemoteIp | Attribute::ServerName | Attribute::FilterMetadata { .. }) => false,
            (Sight::Tcp | Sight::Node, _) => !attribute.needs_http(),
            (Sight::Grpc, Attribute::Header(name)) => !name.starts_with("grpc-") && name != ":scheme",
            (Sight::Grpc, Attribute::ServerName | Attribute::FilterMetadata { .. }) => false,
            (Sight::Grpc, _) => !attribute.is_from_token(),
        }
    }
}

struct Lowering<'a> {
    reading: Reading<'a>,
    sight: Sight,
}

impl Lowering<'_> {
    /// What stands for a condition that cannot be read or tested.
    fn unknown(&self) -> Tests {
        (Condition::Constant(self.reading.denies), Condition::Constant(self.reading.denies))
    }

    fn rule<'s>(&self, spot: &Spot<'s>, rule: &'s istio::AccessRule) -> Tests {
        // As in Istio, a rule that allows is dropped whole where any part of it cannot be tested.
        let is_whole =
            spot.is_sound_except(&["from", "to", "when"]) && rule.attributes().all(|it| self.sight.takes_in(&it));
        let has_lists = ["from", "to", "when"].iter().all(|list| !spot.field(list).is_unreadable());
        if !self.reading.denies && (!is_whole || !has_lists) {
            return self.unknown();
        }
        let sources = spot
            .items("from", &rule.from)
            .map(|(it, from)| self.all(&it, &it.field("source"), &from.source.constraints()).0);
        let operations = spot
            .items("to", &rule.to)
            .map(|(it, to)| self.all(&it, &it.field("operation"), &to.operation.constraints()).1);
        let conditions = spot.items("when", &rule.when).map(|(spot, condition)| match condition.constraint() {
            Some(constraint) if spot.field("key").is_sound() => self.all(&spot, &spot, &[constraint]),
            _ => self.unknown(),
        });
        let (callers, requests): (Vec<_>, Vec<_>) = conditions.unzip();
        let source = (!rule.from.is_empty()).then(|| Condition::any(sources));
        let operation = (!rule.to.is_empty()).then(|| Condition::any(operations));
        (Condition::all(source.into_iter().chain(callers)), Condition::all(operation.into_iter().chain(requests)))
    }

    /// Every constraint at `spot`, which is within the list item `item`.
    fn all(&self, item: &Spot, spot: &Spot, constraints: &[Constraint]) -> Tests {
        if !self.reading.denies && !item.is_sound() {
            return self.unknown();
        }
        let fields =
            constraints.iter().flat_map(|it| [(&it.attribute, it.values, false), (&it.attribute, it.not_values, true)]);
        let fields = fields.filter(|(attribute, (name, values), _)| {
            !values.is_empty() && self.sight.takes_in(attribute) && spot.field(name).is_sound()
        });
        let (callers, operations): (Vec<_>, Vec<_>) =
            fields.map(|(attribute, (_, values), negated)| self.reading.tests(attribute, values, negated)).unzip();
        (Condition::all(callers), Condition::all(operations))
    }
}
