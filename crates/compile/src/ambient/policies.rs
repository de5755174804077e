//! AuthorizationPolicies and PeerAuthentications, as a node proxy enforces them.

use std::sync::Arc;

use lateen_api::{Kind, ResourceId, istio::AccessAction};
use lateen_model::{
    Origin, Text,
    access::Pattern,
    ambient::{Match, Policy, PolicyName, PolicyScope, Test},
};
use smol_str::format_smolstr;

use super::{NodeEntry, clauses};
use crate::{
    Cx, MutualTls,
    access::{Reach, Sight, access_policy, by_namespace},
    policy::{deciding_policy, modes, modes_of_labels, peer_policy, policy_of_labels},
    proxy::Selector,
    registry::Workload,
    store,
};

/// No resource's name has an underscore, so these two never clash with an AuthorizationPolicy.
fn strict_name(cx: &Cx) -> PolicyName {
    PolicyName { namespace: store::mesh(cx).spec.root_namespace.clone(), name: "istio_converted_static_strict".into() }
}

fn by_port_name(id: &ResourceId) -> PolicyName {
    PolicyName { namespace: id.namespace.clone(), name: format_smolstr!("converted_peer_authentication_{}", id.name) }
}

/// Refuses callers without a certificate, where `on` holds.
fn requiring_mutual_tls(name: PolicyName, on: Option<Match>) -> Policy {
    let rules = on.map(|mut on| {
        on.none.push(Test::Principal(Pattern::Any));
        vec![vec![on]]
    });
    Policy { name, scope: PolicyScope::Listed, denies: true, trial: false, rules: Vec::from_iter(rules) }
}

/// The one that every workload names whose ports are all `STRICT`.
pub fn strict_policy(cx: &Cx) -> Policy {
    requiring_mutual_tls(strict_name(cx), Some(Match::default()))
}

pub fn node_policy(cx: &Cx, NodeEntry(id): &NodeEntry) -> Option<Policy> {
    if id.kind == Kind::PeerAuthentication { by_port(cx, id) } else { authorization(cx, id) }
}

fn by_port(cx: &Cx, id: &ResourceId) -> Option<Policy> {
    let modes = modes(cx, &id.namespace, Some(cx.get(peer_policy, id)?));
    let is_strict = modes.general == MutualTls::Strict;
    let exceptions = modes.ports.iter().filter(|(_, mode)| (**mode == MutualTls::Strict) != is_strict);
    let exceptions: Vec<_> = exceptions.map(|(port, _)| Test::Port(*port)).collect();
    let on = match is_strict {
        true => Some(Match { none: exceptions, ..Match::default() }),
        false => (!exceptions.is_empty()).then_some(Match { some: exceptions, ..Match::default() }),
    };
    (!modes.ports.is_empty()).then(|| requiring_mutual_tls(by_port_name(id), on))
}

/// A node proxy asks no authorizer, so it denies what a `CUSTOM` policy matches.
fn authorization(cx: &Cx, id: &ResourceId) -> Option<Policy> {
    let scope = match cx.get(Reach::of, id)? {
        Reach::Selected(Some(_)) => PolicyScope::Listed,
        Reach::Selected(None) if id.namespace == store::mesh(cx).spec.root_namespace => PolicyScope::Mesh,
        Reach::Selected(None) => PolicyScope::Namespace,
        Reach::Targets(_) => return None,
    };
    let policy = cx.get(access_policy, &(id.clone(), Sight::Node)).filter(|it| it.action != AccessAction::Audit)?;
    let denies = policy.action != AccessAction::Allow;
    Some(Policy {
        name: PolicyName { namespace: id.namespace.clone(), name: id.name.clone() },
        scope,
        denies,
        trial: policy.trial,
        rules: policy.rules.iter().flat_map(|rule| clauses::rules(rule, denies)).collect(),
    })
}

fn selective_in(cx: &Cx, namespace: &Text) -> Arc<[(PolicyName, Selector)]> {
    let ages = cx.lookup(by_namespace, &(Kind::AuthorizationPolicy, namespace.clone()));
    let selective = ages.iter().map(|age| age.id()).filter_map(|id| match cx.get(Reach::of, &id)? {
        Reach::Selected(selector) => Some((authorization(cx, &id)?.name, selector?)),
        Reach::Targets(_) => None,
    });
    selective.collect()
}

/// Every one that applies to a workload, with the resource that it stands for.
pub(crate) fn policies_for(cx: &Cx, workload: &Workload) -> Vec<(Policy, Origin)> {
    let (listed, Workload { namespace, labels, .. }) = (listed_for(cx, workload), workload);
    let origin =
        |id: &ResourceId| Origin::new(id.kind.name().into(), id.namespace.clone(), id.name.clone(), "spec".into());
    let mut namespaces = vec![store::mesh(cx).spec.root_namespace.clone(), namespace.clone()];
    namespaces.dedup();
    let ages = namespaces.into_iter().flat_map(|it| cx.lookup(by_namespace, &(Kind::AuthorizationPolicy, it)).to_vec());
    let written = ages.filter_map(|age| Some((authorization(cx, &age.id())?, origin(&age.id()))));
    let narrowest = policy_of_labels(cx, namespace, labels).map(|policy| policy.age.id());
    let by_port = narrowest.and_then(|id| Some((by_port(cx, &id)?, origin(&id))));
    let strict = deciding_policy(cx, namespace, labels, 0).map(|origin| (strict_policy(cx), origin));
    let all = by_port.into_iter().chain(strict).chain(written);
    all.filter(|(policy, _)| policy.scope != PolicyScope::Listed || listed.contains(&policy.name)).collect()
}

/// Those that a workload has to name.
pub(super) fn listed_for(cx: &Cx, workload: &Workload) -> Vec<PolicyName> {
    let Workload { namespace, labels, .. } = workload;
    let mut names = Vec::new();
    for namespace in [&store::mesh(cx).spec.root_namespace, namespace] {
        let selective = cx.get(selective_in, namespace);
        names.extend(selective.iter().filter(|(_, it)| workload.matches(it)).map(|(name, _)| name.clone()));
    }
    let modes = modes_of_labels(cx, namespace, labels);
    names.extend(match modes.ports.is_empty() {
        true => (modes.general == MutualTls::Strict).then(|| strict_name(cx)),
        false => policy_of_labels(cx, namespace, labels).map(|policy| by_port_name(&policy.age.id())),
    });
    names.sort();
    names.dedup();
    names
}
