//! The workload that a pod belongs to, which names it in metrics and logs.

use lateen_api::Text;
use lateen_api::kube::{CANONICAL_NAME, CANONICAL_REVISION, controller_above};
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

    pub(crate) fn of_pod(pod: &Pod) -> Self {
        let field = |name| pod.metadata.rest.get(name).unwrap_or(&Value::Null);
        let references = field("ownerReferences").as_array().into_iter().flatten();
        let controller =
            references.filter(|_| !text(field("generateName")).is_empty()).find(|owner| owner["controller"] == true);
        let Some(controller) = controller else { return Self::new("v1", "Pod", text(field("name"))) };
        let (kind, name) = (text(&controller["kind"]), text(&controller["name"]));
        let above = controller_above(kind, name, |key| pod.label(key));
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
        for (keys @ [canonical, ..], fallback) in [(CANONICAL_NAME, name), (CANONICAL_REVISION, "latest")] {
            let mut written = keys.into_iter().filter_map(|key| pod.label(key));
            let value = written.find(|value| !value.is_empty()).unwrap_or(fallback).into();
            pod.metadata.labels.insert(canonical.into(), value);
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
