use crate::FieldPath;
use crate::check::{Checker, Flaw, Verdict, ensure, http, if_some, items, numbers};
use crate::istio::*;

/// Envoy's limits.
const MAX_RING_SIZE: u64 = 8 << 20;
const MAX_MAGLEV_TABLE_SIZE: u64 = 5_000_011;

const TOPOLOGY_LABELS: [&str; 3] =
    ["topology.kubernetes.io/region", "topology.kubernetes.io/zone", "topology.istio.io/subzone"];

pub(super) fn load_balancer(c: &mut Checker, at: &FieldPath, lb: &LoadBalancer, detects_outliers: bool) {
    c.exclusive(at, &[("simple", lb.simple.is_some()), ("consistentHash", lb.consistent_hash.is_some())]);
    c.optional(at, "consistentHash", &lb.consistent_hash, consistent_hash);
    let (locality, zones) = (&lb.locality_lb_setting, &lb.zone_aware_lb_setting);
    c.exclusive(at, &[("localityLbSetting", locality.is_some()), ("zoneAwareLbSetting", zones.is_some())]);
    c.optional(at, "localityLbSetting", locality, locality_lb);
    c.optional(at, "zoneAwareLbSetting", zones, zone_aware_lb);
    let fails_over = locality.as_ref().is_some_and(|lb| !lb.failover.is_empty() || !lb.failover_priority.is_empty());
    c.warn_if(fails_over && !detects_outliers, at, "localityLbSetting", "failover needs `outlierDetection`");
    c.exclusive(at, &[("warmup", lb.warmup.is_some()), ("warmupDurationSecs", lb.warmup_duration_secs.is_some())]);
    c.field(at, "warmupDurationSecs", if_some(lb.warmup_duration_secs, numbers::duration));
    c.optional(at, "warmup", &lb.warmup, |c, at, warmup| {
        c.field(at, "duration", numbers::duration(warmup.duration));
        c.field(at, "minimumPercent", if_some(warmup.minimum_percent, numbers::percent));
        c.require(warmup.aggression.is_none_or(|value| value > 0.0), at, "aggression", "it must be greater than 0");
    });
}

fn consistent_hash(c: &mut Checker, at: &FieldPath, hash: &ConsistentHash) {
    let keys = [
        ("httpHeaderName", hash.http_header_name.is_some()),
        ("httpCookie", hash.http_cookie.is_some()),
        ("useSourceIp", hash.use_source_ip.is_some()),
        ("httpQueryParameterName", hash.http_query_parameter_name.is_some()),
    ];
    c.exclusive(at, &keys);
    c.field(at, "httpHeaderName", if_some(hash.http_header_name.as_deref(), http::read_header_name));
    c.field(at, "httpQueryParameterName", if_some(hash.http_query_parameter_name.as_deref(), name));
    c.optional(at, "httpCookie", &hash.http_cookie, |c, at, cookie| {
        c.field(at, "name", name(&cookie.name));
        c.field(at, "path", http::line(&cookie.path));
        c.field(at, "ttl", if_some(cookie.ttl, numbers::duration_or_zero));
        c.each(at, "attributes", &cookie.attributes, |c, at, attribute| {
            c.field(at, "name", name(&attribute.name));
            c.field(at, "value", http::line(&attribute.value));
        });
        c.unique(at, "attributes", &cookie.attributes, "name", |attribute| Some(&attribute.name));
    });

    let has_old_size = hash.minimum_ring_size != 0;
    let algorithms =
        [("ringHash", hash.ring_hash.is_some()), ("maglev", hash.maglev.is_some()), ("minimumRingSize", has_old_size)];
    c.exclusive(at, &algorithms);
    c.warn_if(has_old_size, at, "minimumRingSize", "this is deprecated; use `ringHash.minimumRingSize`");
    c.field(at, "minimumRingSize", numbers::within(hash.minimum_ring_size, 0..=MAX_RING_SIZE));
    c.optional(at, "ringHash", &hash.ring_hash, |c, at, ring| {
        c.field(at, "minimumRingSize", numbers::within(ring.minimum_ring_size, 0..=MAX_RING_SIZE));
    });
    c.optional(at, "maglev", &hash.maglev, |c, at, maglev| c.field(at, "tableSize", table_size(maglev.table_size)));
}

fn name(text: &str) -> Verdict {
    numbers::length(text, 1..=usize::MAX)?;
    http::line(text)
}

fn table_size(size: u64) -> Verdict {
    let is_prime = |number: u64| (2..=number.isqrt()).all(|divisor| !number.is_multiple_of(divisor));
    numbers::within(size, 2..=MAX_MAGLEV_TABLE_SIZE - 1)?;
    ensure(is_prime(size), || {
        let smaller = (2..size).rfind(|number| is_prime(*number)).unwrap_or(2);
        Flaw::new(format!("{size} is not a prime number")).help(format!("use {smaller}"))
    })
}

pub(crate) fn locality_lb(c: &mut Checker, at: &FieldPath, lb: &LocalityLbSetting) {
    c.exclusive(at, &[("distribute", !lb.distribute.is_empty()), ("failover", !lb.failover.is_empty())]);
    let mut sources = Vec::new();
    for (at, Distribute { from, to }) in items(at, "distribute", &lb.distribute) {
        c.field(&at, "from", locality(from, &mut sources));
        let mut targets = Vec::new();
        for (target, weight) in to {
            c.here(&at.field("to").key(target), locality(target, &mut targets).and(numbers::within(*weight, 1..=100)));
        }
        let total: u64 = to.values().copied().map(u64::from).sum();
        c.field(&at, "to", ensure(total == 100, || Flaw::new(format!("the weights add up to {total}, not 100"))));
    }
    c.each(at, "failover", &lb.failover, failover);
    if !lb.failover.is_empty() {
        c.strings(at, "failoverPriority", &lb.failover_priority, |label| {
            not_topology(label, "together with `failover`")
        });
    }
}

pub(crate) fn zone_aware_lb(c: &mut Checker, at: &FieldPath, lb: &ZoneAwareLbSetting) {
    c.each(at, "failover", &lb.failover, failover);
    c.strings(at, "failoverPriority", &lb.failover_priority, |label| not_topology(label, "in zone-aware balancing"));
    c.require(lb.min_cluster_size != Some(0), at, "minClusterSize", "it must be at least 1");
}

fn not_topology(label: &str, when: &str) -> Verdict {
    ensure(!TOPOLOGY_LABELS.contains(&label), || Flaw::new(format!("a topology label cannot be a priority {when}")))
}

fn failover(c: &mut Checker, at: &FieldPath, Failover { from, to }: &Failover) {
    for (name, region) in [("from", from), ("to", to)] {
        c.field(at, name, ensure(!region.contains(['/', '*']), || Flaw::not(region, "the name of one region")));
    }
    c.require(from != to, at, "to", "a region cannot fail over to itself");
}

/// Checks a pattern like `region/zone/*`, which must not overlap the `earlier` ones, and adds it to them.
fn locality<'a>(pattern: &'a str, earlier: &mut Vec<Vec<&'a str>>) -> Verdict {
    let mut parts: Vec<_> = pattern.split('/').collect();
    parts.pop_if(|last| *last == "*");
    let is_valid = parts.len() <= 3 && parts.iter().all(|part| !part.is_empty() && !part.contains('*'));
    ensure(is_valid, || Flaw::not(pattern, "a locality").help("write it like `region/zone/subzone` or `region/*`"))?;
    // A lone `*` may follow the others, as their fallback.
    let overlaps =
        earlier.iter().any(|other| parts.starts_with(other) || (!parts.is_empty() && other.starts_with(&parts)));
    earlier.push(parts);
    ensure(!overlaps, || Flaw::new("this locality overlaps another"))
}
