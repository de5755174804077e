//! Findings about services and the policies on them.

use std::collections::BTreeMap;
use std::sync::Arc;

use lateen_api::{Labels, Resource, ResourceId, Text};

use super::{Code, Findings, Topic};
use crate::{
    Cx, credential,
    policy::{TlsPolicy, peer_policies_in, peer_policy, rule, rules_covering},
    registry::{self, definitions, definitions_of_host, services_named},
    sidecar::{sidecar, sidecars_in},
    store::{self, Age},
    tls,
};

pub(super) fn destination_rule(cx: &Cx, id: &ResourceId, found: &mut Findings) {
    let Some(own) = cx.get(rule, id) else { return found.ignored() };
    if !own.host.is_wildcard() && services_named(cx, &own.host).is_empty() {
        found.unresolved(Topic::Service, "spec.host", format!("there is no service `{}`", own.host));
    }

    let mut peers = rules_covering(cx, &own.host);
    peers.retain(|it| {
        it.age < own.age && (it.age.namespace(), &it.host, &it.selector) == (&id.namespace, &own.host, &own.selector)
    });
    peers.sort_by(|a, b| a.age.cmp(&b.age));
    let shadow = |older: &crate::policy::Rule, what: &str| format!("the older {} {what}", older.age.id());
    match peers.first() {
        Some(oldest) if oldest.merge && !own.merge => {
            found.add(
                Code::Shadowed,
                "spec",
                shadow(oldest, "merges only with rules that have `lateen.mesh/merge: \"true\"`"),
            );
        }
        Some(oldest) if !oldest.merge => {
            if let Some(older) = peers.iter().find(|older| older.policy.is_some() && own.policy.is_some()) {
                found.add(Code::Shadowed, "spec.trafficPolicy", shadow(older, "has the traffic policy of this host"));
            }
            for subset in &own.subsets {
                if let Some(older) = peers.iter().find(|older| older.subset(&subset.name).is_some()) {
                    found.add(
                        Code::Shadowed,
                        "spec.subsets",
                        shadow(older, &format!("has the subset `{}`", subset.name)),
                    );
                }
            }
        }
        _ => {}
    }

    // Without a selector the secrets are those of whichever gateway applies the rule, which cannot be known here.
    for settings in own.tls_policies().filter(|_| own.selector.is_some()) {
        let TlsPolicy::Originate(settings) = settings else { continue };
        let tls = tls::originating(cx, &store::mesh(cx).spec, settings, &[]);
        for reason in tls.stored().filter_map(|it| cx.get(credential, it).err()) {
            found.unresolved(Topic::Credential, "spec", format!("calls fail, because {reason}"));
        }
    }
}

pub(super) fn peer_authentication(cx: &Cx, id: &ResourceId, found: &mut Findings) {
    let Some(own) = cx.get(peer_policy, id) else { return found.ignored() };
    if own.selects_in_root(cx) {
        return found.add(
            Code::NoEffect,
            "spec",
            "a policy with a selector has no effect in the root namespace, as in Istio",
        );
    }
    yields_to(cx.get(overruled_peer_policies, &id.namespace).get(&own.age), found);
}

pub(super) fn sidecar_resource(cx: &Cx, id: &ResourceId, found: &mut Findings) {
    let Some(own) = cx.get(sidecar, id) else { return found.ignored() };
    yields_to(cx.get(overruled_sidecars, &id.namespace).get(&own.age), found);
}

fn yields_to(older: Option<&Age>, found: &mut Findings) {
    if let Some(older) = older {
        found.add(Code::Shadowed, "spec", format!("the older {} applies to the same workloads", older.id()));
    }
}

/// Each resource that has the selector of an older one, and the oldest such.
type Overruled = Arc<BTreeMap<Age, Age>>;

fn overruled_peer_policies(cx: &Cx, namespace: &Text) -> Overruled {
    overruled(cx.get(peer_policies_in, namespace).iter().map(|it| (&it.age, it.selector.as_deref())))
}

fn overruled_sidecars(cx: &Cx, namespace: &Text) -> Overruled {
    overruled(sidecars_in(cx, namespace).iter().map(|it| (&it.age, it.selector.as_deref())))
}

fn overruled<'a>(oldest_first: impl Iterator<Item = (&'a Age, Option<&'a Labels>)>) -> Overruled {
    let mut oldest = BTreeMap::new();
    let pairs = oldest_first.map(|(age, selector)| (age, *oldest.entry(selector).or_insert(age)));
    Arc::new(pairs.filter(|(age, oldest)| age != oldest).map(|(age, oldest)| (age.clone(), oldest.clone())).collect())
}

pub(super) fn service(cx: &Cx, id: &ResourceId, resource: &Resource, found: &mut Findings) {
    let services = cx.get(definitions, id);
    if services.is_empty() {
        found.ignored();
    }
    for own in services.values().filter(|_| matches!(resource, Resource::ServiceEntry(_))) {
        let field = own.origin.field();
        if cx.get(registry::service, &own.key).is_some_and(|used| !used.sources.contains(id)) {
            let first = definitions_of_host(cx, &own.key.host).into_iter().find(|other| other.key == own.key);
            if let Some(by) = first.filter(|first| first.age != own.age).map(|first| first.age.id()) {
                found.add(
                    Code::Shadowed,
                    field,
                    format!("{by} defines `{}` in another way, and takes precedence", own.key.host),
                );
            }
        }
    }
}
