//! Gives the injector a pod, with the cluster's settings and the pod's surroundings.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use lateen_inject::{Injector, InvalidSettings, Outcome, Surroundings};
use lateen_kube::{Cluster, Known, Revision, Setting};
use serde_json::{Value, value::RawValue};
use tokio::sync::watch;

use super::review::Verdict;

/// A namespace and its first pod are often made in the same instant.
const NAMESPACE_PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct Injection {
    revision: String,
    values: Setting,
    mesh: Setting,
    known: watch::Receiver<Known>,
    /// The last settings that could be used, and what was made of them.
    latest: Mutex<Option<([String; 2], Arc<Injector>)>>,
}

impl Injection {
    pub(crate) fn new(cluster: &Cluster, revision: &Revision, known: watch::Receiver<Known>) -> Self {
        Self {
            revision: revision.name.clone(),
            values: cluster.setting(revision, "istio-sidecar-injector", "values"),
            mesh: cluster.setting(revision, "istio", "mesh"),
            known,
            latest: Mutex::default(),
        }
    }

    pub(super) async fn judge(&self, namespace: &str, pod: &RawValue) -> Verdict {
        let pod: Value = match serde_json::from_str(pod.get()) {
            Ok(pod) => pod,
            Err(error) => return Verdict::refused(format!("cannot read the pod: {error}")),
        };
        let injector = match self.injector().await {
            Ok(injector) => injector,
            Err(error) => return Verdict::refused(error),
        };
        match injector.inject(&pod, &self.surroundings(namespace, injector.root_namespace()).await) {
            Ok(Outcome::Injected { patch, warnings, .. }) => Verdict { refusal: None, patch: Some(patch), warnings },
            Ok(Outcome::Skipped(_)) => Verdict::default(),
            Err(refusal) => {
                let name = ["name", "generateName"].iter().find_map(|key| pod["metadata"][key].as_str());
                Verdict::refused(format!("pod {namespace}/{}: {refusal}", name.unwrap_or_default()))
            }
        }
    }

    /// Settings with errors leave the earlier ones in use.
    async fn injector(&self) -> Result<Arc<Injector>, InvalidSettings> {
        let texts = [self.values.text().await, self.mesh.text().await];
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        let injector = match latest.take() {
            Some((before, injector)) if before == texts => injector,
            before => match Injector::new(&texts[0], &texts[1]) {
                Ok(injector) => Arc::new(injector.with_revision(&self.revision)),
                Err(error) => {
                    tracing::error!("{error}");
                    before.ok_or(error)?.1
                }
            },
        };
        Ok(latest.insert((texts, injector)).1.clone())
    }

    async fn surroundings(&self, namespace: &str, root: &str) -> Surroundings {
        let mut known = self.known.clone();
        drop(
            tokio::time::timeout(NAMESPACE_PATIENCE, known.wait_for(|it| it.namespaces.contains_key(namespace))).await,
        );
        let known = known.borrow();
        let meta = known.namespaces.get(namespace).map(|it| it.meta.clone()).unwrap_or_default();
        let configs = known.proxy_configs.values().filter(|it| [namespace, root].contains(&it.meta.namespace.as_str()));
        Surroundings {
            namespace: namespace.into(),
            labels: meta.labels,
            annotations: meta.annotations,
            proxy_configs: configs.cloned().collect(),
        }
    }
}
