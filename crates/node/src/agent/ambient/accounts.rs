//! A certificate for each account that has a pod on this node, for as long as it has one.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use anyhow::Result;
use lateen_model::Text;
use lateen_proxy::node::{Credentials, PodName};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::agent::Agent;
use crate::agent::backoff::Backoff;
use crate::agent::identity::{Application, Certificate, Identity, time_in_use};

/// The CA refuses until it has heard of a new pod, whose connections are waiting.
const FIRST_PAUSES: Duration = Duration::from_secs(1);

/// A namespace, and an account in it.
type Name = (Text, Text);

#[derive(Default)]
pub(super) struct Accounts(Mutex<BTreeMap<Name, Weak<Account>>>);

pub(super) struct Account {
    pub(super) credentials: Credentials,
    certificate: watch::Receiver<Option<Arc<Certificate>>>,
    _keeper: JoinSet<()>,
}

impl Accounts {
    pub(super) fn get(&self, agent: &Arc<Agent>, pod: &PodName) -> Arc<Account> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|_, account| account.strong_count() > 0);
        let key = (pod.namespace.clone(), pod.account.clone());
        all.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let keeper = Keeper {
                agent: agent.clone(),
                pod: pod.clone(),
                credentials: Default::default(),
                certificate: Default::default(),
            };
            let (credentials, certificate) = (keeper.credentials.subscribe(), keeper.certificate.subscribe());
            let account = Arc::new(Account { credentials, certificate, _keeper: JoinSet::from_iter([keeper.run()]) });
            all.insert(key, Arc::downgrade(&account));
            account
        })
    }

    pub(super) fn certificates(&self) -> Vec<(Name, Option<Arc<Certificate>>)> {
        let all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.iter()
            .filter_map(|(key, account)| Some((key.clone(), account.upgrade()?.certificate.borrow().clone())))
            .collect()
    }
}

struct Keeper {
    agent: Arc<Agent>,
    pod: PodName,
    credentials: watch::Sender<Option<(u64, Arc<lateen_proxy::Identity>)>>,
    certificate: watch::Sender<Option<Arc<Certificate>>>,
}

impl Keeper {
    /// It takes its roots from the proxy's own identity, and so goes through a rotation in step with that.
    async fn run(self) {
        let (mut changes, holder) = (self.agent.store.changes(), self.agent.store.holder());
        let (mut due, mut backoff, mut published) = (Instant::now(), Backoff::default(), None);
        loop {
            let own = changes.borrow_and_update().clone();
            if let Some(own) = &own {
                let is_current =
                    || self.certificate.borrow().as_ref().is_some_and(|it| it.chains_to(&own.roots.first()));
                if Instant::now() >= due || !is_current() {
                    let renewed = self.renew(own).await.inspect_err(|error| {
                        tracing::warn!(
                            "cannot get a certificate for {}/{}: {error:#}",
                            self.pod.namespace,
                            self.pod.account
                        );
                    });
                    let (wanted, left) = (
                        &self.agent.settings.certificates,
                        self.certificate.borrow().as_ref().map(|it| it.remaining()),
                    );
                    due = Instant::now()
                        + if renewed.is_ok() && is_current() {
                            backoff = Backoff::default();
                            time_in_use(left.unwrap_or_default(), wanted.grace, wanted.grace_jitter)
                        } else {
                            backoff.next(left.map_or(FIRST_PAUSES, |left| left / 4))
                        };
                }
                let material = Some((self.certificate.borrow().clone(), own.roots.clone()));
                if std::mem::replace(&mut published, material.clone()) != material {
                    self.publish(own);
                }
                // A rotation need not wait for an account that has no certificate.
                if is_current() || self.certificate.borrow().is_none() {
                    holder.uses(own.generation);
                }
            }
            tokio::select! {
                _ = changes.changed() => {}
                () = tokio::time::sleep_until(due), if own.is_some() => {}
            }
        }
    }

    async fn renew(&self, own: &Identity) -> Result<()> {
        let domain = own.certificate.trust_domain().unwrap_or(self.agent.settings.certificates.trust_domain.clone());
        let name = format!("spiffe://{domain}/ns/{}/sa/{}", self.pod.namespace, self.pod.account);
        let (certificate, _) = Application::on_behalf_of(&self.agent, name).await?.submit(&self.agent).await?;
        self.certificate.send_replace(Some(Arc::new(certificate)));
        Ok(())
    }

    fn publish(&self, own: &Identity) {
        let Some(certificate) = self.certificate.borrow().clone() else { return };
        let (chain, key, roots) = (&certificate.chain_pem, &certificate.key_pem, own.roots_pem(&self.agent.settings));
        match lateen_proxy::Identity::from_pem(chain.as_bytes(), key.as_bytes(), roots.as_bytes()) {
            Ok(identity) => self.credentials.send_modify(|current| {
                *current = Some((current.as_ref().map_or(1, |(generation, _)| generation + 1), Arc::new(identity)));
            }),
            Err(error) => {
                tracing::warn!("cannot use the certificate of {}/{}: {error}", self.pod.namespace, self.pod.account)
            }
        }
    }
}
