//! Making, listing and removing waypoints, with a user's own rights.

use anyhow::{Context, Result, anyhow, ensure};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use lateen_api::gateway_api::GROUP;
use serde_json::{Value, json};

use crate::Cluster;
use crate::calls::{Failure, promptly};
use crate::revision::{REVISION_LABEL, Revision};

pub(crate) const WAYPOINT_CLASS: &str = "istio-waypoint";
pub(crate) const WAYPOINT_FOR: &str = "istio.io/waypoint-for";
const USE_WAYPOINT: &str = "istio.io/use-waypoint";

#[derive(Clone, Debug)]
pub struct Waypoint {
    pub namespace: String,
    pub name: String,
    pub revision: Option<String>,
    /// What may use it: `service`, `workload`, `all` or `none`.
    pub traffic: Option<String>,
}

impl Waypoint {
    pub fn manifest(&self) -> Value {
        let labels = [(REVISION_LABEL, &self.revision), (WAYPOINT_FOR, &self.traffic)];
        let labels: Value = labels.into_iter().filter_map(|(key, value)| Some((key, value.clone()?))).collect();
        json!({
            "apiVersion": format!("{GROUP}/v1"),
            "kind": "Gateway",
            "metadata": {"name": self.name, "namespace": self.namespace, "labels": labels},
            "spec": {"gatewayClassName": WAYPOINT_CLASS, "listeners": [{"name": "mesh", "port": 15008, "protocol": "HBONE"}]},
        })
    }

    pub fn revision(&self) -> &str {
        self.revision.as_deref().unwrap_or(Revision::DEFAULT)
    }
}

pub(crate) fn gateways(client: Client, namespace: Option<&str>) -> Api<DynamicObject> {
    let of = ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(GROUP, "v1", "Gateway"), "gateways");
    match namespace {
        Some(namespace) => Api::namespaced_with(client, namespace, &of),
        None => Api::all_with(client, &of),
    }
}

fn is_waypoint(gateway: &DynamicObject) -> bool {
    gateway.data["spec"]["gatewayClassName"] == WAYPOINT_CLASS
}

impl Cluster {
    async fn gateways_in(&self, namespace: Option<&str>) -> Result<Vec<DynamicObject>> {
        match promptly(gateways(self.client(), namespace).list(&ListParams::default())).await {
            Err(Failure::Refused { code: 404, .. }) => {
                Err(anyhow!("waypoints need Gateway API's CRDs; install them first"))
            }
            listed => Ok(listed.with_context(|| format!("cannot list the Gateways at {}", self.address))?.items),
        }
    }

    /// Each with the reason why it does not work yet, if there is one. Without a namespace, those of all.
    pub async fn waypoints(&self, namespace: Option<&str>) -> Result<Vec<(Waypoint, Option<String>)>> {
        let mut found = Vec::new();
        for gateway in self.gateways_in(namespace).await?.into_iter().filter(is_waypoint) {
            let [revision, traffic] = [REVISION_LABEL, WAYPOINT_FOR].map(|key| gateway.labels().get(key).cloned());
            let (namespace, name) = (gateway.namespace().unwrap_or_default(), gateway.name_any());
            let deployments = Api::<Deployment>::namespaced(self.client(), &namespace);
            let deployment =
                promptly(deployments.get_opt(&name)).await.context("cannot read a waypoint's Deployment")?;
            found.push((Waypoint { namespace, name, revision, traffic }, obstacle(&gateway, deployment)));
        }
        Ok(found)
    }

    pub async fn apply_waypoint(&self, waypoint: &Waypoint) -> Result<()> {
        let Waypoint { namespace, name, .. } = waypoint;
        let is_other = |it: &DynamicObject| it.name_any() == *name && !is_waypoint(it);
        ensure!(
            !self.gateways_in(Some(namespace)).await?.iter().any(is_other),
            "the Gateway `{name}` is not a waypoint"
        );
        let (options, patch) = (PatchParams::apply("lateen-waypoint").force(), Patch::Apply(waypoint.manifest()));
        let applied = promptly(gateways(self.client(), Some(namespace)).patch(name, &options, &patch)).await;
        applied.map(drop).with_context(|| format!("cannot apply the waypoint {namespace}/{name}"))
    }

    pub async fn delete_waypoint(&self, Waypoint { namespace, name, .. }: &Waypoint) -> Result<()> {
        let deleted = promptly(gateways(self.client(), Some(namespace)).delete(name, &DeleteParams::default())).await;
        deleted.map(drop).with_context(|| format!("cannot delete the waypoint {namespace}/{name}"))
    }

    /// The waypoint that a namespace's services use.
    pub async fn waypoint_of(&self, namespace: &str) -> Result<Option<String>> {
        let found = promptly(Api::<Namespace>::all(self.client()).get(namespace)).await;
        Ok(found
            .with_context(|| format!("cannot read the namespace `{namespace}`"))?
            .labels()
            .get(USE_WAYPOINT)
            .cloned())
    }

    pub async fn use_waypoint(&self, Waypoint { namespace, name, .. }: &Waypoint) -> Result<()> {
        let patch = Patch::Merge(json!({"metadata": {"labels": {USE_WAYPOINT: name}}}));
        let patched =
            promptly(Api::<Namespace>::all(self.client()).patch(namespace, &PatchParams::default(), &patch)).await;
        patched.map(drop).with_context(|| format!("cannot label the namespace `{namespace}`"))
    }
}

fn obstacle(gateway: &DynamicObject, deployment: Option<Deployment>) -> Option<String> {
    let is_its = |it: &Deployment| it.owner_references().iter().any(|owner| gateway.uid().as_ref() == Some(&owner.uid));
    let Some(deployment) = deployment.filter(is_its) else {
        return Some("it has not been deployed; the log of its revision's control plane may say why".into());
    };
    let mut conditions = gateway.data["status"]["conditions"].as_array().into_iter().flatten();
    if let Some(refusal) = conditions.find(|it| it["type"] == "Programmed" && it["status"] == "False") {
        return Some(refusal["message"].as_str().unwrap_or("it is not programmed").into());
    }
    let ready = deployment.status.and_then(|status| status.available_replicas).unwrap_or_default();
    (ready == 0).then(|| "none of its pods is ready".into())
}
