//! From what both ends of each call report to one line for each caller and service.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Amounts, Node, Outcome, Rate, Traffic};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Edge {
    pub source: Node,
    pub service: Node,
    pub host: String,
    pub is_tcp: bool,
    /// Requests or connections a second.
    pub rate: f64,
    pub tcp_bytes: f64,
    /// The commonest first.
    pub failures: Vec<Failure>,
    /// The share of calls that ended in an error, which a client's own mistake is not.
    pub errors: f64,
    /// In milliseconds.
    pub p50: Option<f64>,
    pub p99: Option<f64>,
    /// The share of calls under mutual TLS, as servers report it. A caller never reports plaintext.
    pub mutual_tls: Option<f64>,
    /// A pod at the source, as [`ServiceQuery`](crate::report::ServiceQuery) takes it.
    pub caller: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Failure {
    #[serde(flatten)]
    pub outcome: Outcome,
    pub share: f64,
    pub is_error: bool,
}

impl Outcome {
    fn is_success(&self) -> bool {
        self.status.map_or(self.flags.is_empty(), |status| (100..400).contains(&status))
            && self.grpc_status.is_none_or(|status| status == 0)
    }

    fn is_error(&self) -> bool {
        /// Unknown, deadline exceeded, unimplemented, internal, unavailable and data loss.
        const SERVERS_FAULT: [u8; 6] = [2, 4, 12, 13, 14, 15];
        let is_by_proxy = self.flags.split(',').any(|flag| !matches!(flag, "" | "DI"));
        !self.is_success()
            && (is_by_proxy
                || self.status.is_some_and(|status| !(100..500).contains(&status))
                || self.grpc_status.is_some_and(|status| SERVERS_FAULT.contains(&status)))
    }
}

impl Traffic {
    /// A caller's own report counts where there is one, since it has the calls that never arrived.
    pub fn edges(&self) -> Vec<Edge> {
        let services = self.services_of_workloads();
        let mut groups = BTreeMap::<_, Vec<&Rate>>::new();
        for rate in &self.rates {
            let source = services.get(&rate.flow.source).copied().unwrap_or(&rate.flow.source);
            groups.entry((source, &rate.flow.service, rate.flow.protocol == "tcp")).or_default().push(rate);
        }
        groups.into_iter().map(|((source, service, is_tcp), rates)| edge(source, service, is_tcp, &rates)).collect()
    }

    /// A workload that serves is shown as its service, so that calls form chains.
    fn services_of_workloads(&self) -> BTreeMap<&Node, &Node> {
        let mut services = BTreeMap::new();
        let flows = self.rates.iter().map(|rate| &rate.flow);
        for flow in flows.filter(|it| !it.backend.namespace.is_empty() && it.backend.namespace == it.service.namespace)
        {
            let chosen = services.entry(&flow.backend).or_insert(&flow.service);
            *chosen = std::cmp::min_by_key(*chosen, &flow.service, |service| (*service != &flow.backend, *service));
        }
        services
    }
}

fn edge(source: &Node, service: &Node, is_tcp: bool, rates: &[&Rate]) -> Edge {
    let (by_servers, by_callers): (Vec<&Rate>, Vec<_>) = rates.iter().partition(|rate| rate.flow.by_server);
    let counted = if by_callers.is_empty() { &by_servers } else { &by_callers };
    let (mut total, mut outcomes) = (Amounts::default(), BTreeMap::<_, f64>::new());
    for rate in counted {
        total.add(&rate.amounts, 1.0);
        *outcomes.entry(&rate.flow.outcome).or_default() += rate.amounts.calls;
    }
    let failed = outcomes.into_iter().filter(|(outcome, calls)| !outcome.is_success() && *calls > 0.0);
    let mut failures: Vec<_> = failed
        .map(|(it, calls)| Failure { outcome: it.clone(), share: calls / total.calls, is_error: it.is_error() })
        .collect();
    failures.sort_by(|a, b| b.share.total_cmp(&a.share));
    Edge {
        source: source.clone(),
        service: service.clone(),
        host: counted.first().map(|rate| rate.flow.host.clone()).unwrap_or_default(),
        is_tcp,
        rate: total.calls,
        tcp_bytes: total.tcp_bytes,
        errors: failures.iter().filter(|it| it.is_error).fold(0.0, |sum, it| sum + it.share),
        failures,
        p50: quantile(&total.durations, 0.5),
        p99: quantile(&total.durations, 0.99),
        mutual_tls: share_of_mutual_tls(rates),
        caller: by_callers.first().map(|rate| rate.witness.to_string()),
    }
}

fn share_of_mutual_tls(rates: &[&Rate]) -> Option<f64> {
    let amount = |wanted| {
        let chosen = rates.iter().filter(|rate| rate.flow.by_server && rate.flow.mutual_tls == Some(wanted));
        chosen.fold(0.0, |sum, rate| sum + rate.amounts.calls + rate.amounts.tcp_bytes)
    };
    let (secure, plain) = (amount(true), amount(false));
    (secure + plain > 0.0).then(|| secure / (secure + plain))
}

/// Interpolated within a bucket, as Prometheus does.
fn quantile(buckets: &BTreeMap<u64, f64>, share: f64) -> Option<f64> {
    let rank = share * buckets.values().last().filter(|total| **total > 0.0)?;
    let (mut floor, mut below) = (0.0, 0.0);
    for (&bound, &count) in buckets.iter().filter(|(bound, _)| **bound != u64::MAX) {
        let ceiling = bound as f64 / 1000.0;
        if count >= rank {
            return Some(floor + (ceiling - floor) * (rank - below) / (count - below));
        }
        (floor, below) = (ceiling, count);
    }
    Some(floor)
}

#[cfg(test)]
mod tests {
    use super::{super::Flow, *};
    use crate::report::Caller;

    fn node(name: &str) -> Node {
        Node { namespace: "shop".into(), name: name.into() }
    }

    fn rate(by_server: bool, [source, service, backend]: [&str; 3], status: u16, flags: &str, calls: f64) -> Rate {
        let flow = Flow {
            by_server,
            source: node(source),
            service: node(service),
            backend: node(backend),
            outcome: Outcome { status: Some(status), grpc_status: None, flags: flags.into() },
            mutual_tls: by_server.then_some(source != "stranger"),
            ..Flow::default()
        };
        let witness = Caller { namespace: "shop".into(), name: format!("{source}-0"), is_gateway: false };
        Rate { flow, amounts: Amounts { calls, ..Amounts::default() }, witness }
    }

    #[test]
    fn a_call_counts_once_and_has_what_each_end_knows() {
        let rates = vec![
            rate(false, ["web", "api", "api-app"], 200, "", 6.0),
            rate(false, ["web", "api", "api-app"], 404, "", 2.0),
            rate(false, ["web", "api", "unknown"], 418, "FI", 2.0),
            rate(true, ["web", "api", "api-app"], 200, "", 8.0),
            rate(true, ["stranger", "api", "api-app"], 503, "", 1.0),
            rate(false, ["api-app", "db", "db"], 200, "DI", 3.0),
        ];
        let edges = Traffic { rates, ..Traffic::default() }.edges();
        let seen: Vec<_> = edges.iter().map(|it| (&*it.source.name, it.rate, it.errors, it.mutual_tls)).collect();
        assert_eq!(seen, [("api", 3.0, 0.0, None), ("stranger", 1.0, 1.0, Some(0.0)), ("web", 10.0, 0.2, Some(1.0))]);
        assert_eq!((edges[2].failures.len(), edges[2].caller.as_deref()), (2, Some("sidecar/shop/web-0")));
    }

    #[test]
    fn quantiles_are_interpolated_and_stop_at_the_last_bound() {
        let buckets = [(1000, 0.0), (5000, 80.0), (10_000, 90.0), (u64::MAX, 100.0)].into();
        assert_eq!([0.5, 0.99].map(|share| quantile(&buckets, share)), [Some(3.5), Some(10.0)]);
        assert_eq!(quantile(&[(u64::MAX, 0.0)].into(), 0.5), None);
    }
}
