//! How calls are divided among an upstream's members. It is worked out once for each change of them or their health.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Instant,
};

use lateen_model::{
    Balancer, Endpoint, Endpoints, Upstream, Warmup,
    evaluate::{Callers, Weighted, shares},
    native::Local,
};

use super::{Member, Wish, hashing::Table};
use crate::lock;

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

impl Plan {
    pub(super) fn new(
        spec: &Upstream,
        endpoints: &Endpoints,
        local: &Local,
        mut member_of: impl FnMut(&Endpoint) -> Option<Arc<Member>>,
    ) -> Self {
        let (now, mut returns) = (Instant::now(), Vec::new());
        let callers = Callers { locality: &local.locality, fellows: local.own_deployment.as_deref() };
        let levels = shares(spec, endpoints, callers, |endpoint| {
            let member = member_of(endpoint)?;
            let back_at = lock(&member.health).back_at(now);
            returns.extend(back_at);
            Some((member, back_at.is_none()))
        });
        let level = |sets: Weighted<_>| Level(sets.into_iter().map(|(share, set)| (share, Set::new(set))).collect());
        let levels = levels.into_iter().map(|(share, sets)| (share, level(sets))).collect();
        Self { levels, lapses: returns.into_iter().min() }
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

impl Set {
    fn new(weighted: Weighted<Arc<Member>>) -> Self {
        let is_even = weighted.windows(2).all(|pair| pair[0].0 == pair[1].0);
        let mut total = 0.0;
        let running = |(weight, member)| {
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
