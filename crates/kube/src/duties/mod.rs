//! What a control plane writes to its cluster. Every replica serves, and Leases pick the ones that write.
//!
//! The revisions in a namespace share one Lease, for what they share: the root's ConfigMaps, and the status of
//! resources that name no revision. Each has another for its webhooks, its waypoints and the resources that name it.

mod bundles;
mod deployer;
mod election;
mod rewrites;
mod roots;
mod status;

use std::time::Duration;

use kube::Api;
use lateen_ca::Ca;
pub(crate) use roots::ROOT_CONFIG_MAP;
pub use status::Progress;
use tokio::{
    sync::{mpsc, watch},
    task::JoinSet,
};

use crate::{Cluster, Known, Revision, calls::LONGEST_PAUSE};
use election::Election;
use status::Replicas;

/// Lets a watch catch up with our own writes, and changes gather.
const SETTLE: Duration = Duration::from_millis(100);
/// A write that was given up on gets another chance.
const RECHECK: Duration = Duration::from_secs(60);

/// One process of a revision.
#[derive(Clone, Debug)]
pub struct Replica {
    pub revision: Revision,
    pub name: String,
    /// Its Pod's, so that its Lease goes with it.
    pub uid: Option<String>,
}

pub struct Duties {
    tasks: JoinSet<()>,
    elections: [Election; 2],
    replicas: Replicas,
}

impl Cluster {
    pub fn take_duties(
        &self,
        replica: &Replica,
        ca: &Ca,
        known: watch::Receiver<Known>,
        progress: mpsc::UnboundedReceiver<Progress>,
    ) -> Duties {
        let Replica { revision, name, .. } = replica;
        let leases = Api::namespaced(self.client(), &revision.namespace);
        let elections = ["lateen-leader".into(), format!("lateen-leader-{}", revision.name)]
            .map(|lease| Election::new(leases.clone(), lease, name.clone()));
        let mut tasks = JoinSet::new();
        let [leads_all, leads_revision] = elections.clone().map(|election| {
            let (outcome, leads) = watch::channel(false);
            tasks.spawn(election.run(outcome));
            leads
        });
        let replicas = Replicas::new(leases, replica.clone());
        tasks.spawn(deployer::run(self.client(), revision.clone(), known.clone(), leads_revision.clone()));
        tasks.spawn(roots::run(self.client(), ca.clone(), known, leads_all.clone()));
        for kind in bundles::KINDS {
            tasks.spawn(bundles::run(self.client(), kind, revision.clone(), ca.clone(), leads_revision.clone()));
        }
        tasks.spawn(status::run(self.client(), replicas.clone(), progress, leads_all, leads_revision));
        Duties { tasks, elections, replicas }
    }
}

impl Duties {
    /// Stops writing, and lets another replica take over at once.
    pub async fn hand_over(mut self) {
        self.tasks.shutdown().await;
        let [shared, own] = &self.elections;
        tokio::join!(shared.resign(), own.resign(), self.replicas.withdraw());
    }
}

/// Waits between two passes over what a leader keeps in order.
async fn rest(has_failed: bool, news: impl Future<Output = ()>) {
    if has_failed {
        tokio::time::sleep(LONGEST_PAUSE / 5).await;
    } else {
        drop(tokio::time::timeout(RECHECK, news).await);
    }
    tokio::time::sleep(SETTLE).await;
}
