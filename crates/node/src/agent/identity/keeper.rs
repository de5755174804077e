//! Keeping the identity fresh: renewing it early, and following the trust bundle.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::request::Application;
use super::{CHAIN_FILE, Certificate, KEY_FILE, ROOTS_FILE, Roots};
use crate::agent::Agent;
use crate::agent::backoff::Backoff;

const MOUNT_POLL: Duration = Duration::from_secs(1);
/// Timers stop while a machine is suspended, but certificates go on expiring.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);
/// No setting makes the agent call the CA in a tight loop.
const SHORTEST_USE: Duration = Duration::from_millis(100);

pub(crate) async fn keep(agent: Arc<Agent>) {
    match &agent.settings.certificates.mounted {
        Some(folder) => follow_files(&agent, folder).await,
        None => follow_authority(&agent).await,
    }
}

async fn follow_files(agent: &Agent, folder: &Path) {
    let mut in_use = None;
    loop {
        let contents = Some([CHAIN_FILE, KEY_FILE, ROOTS_FILE].map(|name| std::fs::read(folder.join(name)).ok()));
        if contents != in_use {
            match Certificate::read(folder).and_then(|found| Ok((found, Roots::read(&folder.join(ROOTS_FILE))?))) {
                Ok((certificate, roots)) => {
                    agent.store.publish(Arc::new(certificate), roots);
                    in_use = contents;
                }
                Err(error) => tracing::warn!("{error:#}"),
            }
        }
        tokio::time::sleep(MOUNT_POLL).await;
    }
}

async fn follow_authority(agent: &Agent) {
    let mut bundles = agent.store.bundle.subscribe();
    let mut keeper = Keeper { agent, bundle: None, application: None, backoff: Backoff::default() };
    let mut due = SystemTime::now();
    loop {
        let pause = due.duration_since(SystemTime::now()).unwrap_or_default();
        tokio::select! {
            biased;
            Ok(()) = bundles.changed() => {
                keeper.bundle.clone_from(&bundles.borrow_and_update());
                if keeper.apply_bundle() == Signer::Outdated {
                    due = SystemTime::now();
                }
            }
            () = tokio::time::sleep(pause.min(LONGEST_SLEEP)) => {
                if SystemTime::now() >= due {
                    let pause = keeper.renew().await;
                    due = SystemTime::now() + pause;
                }
            }
        }
    }
}

/// Whether the certificate is from the root that now signs.
#[derive(PartialEq, Eq)]
enum Signer {
    Current,
    Outdated,
}

struct Keeper<'a> {
    agent: &'a Agent,
    bundle: Option<Roots>,
    application: Option<Application>,
    backoff: Backoff,
}

impl Keeper<'_> {
    fn apply_bundle(&self) -> Signer {
        let (Some(identity), Some(bundle)) = (self.agent.store.current(), &self.bundle) else { return Signer::Current };
        self.agent.store.publish(identity.certificate.clone(), bundle.clone());
        self.signer(&identity.certificate)
    }

    fn signer(&self, certificate: &Certificate) -> Signer {
        let is_current = self.bundle.as_ref().is_none_or(|bundle| certificate.chains_to(&bundle.first()));
        if is_current { Signer::Current } else { Signer::Outdated }
    }

    /// Returns how long to wait before the next renewal, or the next try.
    async fn renew(&mut self) -> Duration {
        let outcome = self.obtain().await;
        let remaining = self.agent.store.current().map(|identity| identity.certificate.remaining());
        match outcome {
            Ok(Signer::Current) => {
                self.backoff = Backoff::default();
                let wanted = &self.agent.settings.certificates;
                return time_in_use(remaining.unwrap_or_default(), wanted.grace, wanted.grace_jitter);
            }
            // The replica that signed and the one that sent the bundle are at different steps of a rotation.
            Ok(Signer::Outdated) => tracing::info!("the certificate is not from the trust bundle's first root"),
            Err(error) => tracing::warn!("cannot get a certificate: {error:#}"),
        }
        // Several tries must fit in what is left of the certificate's life.
        self.backoff.next(remaining.filter(|left| !left.is_zero()).map_or(Duration::MAX, |left| left / 4))
    }

    async fn obtain(&mut self) -> Result<Signer> {
        let application = match self.application.take() {
            Some(application) => application,
            None => Application::new(self.agent).await?,
        };
        let (certificate, sent_roots) = self.application.insert(application).submit(self.agent).await?;
        self.application = None;
        tracing::info!(lifetime = ?certificate.remaining(), "got a certificate");
        // An answer may be older than the bundle, and must not bring back a dropped root.
        let roots = self.bundle.clone().filter(|bundle| certificate.chains_to(bundle)).unwrap_or(sent_roots);
        let signer = self.signer(&certificate);
        self.agent.store.publish(Arc::new(certificate), roots);
        Ok(signer)
    }
}

pub(crate) fn time_in_use(lifetime: Duration, grace: f64, jitter: f64) -> Duration {
    let grace = grace + jitter * (2.0 * fastrand::f64() - 1.0);
    lifetime.mul_f64((1.0 - grace).clamp(0.0, 1.0)).max(SHORTEST_USE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn renewals_spread_around_the_grace_period() {
        let lifetime = Duration::from_secs(1000);
        let times: Vec<_> = (0..100).map(|_| time_in_use(lifetime, 0.25, 0.125).as_secs()).collect();
        assert!(times.iter().all(|time| (625..=875).contains(time)) && times.iter().any(|time| *time != times[0]));
        assert_eq!(time_in_use(lifetime, 1.0, 0.0), SHORTEST_USE);
    }
}
