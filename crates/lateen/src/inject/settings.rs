//! Where `kube-inject` gets what the webhook would know: from files, from a cluster, or from the defaults.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use lateen_api::Resource;
use lateen_inject::{Injector, Surroundings, for_revision};
use lateen_kube::Cluster;
use serde_json::Value;

use crate::cluster::ClusterArgs;

const LISTS: [(&str, &str); 2] =
    [("namespaces", "/api/v1/namespaces"), ("ProxyConfig resources", "/apis/networking.istio.io/v1beta1/proxyconfigs")];

#[derive(clap::Args)]
pub(super) struct Sources {
    /// The mesh's settings, as in the key `mesh` of the ConfigMap `istio`
    #[arg(long, visible_alias = "meshConfigFile", value_name = "FILE")]
    mesh_config_file: Option<PathBuf>,
    /// The Helm values, as in the key `values` of the ConfigMap `istio-sidecar-injector`
    #[arg(long, visible_alias = "valuesFile", value_name = "FILE")]
    values_file: Option<PathBuf>,
    /// The control plane's revision
    #[arg(long, short)]
    revision: Option<String>,
    /// The control plane's namespace in the cluster
    #[arg(long, short, visible_alias = "istioNamespace", default_value = "istio-system", value_name = "NAME")]
    istio_namespace: String,
    #[command(flatten, next_help_heading = "Take settings from a cluster, if either is given")]
    cluster: ClusterArgs,
}

pub(super) struct Settings {
    pub(super) injector: Injector,
    resources: Vec<Resource>,
}

impl Sources {
    pub(super) fn read(&self) -> Result<Settings> {
        let file = |path: &PathBuf| fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()));
        let mut values = self.values_file.as_ref().map(file).transpose()?;
        let mut mesh = self.mesh_config_file.as_ref().map(file).transpose()?;
        let mut resources = Vec::new();
        if self.cluster.is_named() {
            tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
                let cluster = self.cluster.connect().await?;
                for (text, name, key) in
                    [(&mut values, "istio-sidecar-injector", "values"), (&mut mesh, "istio", "mesh")]
                {
                    if text.is_none() {
                        *text = Some(self.installed(&cluster, name, key).await?);
                    }
                }
                for (what, path) in LISTS {
                    match list(&cluster, path).await {
                        Ok(listed) => resources.extend(listed),
                        Err(error) => {
                            eprintln!("warning: the cluster's {what} do not count, as they cannot be listed: {error}")
                        }
                    }
                }
                anyhow::Ok(())
            })?;
        }
        let mut injector = Injector::new(&values.unwrap_or_default(), &mesh.unwrap_or_default())?;
        if let Some(revision) = &self.revision {
            injector = injector.with_revision(revision);
        }
        Ok(Settings { injector, resources })
    }

    async fn installed(&self, cluster: &Cluster, name: &str, key: &str) -> Result<String> {
        let (namespace, name) =
            (&self.istio_namespace, for_revision(name, self.revision.as_deref().unwrap_or_default()));
        let mut data = cluster.config_map(namespace, &name).await?.with_context(|| {
            format!("the cluster has no ConfigMap {namespace}/{name}; install lateen, or check --revision and --istio-namespace")
        })?;
        Ok(data.remove(key).unwrap_or_default())
    }
}

async fn list(cluster: &Cluster, path: &str) -> Result<Vec<Resource>> {
    Ok(resources_in(&cluster.client().request_text(http::Request::get(path).body(Vec::new())?).await?))
}

fn resources_in(json: &str) -> Vec<Resource> {
    let manifests = lateen_api::parse(json.as_bytes()).unwrap_or_default();
    manifests.resources.into_iter().map(|located| located.resource).collect()
}

impl Settings {
    /// A Namespace or ProxyConfig that is applied with the workloads counts as if it were in the cluster.
    pub(super) fn learn_from(&mut self, document: &Value, default_namespace: &str) {
        if document["kind"] == "Namespace" || document["kind"] == "ProxyConfig" {
            let mut document = document.clone();
            if let Some(Value::Object(metadata)) = document.get_mut("metadata") {
                metadata.entry("namespace").or_insert(default_namespace.into());
            }
            for resource in resources_in(&document.to_string()) {
                self.resources.retain(|old| old.id() != resource.id());
                self.resources.push(resource);
            }
        }
    }

    pub(super) fn surroundings(&self, namespace: &str) -> Surroundings {
        let mut surroundings = Surroundings { namespace: namespace.into(), ..Surroundings::default() };
        for resource in &self.resources {
            match resource {
                Resource::Namespace(found) if found.meta.name == namespace => {
                    surroundings.labels.clone_from(&found.meta.labels);
                    surroundings.annotations.clone_from(&found.meta.annotations);
                }
                Resource::ProxyConfig(config) => surroundings.proxy_configs.push(config.clone()),
                _ => {}
            }
        }
        surroundings
    }
}
