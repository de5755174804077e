//! Contends for one Lease. Only this process's clock is trusted: a Lease has lapsed when it has looked the same for its
//! whole duration.

use std::time::Duration;

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use kube::{Api, api::PostParams, core::ObjectMeta};
use tokio::{sync::watch, time::Instant};

use crate::{
    calls::{Failure, promptly},
    revision::our_labels,
};

const DURATION: Duration = Duration::from_secs(15);
/// A leader that cannot renew stands down well before another may take over.
const TENURE: Duration = Duration::from_secs(8);
const INTERVAL: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(super) struct Election {
    leases: Api<Lease>,
    name: String,
    candidate: String,
}

/// A Lease's content, and when it was first seen.
type Sighting = Option<(LeaseSpec, Instant)>;

impl Election {
    pub(super) fn new(leases: Api<Lease>, name: String, candidate: String) -> Self {
        Self { leases, name, candidate }
    }

    pub(super) async fn run(self, outcome: watch::Sender<bool>) {
        let (mut seen, mut leads_until) = (None, None);
        let tell = |leads| {
            if outcome.send_if_modified(|led| std::mem::replace(led, leads) != leads) {
                tracing::info!("this replica {} the Lease {}", if leads { "holds" } else { "has lost" }, self.name);
            }
        };
        loop {
            let started = Instant::now();
            let deadline = leads_until.unwrap_or(started + TENURE);
            leads_until = match tokio::time::timeout_at(deadline, self.contend(&mut seen)).await {
                Ok(Ok(has_won)) => has_won.then_some(started + TENURE),
                Ok(Err(failure)) if failure.is_conflict() => None,
                _ => leads_until.filter(|until| Instant::now() + INTERVAL < *until),
            };
            tell(leads_until.is_some());
            tokio::time::sleep(INTERVAL).await;
        }
    }

    async fn contend(&self, seen: &mut Sighting) -> Result<bool, Failure> {
        let (found, plain) = (promptly(self.leases.get_opt(&self.name)).await?, PostParams::default());
        let held = found.as_ref().and_then(|lease| lease.spec.clone()).unwrap_or_default();
        let Some(spec) = claim(&self.candidate, held, seen, Instant::now()) else { return Ok(false) };
        match found {
            Some(lease) => {
                promptly(self.leases.replace(&self.name, &plain, &Lease { spec: Some(spec), ..lease })).await
            }
            None => {
                let (name, labels) = (Some(self.name.clone()), Some(our_labels()));
                let metadata = ObjectMeta { name, labels, ..ObjectMeta::default() };
                promptly(self.leases.create(&plain, &Lease { metadata, spec: Some(spec) })).await
            }
        }
        .map(|_| true)
    }

    /// If this fails, the Lease lapses.
    pub(super) async fn resign(&self) {
        let Ok(mut lease) = promptly(self.leases.get(&self.name)).await else { return };
        if lease.spec.as_mut().and_then(|spec| spec.holder_identity.take()).as_ref() == Some(&self.candidate) {
            drop(promptly(self.leases.replace(&self.name, &PostParams::default(), &lease)).await);
        }
    }
}

/// What to write, unless the Lease is another's.
fn claim(candidate: &str, held: LeaseSpec, seen: &mut Sighting, now: Instant) -> Option<LeaseSpec> {
    seen.take_if(|(before, _)| *before != held);
    let since = seen.get_or_insert((held.clone(), now)).1;
    let time = Some(MicroTime(Timestamp::now()));
    match held.holder_identity.as_deref().unwrap_or_default() {
        holder if holder == candidate => Some(LeaseSpec { renew_time: time, ..held }),
        holder if !holder.is_empty() && now < since + DURATION => None,
        _ => Some(LeaseSpec {
            holder_identity: Some(candidate.into()),
            lease_duration_seconds: Some(DURATION.as_secs() as i32),
            lease_transitions: Some(held.lease_transitions.map_or(0, |count| count.saturating_add(1))),
            acquire_time: time.clone(),
            renew_time: time,
            ..LeaseSpec::default()
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_is_taken_only_when_free_or_unchanged_for_its_duration() {
        let (start, seen) = (Instant::now(), &mut None);
        let held = |holder: &str, renewal| LeaseSpec {
            holder_identity: Some(holder.into()),
            renew_time: Some(MicroTime(Timestamp::from_second(renewal).unwrap())),
            ..LeaseSpec::default()
        };
        let mut wins = |spec, seconds| claim("me", spec, seen, start + Duration::from_secs(seconds)).is_some();
        assert!(!wins(held("other", 1), 0), "however old its own clock says that it is");
        assert!(!wins(held("other", 2), 14));
        assert!(!wins(held("other", 2), 28));
        assert!(wins(held("other", 2), 29));
        assert!(wins(held("", 3), 30));
        assert!(wins(held("me", 4), 31));
    }
}
