//! AuthorizationPolicy, and what it shares with RequestAuthentication.

use super::scope::match_labels;
use crate::check::{Checker, Flaw, Verdict, ensure, http, names, numbers};
use crate::istio::*;
use crate::{FieldPath, gateway_api};

/// Far above any real name, path or claim, and short enough that a pattern made of one is always small.
const MAX_VALUE_BYTES: usize = 2048;

pub(crate) fn authorization_policy(c: &mut Checker, at: &FieldPath, policy: &AuthorizationPolicy) {
    targets(c, at, &policy.selector, &policy.target_ref, &policy.target_refs);
    let is_custom = policy.action == AccessAction::Custom;
    if !c.has_undecoded_field(at) {
        let has_provider = policy.provider.as_ref().is_some_and(|provider| !provider.name.is_empty());
        c.require(has_provider || !is_custom, at, "provider", "`CUSTOM` needs a `provider` with a `name`");
        c.forbid(at, "unless the action is `CUSTOM`", &[("provider", policy.provider.is_some() && !is_custom)]);
        if policy.rules.is_empty() && (is_custom || policy.action == AccessAction::Deny) {
            let flaw = Flaw::new(format!("`{}` needs `rules`", policy.action.as_str()));
            c.field(at, "rules", Err(flaw.help("to match every request, write `rules: [{}]`")));
        }
    }
    c.at_most(at, "rules", &policy.rules, 512);
    c.each(at, "rules", &policy.rules, |c, at, value| rule(c, at, value, policy.action));
}

pub(super) fn targets(
    c: &mut Checker,
    at: &FieldPath,
    selector: &Option<MatchLabels>,
    one: &Option<TargetRef>,
    many: &[TargetRef],
) {
    c.exclusive(
        at,
        &[("selector", selector.is_some()), ("targetRef", one.is_some()), ("targetRefs", !many.is_empty())],
    );
    c.optional(at, "selector", selector, match_labels);
    c.optional(at, "targetRef", one, target);
    c.at_most(at, "targetRefs", many, 16);
    c.each(at, "targetRefs", many, target);
}

fn target(c: &mut Checker, at: &FieldPath, target: &TargetRef) {
    c.field(at, "name", numbers::length(&target.name, 1..=253));
    c.require(target.namespace.is_empty(), at, "namespace", "a policy can only target its own namespace");
    let is_known = matches!(
        (target.group.as_str(), target.kind.as_str()),
        ("" | "core", "Service")
            | ("networking.istio.io", "ServiceEntry")
            | (gateway_api::GROUP, "Gateway" | "GatewayClass")
    );
    let unknown = || {
        Flaw::not(&format!("{}/{}", target.group, target.kind), "something that a policy can target")
            .help("target a Service, a ServiceEntry, or a Gateway or GatewayClass of `gateway.networking.k8s.io`")
    };
    c.field(at, "kind", ensure(is_known, unknown));
}

fn rule(c: &mut Checker, at: &FieldPath, rule: &AccessRule, action: AccessAction) {
    c.at_most(at, "from", &rule.from, 512);
    c.each(at, "from", &rule.from, |c, at, RuleFrom { source }| {
        let at = at.field("source");
        constraints(c, &at, &source.constraints(), action);
        let is_set =
            |wanted: &[Attribute]| source.constraints().iter().any(|it| it.is_set() && wanted.contains(&it.attribute));
        let overlaps = is_set(&[Attribute::ServiceAccount]) && is_set(&[Attribute::Principal, Attribute::Namespace]);
        c.here(
            &at,
            ensure(!overlaps, || {
                Flaw::new("`serviceAccounts` cannot be used together with `namespaces` or `principals`")
            }),
        );
    });
    c.each(at, "to", &rule.to, |c, at, to| constraints(c, &at.field("operation"), &to.operation.constraints(), action));
    c.each(at, "when", &rule.when, |c, at, condition| match condition.constraint() {
        None => c.field(
            at,
            "key",
            Err(Flaw::not(&condition.key, "a known condition").suggest(&condition.key, &Attribute::KEYS)),
        ),
        Some(constraint) => {
            if let Attribute::Header(name) = &constraint.attribute {
                c.field(at, "key", http::read_header_name(name));
            }
            constraints(c, at, &[constraint], action);
        }
    });

    let has_port = rule.attributes().any(|attribute| attribute == Attribute::DestinationPort);
    if action == AccessAction::Deny
        && !has_port
        && rule.attributes().next().is_some()
        && rule.attributes().all(|it| it.needs_http())
    {
        c.warn(
            at.clone(),
            "HTTP conditions cannot be tested on TCP ports, so there this rule denies everything; add `ports`",
        );
    }
}

fn constraints(c: &mut Checker, at: &FieldPath, constraints: &[Constraint], action: AccessAction) {
    c.require_content(constraints.iter().any(Constraint::is_set), at, "this has no values to test");
    for Constraint { attribute, values, not_values } in constraints {
        for (name, list) in [values, not_values] {
            c.strings(at, name, list, |text| value(attribute, text));
            if *attribute == Attribute::ServiceAccount {
                c.at_most(at, name, list, 16);
            }
            let comes_later = attribute.is_identity() || attribute.is_from_token();
            c.forbid(at, "with `CUSTOM`", &[(name, action == AccessAction::Custom && comes_later && !list.is_empty())]);
        }
    }
}

fn value(attribute: &Attribute, text: &str) -> Verdict {
    numbers::length(text, 1..=MAX_VALUE_BYTES)?;
    match attribute {
        Attribute::SourceIp | Attribute::RemoteIp | Attribute::DestinationIp => names::subnet(text),
        Attribute::DestinationPort => ensure(text.parse::<u16>().is_ok(), || Flaw::not(text, "a port number")),
        Attribute::ServiceAccount => {
            let is_valid = text.len() <= 320
                && !text.contains('*')
                && text.splitn(2, '/').all(|part| !part.is_empty() && !part.contains('/'));
            ensure(is_valid, || {
                Flaw::not(text, "a service account").help("write `NAME` or `NAMESPACE/NAME`, without wildcards")
            })
        }
        Attribute::TrustDomain => {
            let inner = text.strip_prefix('*').or(text.strip_suffix('*')).unwrap_or(text);
            ensure(!inner.contains(['*', '/']), || {
                Flaw::not(text, "a trust domain").help("a `*` can only be at one end")
            })
        }
        Attribute::Path => path(text),
        _ => Ok(()),
    }
}

fn path(text: &str) -> Verdict {
    if !text.contains(['{', '}']) {
        return Ok(());
    }
    let mut is_open = false;
    for segment in text.split('/') {
        let is_operator = matches!(segment, "{*}" | "{**}");
        ensure(!(is_operator && is_open), || Flaw::new("`{**}` must be the last operator in a path"))?;
        ensure(is_operator || !segment.contains(['{', '}', '*', '?', '#', ' ']), || {
            Flaw::not(segment, "a segment of a path template")
                .help("`{*}` and `{**}` must be whole segments, with no other `*`")
        })?;
        is_open |= segment == "{**}";
    }
    Ok(())
}
