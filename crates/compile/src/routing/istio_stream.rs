//! A VirtualService's `tls` and `tcp` rules.

use lateen_api::{ResourceId, istio};
use lateen_model::Host;

use super::{
    StreamRule, StreamRules, When,
    istio::{destination, parents, root, usable, weighted},
};
use crate::{
    Cx,
    proxy::selector,
    registry::subnet,
    spot::Spot,
    store::{non_empty, non_zero},
};

pub(super) fn rules(cx: &Cx, id: &ResourceId) -> Option<StreamRules> {
    let object = root(cx, id)?;
    let spot = usable(&object)?;
    let mut rules = StreamRules::default();
    for (spot, route) in spot.items("tls", &object.spec.tls) {
        for (_, matches) in spot.sound_items("match", &route.matches) {
            let istio::TlsMatch { sni_hosts, destination_subnets, port, source_labels, gateways, source_namespace } =
                matches.clone();
            let common = istio::TcpMatch {
                destination_subnets,
                port,
                source_labels,
                gateways,
                source_namespace,
                ..Default::default()
            };
            let server_names = sni_hosts.iter().map(|name| Host::new(name)).collect();
            rules.tls.push(StreamRule { server_names, ..rule(cx, &spot, &common, &route.route) });
        }
    }
    for (spot, route) in spot.items("tcp", &object.spec.tcp) {
        if route.matches.is_empty() && !spot.field("match").is_unreadable() {
            rules.tcp.push(rule(cx, &spot, &istio::TcpMatch::default(), &route.route));
        }
        let matches = spot.sound_items("match", &route.matches);
        rules.tcp.extend(matches.map(|(_, matches)| rule(cx, &spot, matches, &route.route)));
    }
    Some(rules)
}

fn rule(cx: &Cx, spot: &Spot, matches: &istio::TcpMatch, legs: &[istio::RouteDestination]) -> StreamRule {
    let legs = if spot.is_sound_except(&["match"]) { legs } else { &[] };
    let legs = weighted(legs, |leg| leg.weight);
    StreamRule {
        when: When {
            port: non_zero(matches.port),
            parents: parents(spot.namespace(), &matches.gateways),
            labels: selector(Some(&matches.source_labels)),
            namespace: non_empty(&matches.source_namespace),
        },
        server_names: Vec::new(),
        subnets: matches.destination_subnets.iter().filter_map(|text| subnet(text)).collect(),
        legs: legs.map(|(leg, weight)| (destination(cx, spot.namespace(), &leg.destination), weight)).collect(),
        origin: spot.origin(),
    }
}
