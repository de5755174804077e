//! How the places that routes lead to change: who is behind them, and how they are reached.

use std::collections::BTreeSet;

use lateen_model::{Discovery, Endpoint, Upstream, UpstreamId};

use super::{
    Both, align,
    outlook::{Destination, Outlook, unshared},
    report::{DestinationChange, Finding, SecurityChange, cite},
};
use crate::{
    phrases::{self, some_of},
    world::World,
};

pub(super) fn compare(outlooks: Both<&Outlook>, worlds: Both<&World>) -> Vec<Finding> {
    let all = unshared(outlooks.map(|it| &it.destinations[..])).map(|side| side.map(|it| (&it.upstream.id, it)));
    let (all, mut findings) = (align(all), Vec::new());
    for (id, sides) in all.iter().filter(|(_, sides)| sides.differs()) {
        let (destination, source) = (id.in_words(), cite(worlds, sides.map(|side| side?.upstream.origin.as_ref())));
        let mut note = |change: String| {
            findings.push(Finding::Destination(DestinationChange {
                destination: destination.clone(),
                change,
                source: source.clone(),
            }));
        };
        let Some(both) = sides.transpose() else {
            // A service that comes or goes is among the routes.
            if let UpstreamId::Outbound { host, port, subset } = id {
                let whole = UpstreamId::Outbound { host: host.clone(), port: *port, subset: "".into() };
                if !subset.is_empty() && all.get(&whole).is_none_or(|it| it.transpose().is_some()) {
                    note(
                        sides
                            .after
                            .map_or("is no longer defined".into(), |it| format!("is new, and has {}", members(it))),
                    );
                }
            }
            continue;
        };
        let served = both.map(members);
        if served.differs() {
            note(format!("has {}, and had {}", served.after, served.before));
        }
        if let changed @ [_, ..] = &settings(both.map(|it| &it.upstream))[..] {
            note(format!("gets other settings for {}", some_of(changed)));
        }
        let tls = both.map(|it| &it.upstream.tls);
        if tls.map(phrases::tls).differs() {
            let is_lost = tls.before.is_mesh() && !tls.after.is_mesh();
            findings.push(Finding::Security(SecurityChange {
                destination,
                tls: tls.map(phrases::tls),
                is_lost,
                source,
            }));
        }
    }
    findings
}

fn members(Destination { upstream, endpoints }: &Destination) -> String {
    let endpoints = match &upstream.discovery {
        Discovery::Dns { endpoints, .. } => Some(endpoints),
        Discovery::Dialled { .. } => return "the address that is dialled".into(),
        Discovery::RequestedHost { .. } => return "the host that is asked for".into(),
        _ => endpoints.as_ref(),
    };
    let name = |it: &Endpoint| {
        it.workload.as_ref().map_or(it.address.to_string(), |it| format!("{}/{}", it.namespace, it.name))
    };
    let ready = endpoints.iter().flat_map(|it| &it.groups).flat_map(|group| &group.endpoints).filter(|it| it.ready);
    let names = Vec::from_iter(ready.map(name).collect::<BTreeSet<_>>());
    if names.is_empty() { "no endpoints".into() } else { names.join(", ") }
}

fn settings(both: Both<&Upstream>) -> Vec<&'static str> {
    let tls = both.map(|it| &it.tls);
    let parts = [
        ("load balancing", both.map(|it| (it.balancer, it.spread, it.warmup)).differs()),
        ("connection limits", both.map(|it| (&it.pool, it.retry_budget)).differs()),
        ("outlier detection", both.map(|it| &it.outliers).differs()),
        ("the protocol", both.map(|it| (it.http, it.proxy_protocol)).differs()),
        ("TLS", tls.differs() && !tls.map(phrases::tls).differs() && !tls.after.is_mesh()),
    ];
    parts.into_iter().filter_map(|(name, differs)| differs.then_some(name)).collect()
}
