//! The resources in force.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use lateen_api::kube::{Service, Workload};
use lateen_api::mesh::MeshConfig;
use lateen_api::{Kind, Labels, Object, Resource, ResourceId, Text};
use lateen_files::Change;

use super::settings::Settings;

pub(super) struct Runnable {
    pub(super) object: Arc<Object<Workload>>,
    pub(super) settings: Settings,
}

#[derive(Default)]
pub(crate) struct Manifests {
    resources: BTreeMap<ResourceId, Resource>,
    workloads: BTreeMap<ResourceId, Runnable>,
}

impl Manifests {
    /// A workload with an error stays as it was, as when the API server refuses an update.
    pub(crate) fn apply(&mut self, change: &Change) -> Result<()> {
        match change {
            Change::Put(resource @ Resource::Workload(object)) => {
                let refusal = || format!("{} is not applied", resource.id().to_string().escape_debug());
                ensure!(object.errors().next().is_none(), refusal());
                let settings = Settings::read(object).with_context(refusal)?;
                self.workloads.insert(resource.id(), Runnable { object: object.clone(), settings });
            }
            Change::Put(resource) => drop(self.resources.insert(resource.id(), resource.clone())),
            Change::Remove(id) => drop((self.resources.remove(id), self.workloads.remove(id))),
        }
        Ok(())
    }

    pub(super) fn workloads(&self) -> impl Iterator<Item = &Runnable> {
        self.workloads.values()
    }

    /// In the order of their ids.
    pub(crate) fn resources(&self) -> impl Iterator<Item = &Resource> {
        self.resources.values()
    }

    pub(super) fn services(&self) -> impl Iterator<Item = &Object<Service>> {
        self.resources().filter_map(|resource| if let Resource::Service(it) = resource { Some(&**it) } else { None })
    }

    pub(super) fn get(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Resource> {
        self.resources.get(&ResourceId { kind, namespace: namespace.into(), name: name.into() })
    }

    /// `None` if the Namespace is not declared.
    pub(super) fn namespace_labels(&self, namespace: &Text) -> Option<&Labels> {
        self.get(Kind::Namespace, "", namespace).map(|namespace| &namespace.meta().labels)
    }

    pub(super) fn mesh(&self) -> Arc<Object<MeshConfig>> {
        match self.get(Kind::MeshConfig, "istio-system", "istio") {
            Some(Resource::MeshConfig(mesh)) => mesh.clone(),
            _ => Arc::default(),
        }
    }

    /// The mesh settings as a proxy reads them from its file.
    pub(super) fn mesh_file(&self) -> String {
        match self.get(Kind::ProxyDefaults, "istio-system", "istio") {
            Some(Resource::ProxyDefaults(defaults)) => {
                serde_json::json!({"defaultConfig": defaults.spec.0}).to_string()
            }
            _ => r#"{"defaultConfig":null}"#.into(),
        }
    }
}
