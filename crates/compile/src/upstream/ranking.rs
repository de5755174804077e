//! Groups endpoints by how near they are to the proxy.

use std::collections::BTreeMap;

use lateen_model::{Endpoint, EndpointGroup, Endpoints, Locality, Text};

use crate::{
    Cx,
    policy::{Nearness, Ordering},
    proxy::{LabelOf, LocalityOf},
    registry::Workload,
};

/// Weights are scaled down to about this sum, which leaves room to multiply them by a percentage.
const MAX_TOTAL_WEIGHT: u64 = 1 << 24;

pub(super) fn rank(cx: &Cx, nearness: &Nearness, endpoints: Vec<(&Workload, Endpoint)>) -> Endpoints {
    let total: u64 = endpoints.iter().map(|(_, endpoint)| u64::from(endpoint.weight)).sum();
    let divisor = u32::try_from(total.div_ceil(MAX_TOTAL_WEIGHT)).unwrap_or(u32::MAX).max(1);

    let mut by_distance = BTreeMap::<_, BTreeMap<&Locality, Vec<Endpoint>>>::new();
    for (workload, mut endpoint) in endpoints {
        endpoint.weight = (endpoint.weight / divisor).max(1);
        let localities = by_distance.entry(distance(cx, nearness, workload)).or_default();
        localities.entry(&workload.placement.locality).or_default().push(endpoint);
    }
    let mut groups = Vec::new();
    for (priority, localities) in (0..).zip(by_distance.into_values()) {
        for (locality, mut endpoints) in localities {
            endpoints.sort_by(|a, b| (&a.address, a.port).cmp(&(&b.address, b.port)));
            let weight = endpoints.iter().map(|endpoint| endpoint.weight).sum();
            groups.push(EndpointGroup { priority, locality: locality.clone(), weight, endpoints });
        }
    }
    if let Nearness::Distribute(rules) = nearness {
        let own = cx.ask(LocalityOf);
        if let Some((_, shares)) = rules.iter().find(|(from, _)| own.is_within(from)) {
            groups = distribute(groups, shares);
        }
    }
    Endpoints { groups }
}

/// By labels first, then by locality.
fn distance(cx: &Cx, nearness: &Nearness, workload: &Workload) -> (usize, usize) {
    let locality = &workload.placement.locality;
    match nearness {
        Nearness::Off | Nearness::Distribute(_) => (0, 0),
        Nearness::Failover(ordering) if ordering.regions.is_empty() && !ordering.labels.is_empty() => {
            (label_distance(cx, ordering, workload), 0)
        }
        Nearness::Failover(ordering) => {
            (label_distance(cx, ordering, workload), locality_distance(cx, ordering, locality))
        }
        // Within its region the proxy weighs the zones itself.
        Nearness::ZoneAware { ordering, .. } => {
            (label_distance(cx, ordering, workload), locality_distance(cx, ordering, locality).max(2))
        }
    }
}

fn label_distance(cx: &Cx, ordering: &Ordering, workload: &Workload) -> usize {
    let agrees = |(key, value): &&(Text, Option<Text>)| {
        workload.label(key) == value.clone().or_else(|| cx.ask(LabelOf(key.clone()))).as_ref()
    };
    ordering.labels.len() - ordering.labels.iter().take_while(agrees).count()
}

/// 0 in the same subzone, 1 in the same zone, 2 in the same region, 3 in another, and 4 in one that a failover rule
/// puts after another.
fn locality_distance(cx: &Cx, ordering: &Ordering, locality: &Locality) -> usize {
    let own = cx.ask(LocalityOf);
    let shared = own.parts().into_iter().zip(locality.parts()).take_while(|(a, b)| a == b).count();
    let next_region = ordering.regions.iter().find(|(from, _)| *from == own.region).map(|(_, to)| to);
    if shared == 0 && next_region.is_some_and(|region| *region != locality.region) { 4 } else { 3 - shared }
}

/// Each share is divided among the localities that it names, by their weight. The rest get nothing.
fn distribute(groups: Vec<EndpointGroup>, shares: &[(Locality, u32)]) -> Vec<EndpointGroup> {
    let closest = |group: &EndpointGroup| {
        let named =
            |pattern: &Locality| pattern.parts().into_iter().filter(|part| !matches!(&***part, "" | "*")).count();
        shares.iter().filter(|(pattern, _)| group.locality.is_within(pattern)).max_by_key(|(pattern, _)| named(pattern))
    };
    let mut totals = BTreeMap::<&Locality, u64>::new();
    for (group, (pattern, _)) in groups.iter().filter_map(|group| Some((group, closest(group)?))) {
        *totals.entry(pattern).or_default() += u64::from(group.weight);
    }
    let weighted = groups.into_iter().filter_map(|group| {
        let (pattern, share) = closest(&group).filter(|(_, share)| *share > 0)?;
        let weight = (u64::from(group.weight) * u64::from(*share.min(&100)) * 100).div_ceil(*totals.get(pattern)?);
        Some(EndpointGroup { weight: u32::try_from(weight).ok()?, ..group })
    });
    weighted.collect()
}
