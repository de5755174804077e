//! The node's pods and the cluster's namespaces, for threads that block.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::{Namespace, Pod};
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, Preconditions};
use kube::runtime::watcher::Config;
use kube::{Api, Client, ResourceExt};
use lateen_kube::{Failure, Followed, follow, promptly};
use serde_json::{Value, json};
use tokio::runtime::Handle;

use crate::membership::{Membership, Scope, is_static};
use crate::message::Sandbox;

/// The kubelet hears of a pod as soon as the agent does.
const LAG: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(super) struct View {
    runtime: Handle,
    client: Client,
    scope: Scope,
    pods: Followed<Pod>,
    namespaces: Followed<Namespace>,
}

/// A pod that has not ended, with its namespace.
pub(super) struct Resident {
    pub(super) pod: Pod,
    namespace: Namespace,
    pub(super) uid: String,
}

impl Resident {
    pub(super) fn name(&self) -> String {
        format!("{}/{}", self.namespace.name_any(), self.pod.name_any())
    }
}

impl View {
    /// Returns when both have been listed.
    pub(super) async fn open(client: Client, node: &str, scope: Scope) -> Result<Self> {
        let (pods, namespaces) = (Api::<Pod>::all(client.clone()), Api::<Namespace>::all(client.clone()));
        let here = format!("spec.nodeName={node}");
        // A watch would wait in silence.
        promptly(pods.list_metadata(&ListParams::default().fields(&here).limit(1)))
            .await
            .context("cannot list pods")?;
        promptly(namespaces.list_metadata(&ListParams::default().limit(1))).await.context("cannot list namespaces")?;
        let mut pods = follow(pods, Config::default().fields(&here));
        let mut namespaces = follow(namespaces, Config::default());
        pods.wait_for(Option::is_some).await?;
        namespaces.wait_for(Option::is_some).await?;
        Ok(Self { runtime: Handle::current(), client, scope, pods, namespaces })
    }

    /// False if nothing has changed in that time.
    pub(super) fn wait(&mut self, patience: Duration) -> bool {
        self.runtime.block_on(async {
            tokio::select! {
                Ok(()) = self.pods.changed() => true,
                Ok(()) = self.namespaces.changed() => true,
                () = tokio::time::sleep(patience) => false,
            }
        })
    }

    pub(super) fn membership<'a>(&self, resident: &'a Resident) -> Membership<'a> {
        self.scope.membership(&resident.pod, &resident.namespace)
    }

    fn resident(&self, pod: &Pod) -> Option<Resident> {
        let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
        if matches!(phase, Some("Succeeded" | "Failed")) {
            return None;
        }
        let namespace = self.namespaces.borrow().as_ref()?.get(&(String::new(), pod.namespace()?))?.clone();
        Some(Resident { uid: pod.uid()?, pod: pod.clone(), namespace })
    }

    pub(super) fn residents(&self) -> Vec<Resident> {
        self.pods.borrow().iter().flat_map(BTreeMap::values).filter_map(|pod| self.resident(pod)).collect()
    }

    pub(super) fn ambient_namespaces(&self) -> Vec<String> {
        let all = self.namespaces.borrow();
        all.iter().flat_map(BTreeMap::values).filter(|it| self.scope.enrols(it)).map(ResourceExt::name_any).collect()
    }

    /// Waits a little for a pod that is not known yet.
    pub(super) fn find(&self, sandbox: &Sandbox) -> Option<Resident> {
        let (mut view, key) = (self.clone(), (sandbox.namespace.clone(), sandbox.name.clone()));
        let deadline = std::time::Instant::now() + LAG;
        loop {
            let found = self.pods.borrow().as_ref().and_then(|all| self.resident(all.get(&key)?));
            // A static pod has another UID in the cluster than on its node.
            let found = found.filter(|it| is_static(&it.pod) || sandbox.uid.as_ref().is_none_or(|uid| *uid == it.uid));
            if found.is_some() || !view.wait(deadline.checked_duration_since(std::time::Instant::now())?) {
                return found;
            }
        }
    }

    /// Sets one of the pod's `labels` or `annotations`. Through the status, which gives no right to change what a pod runs.
    pub(super) fn mark(&self, pod: &Pod, section: &str, key: &str, value: Option<&str>) -> Result<()> {
        let patch = Patch::<Value>::Merge(json!({"metadata": {"uid": pod.uid(), section: {key: value}}}));
        let (pods, name) = (self.pods_beside(pod), pod.name_any());
        self.write(pods.patch_status(&name, &PatchParams::default(), &patch))
            .with_context(|| format!("cannot set {key}"))
    }

    pub(super) fn delete(&self, pod: &Pod) -> Result<()> {
        let only_this = DeleteParams::default().preconditions(Preconditions { uid: pod.uid(), resource_version: None });
        self.write(self.pods_beside(pod).delete(&pod.name_any(), &only_this)).context("cannot delete it")
    }

    fn pods_beside(&self, pod: &Pod) -> Api<Pod> {
        Api::namespaced(self.client.clone(), &pod.namespace().unwrap_or_default())
    }

    /// A pod that has gone needs nothing.
    fn write<T>(&self, call: impl Future<Output = kube::Result<T>>) -> Result<(), Failure> {
        match self.runtime.block_on(promptly(call)) {
            Ok(_) | Err(Failure::Refused { code: 404, .. }) => Ok(()),
            Err(failure) => Err(failure),
        }
    }
}
