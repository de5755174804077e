//! What an explained call does not meet of what is expected.

use std::fmt::Display;

use super::file::Expected;
use crate::{
    explanation::{Delivery, Doubt, Fate, Outcome},
    phrases::percent,
};

/// In percentage points, so that a third can be written as 33.
const TOLERANCE: f64 = 0.5;

pub(super) fn unmet(expected: &Expected, outcomes: &[Outcome]) -> Vec<String> {
    let mut unmet = Vec::new();
    let mut require = |wish: Option<String>, holds: &dyn Fn(&Fate) -> bool| {
        unmet.extend(wish.filter(|_| !outcomes.iter().all(|it| holds(&it.fate))));
    };
    let Expected { allowed, status, workload, service, subset, port, mutual_tls, host, path, shares } = expected;
    let either = |value: &Option<bool>, yes: &str, no: &str| value.map(|it| if it { yes } else { no }.to_owned());
    // A call that fails for another reason would pass, and prove nothing about the policy.
    require(either(allowed, "that it reaches an application", "that a policy denies it"), &|fate| match fate {
        Fate::Delivered(_) => *allowed == Some(true),
        Fate::Answered { is_denied, .. } | Fate::Closed { is_denied, .. } => *is_denied && *allowed == Some(false),
        Fate::Aborted { .. } => false,
    });
    require(wish("the status", status), &|fate| status_of(fate) == *status);

    let mut delivered = |wish, holds: &dyn Fn(&Delivery) -> bool| {
        require(wish, &|fate| matches!(fate, Fate::Delivered(it) if holds(it)))
    };
    delivered(wish("the workload", workload), &|it| workload.as_ref().is_some_and(|name| is_workload(it, name)));
    delivered(wish("the service", service), &|it| service.as_ref().is_some_and(|name| is_service(it, name)));
    delivered(wish("the subset", subset), &|it| it.subset.as_deref() == subset.as_deref());
    delivered(wish("the port", port), &|it| Some(it.port) == *port);
    delivered(either(mutual_tls, "mutual TLS", "no mutual TLS"), &|it| Some(it.mutual_tls) == *mutual_tls);
    delivered(wish("the host", host), &|it| it.host.as_deref() == host.as_deref());
    delivered(wish("the path", path), &|it| it.path == *path);

    for (name, wanted) in shares {
        let share: f64 = outcomes.iter().filter(|it| is_named(&it.fate, name)).map(|it| it.share).sum();
        let is_near = (share * 100.0 - wanted).abs() <= TOLERANCE && (share > 0.0) == (*wanted > 0.0);
        unmet.extend((!is_near).then(|| format!("{wanted}% for {name}, which gets {}", percent(share + 0.0))));
    }
    unmet
}

pub(super) fn doubts(outcomes: &[Outcome]) -> Vec<Doubt> {
    let mut doubts: Vec<_> = outcomes.iter().flat_map(|it| it.doubts.iter().copied()).collect();
    doubts.sort();
    doubts.dedup();
    doubts
}

fn wish(what: &str, value: &Option<impl Display>) -> Option<String> {
    value.as_ref().map(|value| format!("{what} {value}"))
}

/// An application is taken to answer 200.
fn status_of(fate: &Fate) -> Option<u16> {
    match fate {
        Fate::Delivered(_) => Some(200),
        Fate::Answered { status, .. } => Some(*status),
        Fate::Aborted { .. } | Fate::Closed { .. } => None,
    }
}

fn is_workload(Delivery { to, .. }: &Delivery, name: &str) -> bool {
    to == name || to.split_once('/').is_some_and(|(_, own)| own == name)
}

/// A Kubernetes service may be written with as much of its domain as the user likes.
fn is_service(Delivery { service, .. }: &Delivery, name: &str) -> bool {
    let short = lateen_model::words::short_host(&format!("{}.", name.trim_end_matches('.')));
    let name = short.trim_end_matches('.');
    service.as_ref().is_some_and(|it| {
        it == name || it.split_once('.').is_some_and(|(own, rest)| own == name && !rest.contains('.'))
    })
}

fn is_named(fate: &Fate, name: &str) -> bool {
    status_of(fate).is_some_and(|status| name.parse() == Ok(status))
        || matches!(fate, Fate::Delivered(it) if it.subset.as_deref() == Some(name) || is_workload(it, name) || is_service(it, name))
}
