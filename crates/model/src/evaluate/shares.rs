//! How calls are divided among an upstream's endpoints, by priority, locality and health.

use std::collections::BTreeMap;

use crate::{Balancer, Endpoint, Endpoints, Locality, Spread, Upstream};

/// A priority or locality keeps its whole share until under 1/1.4 of its members are healthy.
const OVERPROVISIONING: f64 = 1.4;
const ZONE_AWARE_MINIMUM: u64 = 6;

/// Each item with its weight among the others.
pub type Weighted<T> = Vec<(f64, T)>;

/// Where the calls come from.
#[derive(Clone, Copy)]
pub struct Callers<'a> {
    pub locality: &'a Locality,
    /// The replicas of the proxy's own workload, if it knows them.
    pub fellows: Option<&'a Endpoints>,
}

struct Candidate<T> {
    member: T,
    weight: f64,
    is_healthy: bool,
}

struct Group<'a, T> {
    locality: &'a Locality,
    weight: f64,
    candidates: Vec<Candidate<T>>,
}

/// The priorities, each with sets of members among which the balancer chooses. No list is empty but the outer one.
///
/// `member_of` gives what stands for an endpoint, and whether it is fit apart from its readiness.
pub fn shares<'e, T: Clone>(
    spec: &Upstream,
    endpoints: &'e Endpoints,
    callers: Callers,
    mut member_of: impl FnMut(&'e Endpoint) -> Option<(T, bool)>,
) -> Weighted<Weighted<Weighted<T>>> {
    let mut candidate = |endpoint: &'e Endpoint| {
        let (member, is_fit) = member_of(endpoint)?;
        Some(Candidate { member, weight: endpoint.weight.max(1).into(), is_healthy: endpoint.ready && is_fit })
    };
    let mut priorities = BTreeMap::<_, Vec<_>>::new();
    for group in &endpoints.groups {
        let candidates = group.endpoints.iter().filter_map(&mut candidate).collect();
        let placed = Group { locality: &group.locality, weight: group.weight.into(), candidates };
        priorities.entry(group.priority).or_default().push(placed);
    }

    let total = priorities.values().map(|groups| capacity(census(groups))).sum::<f64>().min(1.0);
    let threshold = spec.outliers.as_ref().map_or(0.0, |it| f64::from(it.min_healthy_percent) / 100.0);
    // With too few healthy members it is likelier that the verdicts are wrong than that so many are down.
    let panics = |(healthy, all): (f64, f64)| total < 1.0 && healthy < threshold * all;
    let all_panic = priorities.values().all(|groups| panics(census(groups)));
    let mut left = 1.0_f64;
    let levels = priorities.iter().map(|(priority, groups)| {
        let counts = census(groups);
        let share = if all_panic { counts.1 } else { left.min(capacity(counts) / total.max(f64::MIN_POSITIVE)) };
        left = (left - share).max(0.0);
        (share, sets(spec, groups, panics(counts), (*priority == 0).then_some(callers)))
    });
    levels.filter(|(_, sets)| !sets.is_empty()).collect()
}

/// The healthy members, and all.
fn census<'a, T: 'a>(groups: impl IntoIterator<Item = &'a Group<'a, T>>) -> (f64, f64) {
    let candidates = groups.into_iter().flat_map(|group| &group.candidates);
    candidates.fold((0.0, 0.0), |(healthy, all), it| (healthy + f64::from(it.is_healthy), all + 1.0))
}

fn capacity((healthy, all): (f64, f64)) -> f64 {
    (OVERPROVISIONING * healthy / all.max(1.0)).min(1.0)
}

fn sets<T: Clone>(
    spec: &Upstream,
    groups: &[Group<T>],
    in_panic: bool,
    callers: Option<Callers>,
) -> Weighted<Weighted<T>> {
    let usable = |group: &Group<T>, scale: f64| -> Weighted<T> {
        let candidates = group.candidates.iter().filter(|it| it.is_healthy || in_panic);
        candidates.map(|it| (it.weight * scale, it.member.clone())).collect()
    };
    let is_hashed = matches!(spec.balancer, Some(Balancer::RingHash { .. } | Balancer::Maglev { .. }));
    let shares = match spec.spread {
        _ if in_panic || is_hashed => None,
        Spread::Even => None,
        Spread::Weighted => Some(groups.iter().map(|group| group.weight * capacity(census([group]))).collect()),
        Spread::ZoneAware { minimum_endpoints } => callers
            .filter(|_| census(groups).0 >= minimum_endpoints.unwrap_or(ZONE_AWARE_MINIMUM) as f64)
            .and_then(|callers| shares_by_zone(groups, callers)),
    };
    let mut sets: Weighted<Weighted<T>> = match shares {
        Some(shares) => shares.into_iter().zip(groups.iter().map(|group| usable(group, 1.0))).collect(),
        None => {
            // A hash must lead to one member whichever locality it is in, so there the weights are multiplied out.
            let scale = |group: &Group<T>| match spec.spread {
                Spread::Weighted if is_hashed => group.weight / usable(group, 1.0).iter().map(|it| it.0).sum::<f64>(),
                _ => 1.0,
            };
            vec![(1.0, groups.iter().flat_map(|group| usable(group, scale(group))).collect())]
        }
    };
    sets.retain(|(share, members)| *share > 0.0 && !members.is_empty());
    sets
}

/// The caller's zone keeps as many of its calls as it can without its members getting more than others do. The rest
/// go to the zones that have more members than callers.
fn shares_by_zone<T>(groups: &[Group<T>], Callers { locality, fellows }: Callers) -> Option<Vec<f64>> {
    let fellows = &fellows?.groups;
    let count = |wanted: Option<&Locality>| {
        let groups = fellows.iter().filter(|group| wanted.is_none_or(|wanted| group.locality == *wanted));
        groups.map(|group| group.endpoints.len() as f64).sum::<f64>()
    };
    let callers = |group: &Group<T>| count(Some(group.locality)) / count(None).max(1.0);
    let members = |group: &Group<T>| census([group]).0 / census(groups).0;
    let own = groups.iter().find(|group| group.locality == locality && callers(group) > 0.0)?;
    let kept = (members(own) / callers(own)).min(1.0);
    let spare = |group: &Group<T>| (members(group) - callers(group)).max(0.0);
    let all_spare = groups.iter().map(spare).sum::<f64>().max(f64::MIN_POSITIVE);
    let share =
        |group: &Group<T>| if std::ptr::eq(group, own) { kept } else { (1.0 - kept) * spare(group) / all_spare };
    Some(groups.iter().map(share).collect())
}
