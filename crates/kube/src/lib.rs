//! What talks to a Kubernetes API server. The control plane knows kube-rs only through it.
//!
//! Objects are not decoded here. They go as JSON through the same parser as files do, so the two sources cannot differ.

mod authority;
mod calls;
mod collection;
mod duties;
mod follow;
mod known;
mod object;
mod pods;
mod revision;
mod rights;
mod snapshot;
mod tokens;
mod visit;
mod watch;
mod waypoints;

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, Result, anyhow};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api,
    config::{Config, KubeConfigOptions, Kubeconfig},
};
use lateen_api::{Kind, Resource, ResourceId};
use lateen_ca::TokenReviewer;
use tokio::{sync::mpsc, task::JoinSet};
use watch::News;

pub use calls::{Failure, promptly};
pub use duties::{Duties, Progress, Replica};
pub use follow::{Followed, follow};
pub use known::{Known, Setting};
pub use object::Record;
pub use pods::PodFacts;
pub use revision::Revision;
pub use snapshot::{Snapshot, Unreachable};
pub use visit::CONTROL_PLANES;
pub use waypoints::Waypoint;

/// A resource's new content, or its removal.
pub struct Update {
    pub id: ResourceId,
    pub resource: Option<Resource>,
    /// For a resource that has a status.
    pub record: Option<Box<Record>>,
    /// False if only its status or metadata has changed.
    pub is_edit: bool,
}

/// Somebody to act as.
pub struct Impersonation {
    pub user: String,
    pub groups: Vec<String>,
    pub uid: Option<String>,
}

#[derive(Clone)]
pub struct Cluster {
    client: kube::Client,
    address: String,
}

impl Cluster {
    /// Without a kubeconfig, it is the cluster that this pod runs in.
    pub async fn connect(kubeconfig: Option<&Path>) -> Result<Self> {
        let config = match kubeconfig {
            Some(path) => {
                let read = async {
                    Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &KubeConfigOptions::default()).await
                };
                read.await.with_context(|| format!("cannot use the kubeconfig `{}`", path.display()))?
            }
            None => Config::incluster().context("this is not a pod in a cluster; give --config or --kubeconfig")?,
        };
        Self::of(config)
    }

    /// The cluster that kubectl would talk to, given these flags.
    pub async fn for_user(
        kubeconfig: Option<&Path>,
        context: Option<&str>,
        other: Option<Impersonation>,
    ) -> Result<Self> {
        let options = KubeConfigOptions { context: context.map(Into::into), ..KubeConfigOptions::default() };
        let read = async {
            let file = kubeconfig.map_or_else(Kubeconfig::read, Kubeconfig::read_from)?;
            Config::from_custom_kubeconfig(file, &options).await
        };
        // These errors' messages already have their causes.
        let mut config = read
            .await
            .map_err(|error| anyhow!("cannot find a cluster ({error}); set KUBECONFIG, or give --kubeconfig"))?;
        if let Some(Impersonation { user, groups, uid }) = other {
            let info = &mut config.auth_info;
            (info.impersonate, info.impersonate_groups, info.impersonate_uid) = (Some(user), Some(groups), uid);
        }
        Self::of(config)
    }

    fn of(config: Config) -> Result<Self> {
        Ok(Self { address: config.cluster_url.to_string(), client: config.try_into()? })
    }

    pub fn client(&self) -> kube::Client {
        self.client.clone()
    }

    /// A ConfigMap's data, if it exists.
    pub async fn config_map(&self, namespace: &str, name: &str) -> Result<Option<BTreeMap<String, String>>> {
        let found = Api::<ConfigMap>::namespaced(self.client(), namespace).get_opt(name).await;
        let found =
            found.with_context(|| format!("cannot read the ConfigMap {namespace}/{name} at {}", self.address))?;
        Ok(found.map(|map| map.data.unwrap_or_default()))
    }

    /// Accepts the tokens that the cluster has issued to pods, for one of the `audiences`.
    pub fn token_reviewer(&self, audiences: Vec<String>) -> Box<dyn TokenReviewer> {
        Box::new(tokens::Reviewer::new(self.client.clone(), audiences))
    }

    /// Returns when every kind has been listed. It waits for an API server that is down, but fails if a kind may not
    /// be read or the mesh's settings cannot be: either may hold a rule that denies something.
    pub async fn sync(&self, revision: &Revision) -> Result<(Vec<Update>, Changes)> {
        tracing::info!("reading resources from {}", self.address);
        let (outbox, inbox) = mpsc::unbounded_channel();
        let mut changes = Changes { inbox, watches: JoinSet::new(), known: Default::default() };
        // The mesh's settings are one of the ConfigMaps.
        for kind in Kind::ALL.iter().filter(|kind| **kind != Kind::MeshConfig) {
            changes.watches.spawn(watch::run(self.client.clone(), *kind, revision.clone(), outbox.clone()));
        }
        let (mut resources, mut lacking) = (BTreeMap::new(), Vec::new());
        let mut unlisted = changes.watches.len();
        while unlisted > 0 {
            match changes.inbox.recv().await.context("the watches have stopped")? {
                News::Changes(batch) => {
                    resources.extend(changes.noted(batch).into_iter().map(|it| (it.id.clone(), it)))
                }
                News::Listed => unlisted -= 1,
                News::NotInstalled(name) => {
                    lacking.push(name);
                    unlisted -= 1;
                }
                News::Unusable(error) => return Err(error),
            }
        }
        if !lacking.is_empty() {
            lacking.sort();
            tracing::warn!("these CRDs are not installed, and will be read once they are: {}", lacking.join(", "));
        }
        Ok((resources.into_values().filter(|it| it.resource.is_some()).collect(), changes))
    }
}

/// Dropping it stops the watches.
pub struct Changes {
    inbox: mpsc::UnboundedReceiver<News>,
    watches: JoinSet<()>,
    known: tokio::sync::watch::Sender<Known>,
}

impl Changes {
    /// It is current as long as [`Self::next`] is called.
    pub fn known(&self) -> tokio::sync::watch::Receiver<Known> {
        self.known.subscribe()
    }

    fn noted(&self, batch: Vec<Update>) -> Vec<Update> {
        self.known.send_if_modified(|known| batch.iter().fold(false, |any, update| known.take(update) | any));
        batch
    }

    /// A relisted kind comes as one batch. `None` if a watch has died, after which what is held would grow stale.
    pub async fn next(&mut self) -> Option<Vec<Update>> {
        loop {
            let news = tokio::select! {
                news = self.inbox.recv() => news?,
                _ = self.watches.join_next() => return None,
            };
            match news {
                News::Changes(batch) => return Some(self.noted(batch)),
                News::Unusable(error) => tracing::error!("what was read before stays in use: {error:#}"),
                News::Listed | News::NotInstalled(_) => {}
            }
        }
    }
}
