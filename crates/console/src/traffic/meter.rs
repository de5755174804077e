//! Turns proxies' counters into rates over the last seconds.

use std::{
    collections::{BTreeMap, VecDeque},
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use futures_util::{StreamExt, stream};
use tokio::{
    net::TcpStream,
    time::{Instant, sleep_until, timeout},
};

use super::{
    Amounts, Flow, Rate, Traffic,
    exposition::{self, Counts},
};
use crate::report::Caller;

const METRICS_PORT: u16 = 15090;
/// Envoy then leaves out its own statistics, of which it has a hundred for each service.
const METRICS_PATH: &str = "/stats/prometheus?filter=istio";
const MAX_PAGE_BYTES: usize = 64 << 20;
const READS_AT_ONCE: usize = 32;
const READ_TIMEOUT: Duration = Duration::from_secs(2);
/// For all proxies together. Those that are left count as unread.
const ROUND_TIMEOUT: Duration = Duration::from_secs(10);
/// However many look, proxies are read no more often.
const INTERVAL: Duration = Duration::from_millis(1500);
/// Longer than the 5 s in which Envoy's histograms stand still.
const WINDOW: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Meter {
    /// What each proxy had counted at the last reading.
    last: BTreeMap<Caller, Counts>,
    read_at: Option<Instant>,
    /// Each with its length.
    rounds: VecDeque<(Duration, Growth)>,
}

/// What was counted between two readings, and by which proxy among others.
type Growth = BTreeMap<Flow, (Amounts, Caller)>;

impl Meter {
    /// After this long without a look, what it holds is of no use.
    pub const MEMORY: Duration = Duration::from_secs(20);

    /// After a pause it reads twice, since a rate needs that.
    pub async fn traffic(&mut self, proxies: &BTreeMap<Caller, IpAddr>) -> Traffic {
        self.forget_if_idle();
        if self.read_at.is_none_or(|then| then.elapsed() >= INTERVAL) {
            self.read(proxies).await;
        }
        if let Some(first) = self.read_at.filter(|_| self.rounds.is_empty()) {
            sleep_until(first + INTERVAL).await;
            self.read(proxies).await;
        }
        let unread = proxies.keys().filter(|proxy| !self.last.contains_key(proxy)).count();
        Traffic { rates: self.rates(), proxies: proxies.len(), unread }
    }

    pub fn forget_if_idle(&mut self) {
        if self.read_at.is_some_and(|then| then.elapsed() > Self::MEMORY) {
            *self = Self::default();
        }
    }

    async fn read(&mut self, proxies: &BTreeMap<Caller, IpAddr>) {
        let started = Instant::now();
        self.take(read_all(proxies).await, started);
    }

    fn take(&mut self, readings: BTreeMap<Caller, Counts>, now: Instant) {
        let mut round = BTreeMap::new();
        for (proxy, counts) in &readings {
            let Some(earlier) = self.last.get(proxy) else { continue };
            for (flow, amounts) in counts {
                let mut growth = amounts.clone();
                // A count that has fallen has started again from nothing.
                let before =
                    earlier.get(flow).filter(|it| it.calls <= amounts.calls && it.tcp_bytes <= amounts.tcp_bytes);
                before.into_iter().for_each(|before| growth.add(before, -1.0));
                if growth.calls > 0.0 || growth.tcp_bytes > 0.0 || growth.durations.values().any(|count| *count > 0.0) {
                    round.entry(flow.clone()).or_insert((Amounts::default(), proxy.clone())).0.add(&growth, 1.0);
                }
            }
        }
        self.last = readings;
        self.rounds.extend(self.read_at.replace(now).map(|then| (now - then, round)));
        while self.rounds.iter().skip(1).map(|(length, _)| *length).sum::<Duration>() >= WINDOW {
            self.rounds.pop_front();
        }
    }

    fn rates(&self) -> Vec<Rate> {
        let seconds = self.rounds.iter().map(|(length, _)| length.as_secs_f64()).sum::<f64>();
        let mut rates = BTreeMap::new();
        for (flow, (amounts, witness)) in self.rounds.iter().rev().flat_map(|(_, round)| round) {
            let new = || Rate { flow: flow.clone(), amounts: Amounts::default(), witness: witness.clone() };
            rates.entry(flow).or_insert_with(new).amounts.add(amounts, seconds.recip());
        }
        rates.into_values().collect()
    }
}

async fn read_all(proxies: &BTreeMap<Caller, IpAddr>) -> BTreeMap<Caller, Counts> {
    let reads = proxies.clone().into_iter().map(|(proxy, address)| async move {
        let page = async {
            let socket = TcpStream::connect(SocketAddr::new(address, METRICS_PORT)).await?;
            lateen_web::fetch(socket, METRICS_PATH, MAX_PAGE_BYTES).await
        };
        let page = timeout(READ_TIMEOUT, page).await.ok()?.ok()?;
        Some((proxy, exposition::read(&String::from_utf8_lossy(&page))))
    });
    let readings = stream::iter(reads).buffer_unordered(READS_AT_ONCE).filter_map(std::future::ready);
    readings.take_until(tokio::time::sleep(ROUND_TIMEOUT)).collect().await
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The calls a second after these rounds, two seconds apart, of each pod's count.
    fn rate(rounds: &[&[(&str, f64)]]) -> f64 {
        let (mut meter, start) = (Meter::default(), Instant::now());
        for (number, round) in (0..).zip(rounds) {
            let readings = round.iter().map(|(name, calls)| {
                let pod = Caller { namespace: "shop".into(), name: (*name).into(), is_gateway: false };
                (pod, [(Flow::default(), Amounts { calls: *calls, ..Amounts::default() })].into())
            });
            meter.take(readings.collect(), start + Duration::from_secs(2 * number));
        }
        meter.rates().iter().map(|rate| rate.amounts.calls).sum()
    }

    #[test]
    fn pods_that_come_go_or_restart_do_not_distort_a_rate() {
        assert_eq!(rate(&[&[("a", 100.0)], &[("a", 110.0)]]), 5.0);
        assert_eq!(rate(&[&[("a", 100.0), ("gone", 900.0)], &[("a", 110.0), ("new", 500.0)]]), 5.0);
        assert_eq!(rate(&[&[("a", 100.0)], &[("a", 10.0)]]), 5.0);
    }

    #[test]
    fn a_burst_leaves_the_window() {
        let rounds: Vec<&[_]> = [&[("a", 0.0)][..]].into_iter().chain([&[("a", 50.0)][..]; 6]).collect();
        assert_eq!([rate(&rounds[..6]), rate(&rounds)], [5.0, 0.0]);
    }
}
