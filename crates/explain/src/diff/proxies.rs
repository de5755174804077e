//! How many proxies a change reaches, and which would drain connections.

use std::collections::BTreeMap;

use lateen_api::Text;
use lateen_compile::Role;
use lateen_model::{Chain, Listener};
use lateen_reactive::Hashed;

use super::{
    Both, align,
    outlook::unshared,
    portrait::{Configuration, Pair, Portrait},
    report::{Draining, Proxies},
};
use crate::DataPlane;

pub(super) fn count(pairs: &[Pair]) -> Proxies {
    let (mut counts, mut draining) = (Proxies::default(), BTreeMap::<&Text, (usize, Vec<Text>)>::new());
    let mut last_outbound = None;
    for pair in pairs {
        let proxies = pair.map(|side| side.and_then(|pod| Some((pod, pod.proxy.as_ref()?))));
        let Both { before, after } = proxies.map(|side| side.map_or(0, |(pod, _)| pod.replicas));
        let staying = before.min(after);
        counts.total += after;
        counts.added += after - staying;
        counts.removed += before - staying;
        let Some(both) = proxies.transpose() else { continue };
        let (pods, proxies): (Both<&Portrait>, Both<&Configuration>) = (both.map(|it| it.0), both.map(|it| it.1));
        let (outlooks, role) = (proxies.map(|it| &it.outlook), proxies.after.role);
        let is_envoy = role != Role::Grpc && proxies.after.data_plane == DataPlane::Envoy;
        let is_own = pods.map(|it| &it.front).differs() || role != Role::Grpc && proxies.map(|it| it.unasked).differs();
        if is_own || is_envoy && outlooks.differs() {
            counts.updated += staying;
        } else if outlooks.differs() {
            counts.updated_if_calling += staying;
        }
        if !is_envoy {
            continue;
        }
        let mut listeners = drained(pods.map(|it| it.front.listeners().iter()));
        if proxies.map(|it| &it.telemetry).differs() {
            listeners = vec!["all".into()];
        } else if role == Role::Sidecar && outlooks.differs() {
            // Neighbours mostly share their outlooks.
            last_outbound.take_if(|(known, _)| *known != outlooks);
            let outbound = || (outlooks, drained(unshared(outlooks.map(|it| &it.listeners[..]))));
            listeners.extend_from_slice(&last_outbound.get_or_insert_with(outbound).1);
        }
        if !listeners.is_empty() {
            draining.entry(&pods.after.name).or_insert((0, listeners)).0 += staying;
        }
    }
    let draining = draining.into_iter().map(|(name, (proxies, listeners))| Draining {
        workload: name.clone(),
        proxies,
        listeners,
    });
    Proxies { draining: draining.collect(), ..counts }
}

/// Envoy keeps the connections of a chain only if the chain and the rest of its listener stay as they are.
fn drained<'l>(listeners: Both<impl Iterator<Item = &'l Hashed<Listener>>>) -> Vec<Text> {
    let frame = |it: &Listener| Listener { chains: Vec::new(), fallback: None, ..it.clone() };
    let bare = |it: &Chain| Chain { origin: None, ..it.clone() };
    let loses_a_chain = |old: &Listener, new: &Listener| {
        let kept: Vec<_> = new.all_chains().map(bare).collect();
        frame(old) != frame(new) || old.all_chains().any(|chain| !kept.contains(&bare(chain)))
    };
    let aligned = align(listeners.map(|side| side.map(|it| (&it.name, it))));
    let drained = aligned.into_iter().filter(|(_, both)| {
        both.differs() && both.before.is_some_and(|old| both.after.is_none_or(|new| loses_a_chain(old, new)))
    });
    drained.map(|(name, _)| name.clone()).collect()
}
