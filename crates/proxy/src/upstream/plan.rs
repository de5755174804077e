//! How calls are divided among an upstream's members. It is worked out once for each change of them or their health.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Instant,
};

use lateen_model::{Balancer, Endpoint, Endpoints, Locality, Spread, Upstream, Warmup, native::Local};

use super::{Member, Wish, hashing::Table};
use crate::lock;

/// A priority or locality keeps its whole share until under 1/1.4 of its members are healthy.
const OVERPROVISIONING: f64 = 1.4;
const ZONE_AWARE_MINIMUM: u64 = 6;
const MAX_DRAWS: usize = 32;

pub(super) struct Plan {
    /// By priority, each with its share.
    levels: Vec<(f64, Level)>,
    /// When an ejected member is due back.
    lapses: Option<Instant>,
}

struct Level(Vec<(f64, Set)>);

/// Members among which the balancer chooses. There is at least one.
struct Set {
    members: Vec<Arc<Member>>,
    /// The running total of their weights.
    bounds: Vec<f64>,
    is_even: bool,
    turn: AtomicU64,
    table: OnceLock<Table>,
}

struct Candidate {
    member: Arc<Member>,
    weight: f64,
    is_healthy: bool,
}

struct Group<'a> {
    locality: &'a Locality,
    weight: f64,
    candidates: Vec<Candidate>,
}

/// The healthy members, and all.
fn census<'a>(groups: impl IntoIterator<Item = &'a Group<'a>>) -> (f64, f64) {
    let candidates = groups.into_iter().flat_map(|group| &group.candidates);
    candidates.fold((0.0, 0.0), |(healthy, all), it| (healthy + f64::from(it.is_healthy), all + 1.0))
}

fn capacity((healthy, all): (f64, f64)) -> f64 {
    (OVERPROVISIONING * healthy / all.max(1.0)).min(1.0)
}

impl Plan {
    pub(super) fn new(
        spec: &Upstream,
        endpoints: &Endpoints,
        local: &Local,
        mut member_of: impl FnMut(&Endpoint) -> Option<Arc<Member>>,
    ) -> Self {
        let (now, mut returns) = (Instant::now(), Vec::new());
        let mut candidate = |endpoint: &Endpoint| {
            let member = member_of(endpoint)?;
            let back_at = lock(&member.health).back_at(now);
            returns.extend(back_at);
            Some(Candidate {
                member,
                weight: endpoint.weight.max(1).into(),
                is_healthy: endpoint.ready && back_at.is_none(),
            })
        };
        let mut priorities = std::collections::BTreeMap::<_, Vec<_>>::new();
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
            (share, Level::new(spec, groups, panics(counts), (*priority == 0).then_some(local)))
        });
        Self { levels: levels.filter(|(_, level)| !level.0.is_empty()).collect(), lapses: returns.into_iter().min() }
    }

    pub(super) fn has_lapsed(&self) -> bool {
        self.lapses.is_some_and(|moment| moment <= Instant::now())
    }

    pub(super) fn choose(&self, spec: &Upstream, wish: &Wish) -> Option<Arc<Member>> {
        let is_among = |list: &[Arc<Member>], member| list.iter().any(|it| Arc::ptr_eq(it, member));
        let mut levels = self.levels.iter().map(|(_, level)| level).filter(|_| !wish.exhausted.is_empty());
        let untried = levels
            .find(|level| !level.0.iter().flat_map(|(_, set)| &set.members).any(|it| is_among(wish.exhausted, it)));
        let level = untried
            .or_else(|| at(&self.levels, wish.hash.map_or_else(fastrand::f64, |it| (it % 100) as f64 / 100.0)))?;
        let balancer = spec.balancer.unwrap_or(Balancer::LeastRequest);
        let mut chosen = None;
        for draw in 0..MAX_DRAWS {
            let member = at(&level.0, fastrand::f64())?.draw(balancer, wish.hash, draw);
            if !is_among(wish.avoided, member) {
                chosen = Some(member);
                if spec.warmup.filter(|_| wish.hash.is_none()).is_none_or(|it| fastrand::f64() < warmth(it, member)) {
                    break;
                }
            }
            chosen = chosen.or(Some(member));
        }
        chosen.cloned()
    }
}

/// The item at a point from 0 to 1 along the shares.
fn at<T>(shares: &[(f64, T)], point: f64) -> Option<&T> {
    let mut left = point * shares.iter().map(|(share, _)| share).sum::<f64>();
    let found = shares.iter().find(|(share, _)| {
        left -= share;
        left < 0.0
    });
    found.or(shares.first()).map(|(_, item)| item)
}

/// The part of its full share that a new member gets.
fn warmth(warmup: Warmup, member: &Member) -> f64 {
    let progress = member.since.elapsed().div_duration_f64(warmup.window).min(1.0);
    progress.powf(1000.0 / f64::from(warmup.aggression.max(1))).max(warmup.initial.as_percent() / 100.0)
}

impl Level {
    fn new(spec: &Upstream, groups: &[Group], in_panic: bool, local: Option<&Local>) -> Self {
        let usable = |group: &Group, scale: f64| -> Vec<_> {
            let candidates = group.candidates.iter().filter(|it| it.is_healthy || in_panic);
            candidates.map(|it| (it.member.clone(), it.weight * scale)).collect()
        };
        let is_hashed = matches!(spec.balancer, Some(Balancer::RingHash { .. } | Balancer::Maglev { .. }));
        let shares = match spec.spread {
            _ if in_panic || is_hashed => None,
            Spread::Even => None,
            Spread::Weighted => Some(groups.iter().map(|group| group.weight * capacity(census([group]))).collect()),
            Spread::ZoneAware { minimum_endpoints } => local
                .filter(|_| census(groups).0 >= minimum_endpoints.unwrap_or(ZONE_AWARE_MINIMUM) as f64)
                .and_then(|local| shares_by_zone(groups, local)),
        };
        let sets: Vec<(f64, _)> = match shares {
            Some(shares) => shares.into_iter().zip(groups.iter().map(|group| usable(group, 1.0))).collect(),
            None => {
                // A hash must lead to one member whichever locality it is in, so there the weights are multiplied out.
                let scale = |group: &Group| match spec.spread {
                    Spread::Weighted if is_hashed => {
                        group.weight / usable(group, 1.0).iter().map(|it| it.1).sum::<f64>()
                    }
                    _ => 1.0,
                };
                vec![(1.0, groups.iter().flat_map(|group| usable(group, scale(group))).collect())]
            }
        };
        let sets = sets.into_iter().filter(|(share, members)| *share > 0.0 && !members.is_empty());
        Self(sets.map(|(share, members)| (share, Set::new(members))).collect())
    }
}

/// The caller's zone keeps as many of its calls as it can without its members getting more than others do. The rest
/// go to the zones that have more members than callers.
fn shares_by_zone(groups: &[Group], local: &Local) -> Option<Vec<f64>> {
    let fellows = &local.own_deployment.as_ref()?.groups;
    let count = |wanted: Option<&Locality>| {
        let groups = fellows.iter().filter(|group| wanted.is_none_or(|wanted| group.locality == *wanted));
        groups.map(|group| group.endpoints.len() as f64).sum::<f64>()
    };
    let callers = |group: &Group| count(Some(group.locality)) / count(None).max(1.0);
    let members = |group: &Group| census([group]).0 / census(groups).0;
    let own = groups.iter().find(|group| *group.locality == local.locality && callers(group) > 0.0)?;
    let kept = (members(own) / callers(own)).min(1.0);
    let spare = |group: &Group| (members(group) - callers(group)).max(0.0);
    let all_spare = groups.iter().map(spare).sum::<f64>().max(f64::MIN_POSITIVE);
    let share = |group: &Group| if std::ptr::eq(group, own) { kept } else { (1.0 - kept) * spare(group) / all_spare };
    Some(groups.iter().map(share).collect())
}

impl Set {
    fn new(weighted: Vec<(Arc<Member>, f64)>) -> Self {
        let is_even = weighted.windows(2).all(|pair| pair[0].1 == pair[1].1);
        let mut total = 0.0;
        let running = |(member, weight)| {
            total += weight;
            (member, total)
        };
        let (members, bounds): (_, Vec<f64>) = weighted.into_iter().map(running).unzip();
        Self { members, bounds, is_even, turn: u64::from(fastrand::u32(..)).into(), table: OnceLock::new() }
    }

    fn weight(&self, position: usize) -> f64 {
        self.bounds[position] - position.checked_sub(1).map_or(0.0, |before| self.bounds[before])
    }

    fn at(&self, point: f64) -> usize {
        let (inner, last) = self.bounds.split_at(self.bounds.len() - 1);
        inner.partition_point(|bound| *bound <= point * last[0])
    }

    fn draw(&self, balancer: Balancer, hash: Option<u64>, draw: usize) -> &Arc<Member> {
        /// Steps of the golden ratio spread evenly over any weights.
        const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
        let position = match (balancer, hash) {
            _ if self.members.len() == 1 => 0,
            (Balancer::RingHash { .. } | Balancer::Maglev { .. }, Some(hash)) => {
                let total = self.bounds[self.bounds.len() - 1];
                let shares =
                    self.members.iter().enumerate().map(|(at, it)| (it.place.to_string(), self.weight(at) / total));
                let table = self.table.get_or_init(|| Table::new(balancer, shares.collect()));
                table.find(hash.wrapping_add(GOLDEN.wrapping_mul(draw as u64)))
            }
            (Balancer::RoundRobin, _) if self.is_even => {
                (self.turn.fetch_add(1, Relaxed) % self.members.len() as u64) as usize
            }
            (Balancer::RoundRobin, _) => self.at(self.turn.fetch_add(GOLDEN, Relaxed) as f64 / u64::MAX as f64),
            (Balancer::LeastRequest, _) => {
                let load = |at: usize| f64::from(self.members[at].active.load(Relaxed)) / self.weight(at);
                let (first, second) = (self.at(fastrand::f64()), self.at(fastrand::f64()));
                if load(second) < load(first) { second } else { first }
            }
            _ => self.at(fastrand::f64()),
        };
        &self.members[position]
    }
}
