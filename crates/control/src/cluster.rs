//! What a control plane does only on Kubernetes.

use std::sync::mpsc::Sender;

use lateen_api::Resource;
use lateen_ca::{Ca, Platform};
use lateen_kube::{Changes, Cluster, Duties, Progress, Replica, Revision};
use prometheus_client::registry::Registry;
use tokio::{sync::mpsc, task::JoinSet};

use crate::{
    Args,
    driver::{ClusterWork, Message},
    ledger::Ledger,
    plane::{listen, trust_domain},
    reviews::Reviews,
    webhook::{Injection, Webhooks},
};

/// A cluster that has been read once.
pub(crate) struct Synced {
    cluster: Cluster,
    replica: Replica,
    changes: Changes,
    progress: mpsc::UnboundedReceiver<Progress>,
}

impl Synced {
    pub(crate) async fn new(
        args: &Args,
        messages: &Sender<Message>,
    ) -> anyhow::Result<(Self, Vec<Resource>, Platform, ClusterWork)> {
        let cluster = Cluster::connect(args.kubeconfig.as_deref()).await?;
        let revision = args.revision();
        let (mut updates, changes) = cluster.sync(&revision).await?;
        cluster.check_rights(&revision).await?;

        let (outbox, progress) = mpsc::unbounded_channel();
        let mut ledger = Ledger::new(outbox);
        updates.iter_mut().for_each(|update| ledger.arrive(update));
        let resources: Vec<_> = updates.into_iter().filter_map(|update| update.resource).collect();
        let stored = match args.ca.ca_dir {
            Some(_) => None,
            None => Some(cluster.authority(&revision, &trust_domain(&resources)).await?),
        };
        let platform =
            Platform { reviewers: vec![cluster.token_reviewer(args.ca.token_audience.clone())], stored, nodes: None };
        let work = ClusterWork { ledger, reviews: Reviews::new(cluster.clone(), messages.clone()) };
        Ok((Self { cluster, replica: replica(revision), changes, progress }, resources, platform, work))
    }

    /// Opens the webhooks' port, and starts to follow the cluster and to write to it.
    pub(crate) fn run(
        self,
        args: &Args,
        ca: &Ca,
        messages: Sender<Message>,
        registry: &mut Registry,
        background: &mut JoinSet<()>,
    ) -> anyhow::Result<Duties> {
        let Self { cluster, replica, mut changes, progress } = self;
        let webhooks = Webhooks::new(Injection::new(&cluster, &replica.revision, changes.known()), registry);
        let names = args.server_names();
        let tls = ca.webhook_config(&names.iter().map(String::as_str).collect::<Vec<_>>())?;
        background.spawn(webhooks.serve(listen(args.webhook_addr)?, tls));
        let duties = cluster.take_duties(&replica, ca, changes.known(), progress);
        background.spawn(async move {
            while changes.next().await.is_some_and(|batch| messages.send(Message::Cluster(batch)).is_ok()) {}
            tracing::error!("the cluster is no longer watched");
            drop(messages.send(Message::Stop));
        });
        Ok(duties)
    }
}

fn replica(revision: Revision) -> Replica {
    let [name, uid] = ["POD_NAME", "POD_UID"].map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()));
    Replica { revision, name: name.unwrap_or_else(|| format!("{:016x}", fastrand::u64(..))), uid }
}
