//! The few resources that the webhooks and the leader's duties read, apart from the compiler.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use lateen_api::{
    Kind, Meta, Object, Resource, ResourceId, Text, gateway_api::Gateway, istio::ProxyConfig, kube::Namespace,
    mesh::MeshConfig,
};

use crate::{
    Cluster, Revision, Update,
    follow::{Followed, follow, named, only},
};

#[derive(Default)]
pub struct Known {
    pub namespaces: BTreeMap<Text, Arc<Object<Namespace>>>,
    pub proxy_configs: BTreeMap<ResourceId, Arc<Object<ProxyConfig>>>,
    /// With their UIDs.
    pub(crate) gateways: BTreeMap<ResourceId, (Arc<Object<Gateway>>, String)>,
    mesh: Arc<Object<MeshConfig>>,
}

impl Known {
    /// Says whether the update concerns it.
    pub(crate) fn take(&mut self, Update { id, resource, record, .. }: &Update) -> bool {
        match (id.kind, resource.clone()) {
            (_, Some(Resource::Namespace(object))) => drop(self.namespaces.insert(id.name.clone(), object)),
            (_, Some(Resource::ProxyConfig(object))) => drop(self.proxy_configs.insert(id.clone(), object)),
            (_, Some(Resource::MeshConfig(object))) => self.mesh = object,
            (_, Some(Resource::KubeGateway(object))) => {
                let uid = record.as_ref().map(|record| record.uid.clone()).unwrap_or_default();
                self.gateways.insert(id.clone(), (object, uid));
            }
            (Kind::KubeGateway, _) => drop(self.gateways.remove(id)),
            (Kind::Namespace, _) => drop(self.namespaces.remove(&id.name)),
            (Kind::ProxyConfig, _) => drop(self.proxy_configs.remove(id)),
            (Kind::MeshConfig, _) => self.mesh = Arc::default(),
            _ => return false,
        }
        true
    }

    /// Those that the discovery selectors admit, and that can still take new objects.
    pub(crate) fn mesh_namespaces(&self) -> impl Iterator<Item = &Meta> {
        let admitted =
            self.namespaces.values().filter(|it| !it.meta.deleting && self.mesh.spec.discovers(&it.meta.labels));
        admitted.map(|namespace| &namespace.meta)
    }
}

/// One key of a ConfigMap, kept current.
#[derive(Clone)]
pub struct Setting {
    map: Followed<ConfigMap>,
    key: &'static str,
}

impl Setting {
    /// Empty if the ConfigMap or the key is missing.
    pub async fn text(&self) -> String {
        only(&mut self.map.clone()).await.and_then(|map| map.data?.remove(self.key)).unwrap_or_default()
    }
}

impl Cluster {
    /// `config_map` is its name in the default revision.
    pub fn setting(&self, revision: &Revision, config_map: &str, key: &'static str) -> Setting {
        let maps = Api::namespaced(self.client(), &revision.namespace);
        Setting { map: follow(maps, named(&revision.name_of(config_map))), key }
    }
}
