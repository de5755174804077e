//! AuthorizationPolicy and RequestAuthentication.
//!
//! Whatever cannot be read or tested counts against the caller: it matches in a rule that denies, and never in one
//! that allows.

mod authorizer;
mod conditions;
mod policy;
mod reach;
mod tokens;

use std::{collections::BTreeMap, sync::Arc};

pub(crate) use authorizer::authorizer;
use lateen_api::{Kind, ResourceId, istio::AccessAction};
use lateen_model::{
    Chain, Handler,
    access::{Access, Delegation},
};
pub(crate) use policy::{access_policy, is_unreadable};
pub(crate) use reach::{Reach, by_namespace, target};
pub(crate) use tokens::FetchedKeys;
pub use tokens::{KeyWant, key_wants};

use crate::{Cx, Engine, Slot, store::Resources};

/// What the enforcing proxy can see of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Sight {
    Tcp,
    Http,
    /// A gRPC library, which sees requests but checks no tokens and asks no authorizers.
    Grpc,
    /// A node proxy, which knows a connection's ends and reads none of it.
    Node,
}

pub(crate) fn add_indexes(engine: &mut Engine) {
    engine.index::<Resources, _, _>(reach::by_namespace, |id| {
        matches!(id.kind, Kind::AuthorizationPolicy | Kind::RequestAuthentication | Kind::Telemetry)
    });
    engine.index::<Resources, _, _>(tokens::wanted, |id| id.kind == Kind::RequestAuthentication);
}

/// `None` if no policy applies to the proxy.
pub(crate) fn access(cx: &Cx, sight: &Sight) -> Option<Arc<Access>> {
    access_to(cx, &(*sight, Vec::new()))
}

/// At a waypoint, the policies that target one of `sources` apply too.
fn access_to(cx: &Cx, (sight, sources): &(Sight, Vec<ResourceId>)) -> Option<Arc<Access>> {
    let mut access = Access::default();
    let mut delegated = BTreeMap::<_, Vec<_>>::new();
    for id in reach::applying(cx, Kind::AuthorizationPolicy, sources) {
        let Some(policy) = cx.get(access_policy, &(id, *sight)) else { continue };
        let rules = policy.rules.iter().cloned();
        let list = if policy.trial { &mut access.trial } else { &mut access.enforced };
        match policy.action {
            AccessAction::Allow => {
                list.allow.get_or_insert_default().extend(rules);
                list.allowing.push(policy.origin.clone());
            }
            AccessAction::Deny => list.deny.extend(rules),
            AccessAction::Audit | AccessAction::Custom if policy.trial => {}
            AccessAction::Audit => access.audit.extend(rules),
            AccessAction::Custom => delegated.entry(policy.provider.clone()).or_default().extend(rules),
        }
    }
    for (provider, rules) in delegated.into_iter().filter(|(_, rules)| !rules.is_empty()) {
        match (cx.get(authorizer, &provider), sight) {
            // As in Istio, an authorizer that is asked about requests has no say over other connections.
            (Ok((authorizer, _)), Sight::Tcp) if authorizer.http.is_some() => {}
            (Ok((authorizer, _)), Sight::Tcp | Sight::Http) => {
                access.delegations.push(Delegation { authorizer, rules })
            }
            _ => access.enforced.deny.extend(rules),
        }
    }
    if *sight == Sight::Http {
        let policies = reach::applying(cx, Kind::RequestAuthentication, sources);
        access.tokens = policies.iter().flat_map(|id| cx.get(tokens::token_rules, id).to_vec()).collect();
    }
    (access != Access::default()).then(|| Arc::new(access))
}

/// Puts the proxy's policies on chains that lead to its application or through its gateway.
pub(crate) fn guard<'a>(cx: &Cx, chains: impl IntoIterator<Item = &'a mut Chain>) {
    put(chains, |sight| cx.get(access, &sight));
}

/// The same for a waypoint's chains that lead to the service which `sources` define.
pub(crate) fn guard_service(cx: &Cx, sources: &[ResourceId], chains: &mut [Chain]) {
    put(chains, |sight| cx.get(access_to, &(sight, sources.to_vec())));
}

fn put<'a>(chains: impl IntoIterator<Item = &'a mut Chain>, access: impl Fn(Sight) -> Option<Arc<Access>>) {
    for chain in chains.into_iter().filter(|chain| chain.handler != Handler::close()) {
        chain.access = access(if matches!(chain.handler, Handler::Http(_)) { Sight::Http } else { Sight::Tcp });
    }
}

/// The upstreams of the proxy's authorizers.
pub(crate) fn authorizer_slots(cx: &Cx) -> Vec<Slot> {
    let delegations = [Sight::Http, Sight::Tcp].map(|sight| cx.get(access, &sight));
    let names = delegations.iter().flatten().flat_map(|access| &access.delegations).map(|it| &it.authorizer.name);
    names.filter_map(|name| cx.get(authorizer, name).ok()).map(|(_, slot)| slot).collect()
}
