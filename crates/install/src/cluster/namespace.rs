//! Namespaces are made when they are missing, and removed only when nothing else lives in them.

use std::collections::BTreeSet;

use anyhow::Result;
use kube::Discovery;
use kube::api::{DynamicObject, ListParams, ResourceExt};
use kube::discovery::{Scope, verbs};
use serde_json::json;

use super::Installer;
use super::api::{failed, for_each};
use crate::Manifest;
use crate::object::{COMPONENT, MANAGER, Object, PART_OF};

impl Installer {
    pub(super) async fn make_namespaces(&self, manifest: &Manifest) -> Result<()> {
        for name in manifest.objects.iter().filter_map(Object::namespace).collect::<BTreeSet<_>>() {
            let metadata = json!({"name": name, "labels": {PART_OF: MANAGER, COMPONENT: "base"}});
            let namespace = Object::rendered(json!({"kind": "Namespace", "metadata": metadata}))?;
            if self.current(&namespace).await?.is_none() {
                self.apply(&namespace).await?;
            }
        }
        Ok(())
    }

    /// What someone has put in a namespace, and would lose with it.
    pub(super) async fn belongings(&self, namespace: &str) -> Result<Vec<String>> {
        let discovery = Discovery::new(self.client.clone()).run_aggregated().await;
        let discovery = discovery.map_err(failed("list", "the kinds of resources"))?;
        let mut found = Vec::new();
        for (resource, traits) in discovery.groups_alphabetical().iter().flat_map(|it| it.resources_by_stability()) {
            let is_stored = traits.scope == Scope::Namespaced && traits.supports_operation(verbs::DELETE);
            if is_stored && traits.supports_operation(verbs::LIST) {
                for_each(&self.api(&resource, Some(namespace)), ListParams::default(), |object| {
                    if !is_incidental(&resource.kind, &object) {
                        found.push(format!("{} {}", resource.kind, object.name_any()));
                    }
                })
                .await?;
            }
        }
        found.sort();
        Ok(found)
    }
}

/// Kubernetes made it, or is about to remove it.
fn is_incidental(kind: &str, object: &DynamicObject) -> bool {
    let is_built_in = matches!(
        (kind, object.name_any().as_str()),
        ("Event" | "Endpoints", _) | ("ServiceAccount", "default") | ("ConfigMap", "kube-root-ca.crt")
    );
    is_built_in || object.metadata.deletion_timestamp.is_some() || !object.owner_references().is_empty()
}
