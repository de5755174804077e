//! What runs in a cluster, by revision and image.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::{ListParams, ResourceExt};

use super::Installer;
use super::api::for_each;
use crate::object::{COMPONENT, DEFAULT, REVISION};

/// Pods that are alike.
pub struct Running {
    pub revision: String,
    pub image: String,
    pub pods: usize,
}

impl Installer {
    pub async fn control_planes(&self) -> Result<Vec<Running>> {
        self.running(&format!("{COMPONENT}=control"), "discovery").await
    }

    /// Istio's too.
    pub async fn proxies(&self) -> Result<Vec<Running>> {
        // Injection gives every pod this label.
        self.running("service.istio.io/canonical-name", "istio-proxy").await
    }

    async fn running(&self, labels: &str, container: &str) -> Result<Vec<Running>> {
        let mut counts = BTreeMap::<_, usize>::new();
        let filter = ListParams::default().labels(labels).fields("status.phase!=Succeeded,status.phase!=Failed");
        for_each(&Api::<Pod>::all(self.client.clone()), filter, |pod| {
            // A proxy's label may be a tag, but its annotation is the revision that injected it.
            let revision = pod.annotations().get(REVISION).or(pod.labels().get(REVISION)).cloned();
            let spec = pod.spec.filter(|_| pod.metadata.deletion_timestamp.is_none()).unwrap_or_default();
            let mut containers = spec.containers.into_iter().chain(spec.init_containers.unwrap_or_default());
            if let Some(image) = containers.find(|it| it.name == container).and_then(|it| it.image) {
                *counts.entry((revision.unwrap_or(DEFAULT.into()), image)).or_default() += 1;
            }
        })
        .await?;
        Ok(counts.into_iter().map(|((revision, image), pods)| Running { revision, image, pods }).collect())
    }
}
