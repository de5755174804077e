//! Asks the cluster whether proxies' accounts may read Secrets, for as long as such a proxy is connected.

use std::{collections::BTreeMap, sync::mpsc::Sender, time::Duration};

use lateen_compile::Account;
use lateen_kube::Cluster;
use tokio::{runtime::Handle, task::JoinSet};

use crate::driver::Message;

/// How long a right that is granted or taken away may go unnoticed.
const INTERVAL: Duration = Duration::from_secs(15);

pub(crate) struct Reviews {
    cluster: Cluster,
    runtime: Handle,
    messages: Sender<Message>,
    /// How many streams each account has, and its task if it is being reviewed.
    accounts: BTreeMap<Account, (usize, JoinSet<()>)>,
}

impl Reviews {
    /// Call it within a runtime.
    pub(crate) fn new(cluster: Cluster, messages: Sender<Message>) -> Self {
        Self { cluster, runtime: Handle::current(), messages, accounts: BTreeMap::new() }
    }

    pub(crate) fn connect(&mut self, account: Account) {
        self.accounts.entry(account).or_default().0 += 1;
    }

    /// Says whether that was its last stream.
    pub(crate) fn disconnect(&mut self, account: &Account) -> bool {
        let Some((streams, _)) = self.accounts.get_mut(account) else { return false };
        *streams -= 1;
        *streams == 0 && self.accounts.remove(account).is_some()
    }

    pub(crate) fn start(&mut self, account: &Account) {
        if let Some((_, task)) = self.accounts.get_mut(account).filter(|(_, task)| task.is_empty()) {
            task.spawn_on(review(self.cluster.clone(), account.clone(), self.messages.clone()), &self.runtime);
        }
    }

    /// An answer may arrive after its last stream has closed, and would then never be renewed.
    pub(crate) fn is_running(&self, account: &Account) -> bool {
        self.accounts.get(account).is_some_and(|(_, task)| !task.is_empty())
    }
}

async fn review(cluster: Cluster, account: Account, messages: Sender<Message>) {
    let mut known = None;
    loop {
        let is_allowed = cluster.may_read_secrets(&account.namespace, &account.name).await.unwrap_or_else(|error| {
            tracing::error!("cannot review {account}: {error}");
            known.unwrap_or_default()
        });
        if known.replace(is_allowed) != Some(is_allowed) {
            if !is_allowed {
                tracing::warn!("{account} may not list Secrets, so `credentialName` gives its proxies no private key");
            }
            drop(messages.send(Message::Reviewed(account.clone(), is_allowed)));
        }
        tokio::time::sleep(INTERVAL).await;
    }
}
