//! Looking into a cluster with a user's own rights.

use anyhow::{Context, Result, anyhow, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, ListParams},
};
use lateen_api::ResourceId;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::{Cluster, calls::promptly};

const CONTROL_PLANES: &str = "app=istiod,app.kubernetes.io/part-of=lateen";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

impl Cluster {
    pub fn address(&self) -> &str {
        &self.address
    }

    /// The names of the pods that run a control plane, of any revision.
    pub async fn control_planes(&self, namespace: &str) -> Result<Vec<String>> {
        let pods = self.running(namespace, ListParams::default().labels(CONTROL_PLANES)).await?;
        ensure!(!pods.is_empty(), "no control plane of lateen runs in the namespace `{namespace}` at {}", self.address);
        Ok(pods)
    }

    /// The pod of that name, or else those of the Deployment or other workload.
    pub async fn pods_of(&self, namespace: &str, name: &str) -> Result<Vec<String>> {
        let mut pods = self.running(namespace, ListParams::default().labels("service.istio.io/canonical-name")).await?;
        let is_pod = pods.iter().any(|pod| pod == name);
        // A pod's name is its workload's with an ordinal, or with one or two generated parts.
        let is_of_workload = |pod: &str| {
            pod.strip_prefix(name).is_some_and(|rest| rest.starts_with('-') && rest.matches('-').count() <= 2)
        };
        pods.retain(|pod| if is_pod { pod == name } else { is_of_workload(pod) });
        ensure!(
            !pods.is_empty(),
            "there is no running pod or workload `{name}` with a proxy in the namespace `{namespace}`"
        );
        Ok(pods)
    }

    async fn running(&self, namespace: &str, which: ListParams) -> Result<Vec<String>> {
        let pods = Api::<Pod>::namespaced(self.client(), namespace);
        let found = promptly(pods.list_metadata(&which.fields("status.phase=Running"))).await;
        let found = found.with_context(|| format!("cannot list the pods of `{namespace}` at {}", self.address))?;
        Ok(found.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none()).map(ResourceExt::name_any).collect())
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
