//! The workload that a pod belongs to, which names it in metrics and logs.

use lateen_api::Text;
use serde_json::Value;

use crate::pod::Pod;

const MAX_LABEL_BYTES: usize = 63;

pub(crate) struct Owner {
    pub(crate) api_version: Text,
    pub(crate) kind: Text,
    /// Empty for a pod with neither a name nor a controller.
    pub(crate) name: Text,
}

impl Owner {
    fn new(api_version: &str, kind: &str, name: &str) -> Self {
        Self { api_version: api_version.into(), kind: kind.into(), name: name.into() }
    }

    pub(crate) fn of_manifest(manifest: &Value) -> Self {
        Self::new(text(&manifest["apiVersion"]), text(&manifest["kind"]), text(&manifest["metadata"]["name"]))
    }

    /// A pod names only its nearest controller. The one above that is told from how it names what it makes.
    pub(crate) fn of_pod(pod: &Pod) -> Self {
        let field = |name| pod.metadata.rest.get(name).unwrap_or(&Value::Null);
        let references = field("ownerReferences").as_array().into_iter().flatten();
        let controller =
            references.filter(|_| !text(field("generateName")).is_empty()).find(|owner| owner["controller"] == true);
        let Some(controller) = controller else { return Self::new("v1", "Pod", text(field("name"))) };
        let (kind, name) = (text(&controller["kind"]), text(&controller["name"]));
        let before_hash = |label| name.strip_suffix(pod.label(label)?)?.strip_suffix('-');
        let is_time =
            |suffix: &str| (8..=10).contains(&suffix.len()) && suffix.bytes().all(|byte| byte.is_ascii_digit());
        let above = match kind {
            "ReplicaSet" => (before_hash("pod-template-hash").map(|name| ("apps/v1", "Deployment", name)))
                .or(before_hash("rollouts-pod-template-hash").map(|name| ("argoproj.io/v1alpha1", "Rollout", name))),
            "ReplicationController" => {
                pod.label("deploymentconfig").map(|name| ("apps.openshift.io/v1", "DeploymentConfig", name))
            }
            "Job" => {
                name.rsplit_once('-').filter(|(_, time)| is_time(time)).map(|(name, _)| ("batch/v1", "CronJob", name))
            }
            _ => None,
        };
        let (api_version, kind, name) = above.unwrap_or((text(&controller["apiVersion"]), kind, name));
        Self::new(api_version, kind, name)
    }

    pub(crate) fn url(&self, namespace: &str) -> String {
        let Self { api_version, kind, name } = self;
        format!("kubernetes://apis/{api_version}/namespaces/{namespace}/{}s/{name}", kind.to_lowercase())
    }

    /// Gives the pod the labels that say which service, and which version of it, it is.
    pub(crate) fn label_canonically(&self, pod: &mut Pod) {
        let name = self.name[..self.name.floor_char_boundary(MAX_LABEL_BYTES)].trim_matches(['-', '_', '.']);
        for (canonical, sources, fallback) in [
            ("service.istio.io/canonical-name", ["app.kubernetes.io/name", "app"], name),
            ("service.istio.io/canonical-revision", ["app.kubernetes.io/version", "version"], "latest"),
        ] {
            let mut written = [canonical].into_iter().chain(sources).filter_map(|key| pod.label(key));
            let value = written.find(|value| !value.is_empty()).unwrap_or(fallback).into();
            pod.metadata.labels.insert(canonical.into(), value);
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
