//! Looking into a cluster with a user's own rights.

use anyhow::{Context, Result, anyhow, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api,
    api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, ObjectMeta},
};
use lateen_api::{ResourceId, kube::controller_above};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::{Cluster, calls::promptly};

/// The labels of the pods that run a control plane, of any revision.
pub const CONTROL_PLANES: &str = "app=istiod,app.kubernetes.io/part-of=lateen";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

impl Cluster {
    pub fn address(&self) -> &str {
        &self.address
    }

    /// The names of the pods that run a control plane, of any revision.
    pub async fn control_planes(&self, namespace: &str) -> Result<Vec<String>> {
        let pods = self.running(namespace, ListParams::default().labels(CONTROL_PLANES)).await?;
        ensure!(!pods.is_empty(), "no control plane of lateen runs in the namespace `{namespace}` at {}", self.address);
        Ok(pods.into_iter().filter_map(|pod| pod.name).collect())
    }

    /// The pod of that name, or else those of the Deployment or other workload.
    pub async fn pods_of(&self, namespace: &str, name: &str) -> Result<Vec<String>> {
        let pods = self.running(namespace, ListParams::default().labels("service.istio.io/canonical-name")).await?;
        let pods = named(&pods, name);
        ensure!(
            !pods.is_empty(),
            "there is no running pod or workload `{name}` with a proxy in the namespace `{namespace}`"
        );
        Ok(pods)
    }

    async fn running(&self, namespace: &str, which: ListParams) -> Result<Vec<ObjectMeta>> {
        let pods = Api::<Pod>::namespaced(self.client(), namespace);
        let found = promptly(pods.list_metadata(&which.fields("status.phase=Running"))).await;
        let found = found.with_context(|| format!("cannot list the pods of `{namespace}` at {}", self.address))?;
        Ok(found.into_iter().map(|pod| pod.metadata).filter(|pod| pod.deletion_timestamp.is_none()).collect())
    }

    /// A connection to a pod's loopback, as `kubectl port-forward` makes. The API server checks the user's right to it.
    pub async fn forward(
        &self,
        namespace: &str,
        pod: &str,
        port: u16,
    ) -> Result<impl AsyncRead + AsyncWrite + Unpin + use<>> {
        let pods = Api::<Pod>::namespaced(self.client(), namespace);
        let mut ports = promptly(pods.portforward(pod, &[port])).await.map_err(|error| {
            anyhow!("cannot reach the pod {namespace}/{pod}, which needs the right to `pods/portforward`: {error}")
        })?;
        ports.take_stream(port).context("the API server has not forwarded the port")
    }

    /// As YAML, without the API server's bookkeeping.
    pub async fn manifest(&self, id: &ResourceId) -> Result<Option<String>> {
        // The oldest version, which every release of the CRDs serves.
        let version = id.kind.versions().last().copied().unwrap_or_default();
        let kind = GroupVersionKind::gvk(id.kind.group(), version, id.kind.name());
        let resource = ApiResource::from_gvk_with_plural(&kind, &id.kind.plural());
        let objects = match id.kind.is_namespaced() {
            true => Api::<DynamicObject>::namespaced_with(self.client(), &id.namespace, &resource),
            false => Api::all_with(self.client(), &resource),
        };
        // A name is part of the URL, and must not lead to another kind.
        let is_name = |text: &str| {
            !text.starts_with('.') && text.bytes().all(|it| it.is_ascii_alphanumeric() || b"-.".contains(&it))
        };
        ensure!(
            is_name(&id.name) && is_name(&id.namespace),
            "`{}` is not the name of a resource",
            id.to_string().escape_debug()
        );
        let found = promptly(objects.get_opt(&id.name)).await.with_context(|| format!("cannot read {id}"))?;
        let Some(mut object) = found else { return Ok(None) };
        object.metadata.managed_fields = None;
        object.metadata.annotations.iter_mut().for_each(|all| drop(all.remove(LAST_APPLIED)));
        object.metadata.annotations.take_if(|all| all.is_empty());
        Ok(Some(serde_saphyr::to_string(&object)?))
    }
}

fn named(pods: &[ObjectMeta], name: &str) -> Vec<String> {
    if pods.iter().any(|pod| pod.name.as_deref() == Some(name)) {
        return vec![name.into()];
    }
    pods.iter().filter(|pod| workload(pod) == Some(name)).filter_map(|pod| pod.name.clone()).collect()
}

pub(crate) fn workload(pod: &ObjectMeta) -> Option<&str> {
    let controller = pod.owner_references.iter().flatten().find(|owner| owner.controller == Some(true))?;
    let above =
        controller_above(&controller.kind, &controller.name, |key| Some(pod.labels.as_ref()?.get(key)?.as_str()));
    Some(above.map_or(&controller.name, |(_, _, name)| name))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_workload_has_its_own_pods_and_not_those_with_a_similar_name() {
        let pods = [("web-7d9-x2", "ReplicaSet", "web-7d9"), ("web-cache-0", "StatefulSet", "web-cache")];
        let pods = pods.map(|(name, kind, owner)| {
            let owner = json!({"apiVersion": "apps/v1", "kind": kind, "name": owner, "uid": "", "controller": true});
            let meta = json!({"name": name, "labels": {"pod-template-hash": "7d9"}, "ownerReferences": [owner]});
            serde_json::from_value(meta).unwrap()
        });
        let found = ["web", "web-cache", "web-cache-0"].map(|name| super::named(&pods, name));
        assert_eq!(found, [["web-7d9-x2"], ["web-cache-0"], ["web-cache-0"]]);
    }
}
