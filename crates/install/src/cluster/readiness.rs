//! Waiting for an object to work, and saying why it does not.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment};
use k8s_openapi::api::core::v1::{ContainerStatus, Pod};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::Api;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, PostParams, ResourceExt};
use serde_json::json;

use super::api::for_each;
use super::{Event, Installer};
use crate::object::{Object, REVISION, Type};

const POLL_PERIOD: Duration = Duration::from_millis(250);
/// What is over sooner is not worth a line.
const QUIET_PERIOD: Duration = Duration::from_secs(2);
const UNSEEN: &str = "Kubernetes has not seen the change yet";

#[derive(Clone, Copy)]
pub(super) struct Deadline {
    start: Instant,
    patience: Duration,
}

impl Deadline {
    pub(super) fn after(patience: Duration) -> Self {
        Self { start: Instant::now(), patience }
    }
}

impl Installer {
    /// Until nothing is in the way. A call that fails is one more obstacle, since an API server may be restarting.
    pub(super) async fn wait_for(
        &self,
        what: &str,
        deadline: Deadline,
        obstacle: impl AsyncFn() -> Result<Option<String>>,
    ) -> Result<()> {
        let (began, mut told) = (Instant::now(), Vec::new());
        while let Some(reason) = obstacle().await.unwrap_or_else(|error| Some(format!("{error:#}"))) {
            if deadline.start.elapsed() >= deadline.patience {
                bail!("gave up waiting for {what} after {}s: {reason}", deadline.patience.as_secs());
            }
            if began.elapsed() >= QUIET_PERIOD && !told.contains(&reason) {
                (self.tell)(Event::Waiting(format!("Waiting for {what}: {reason}")));
                told.push(reason);
            }
            tokio::time::sleep(POLL_PERIOD).await;
        }
        Ok(())
    }

    /// Why an object that has been applied does not work yet.
    pub(super) async fn obstacle(&self, object: &Object) -> Result<Option<String>> {
        let is_webhook = Type::WEBHOOKS.contains(&object.of);
        if !is_webhook && !object.of.has_pods() && object.of != Type::CustomResourceDefinition {
            return Ok(None);
        }
        let Some(current) = self.current(object).await? else { return Ok(Some("it has been deleted".into())) };
        match object.of {
            _ if is_webhook && current.ca_bundle().is_none() => {
                Ok(Some("the control plane has not added its root".into()))
            }
            Type::ValidatingWebhookConfiguration => Ok(self.try_webhook(&current).await),
            Type::Deployment => self.rollout_obstacle(&current.body.try_parse()?).await,
            Type::DaemonSet => self.spread_obstacle(&current.body.try_parse()?).await,
            Type::CustomResourceDefinition => {
                let mut conditions = current.body.data["status"]["conditions"].as_array().into_iter().flatten();
                let is_served = conditions.any(|it| it["type"] == "Established" && it["status"] == "True");
                Ok((!is_served).then(|| "it is not served yet".into()))
            }
            _ => Ok(None),
        }
    }

    /// A ready pod does not prove that the API server can reach it. Having a resource judged, in a dry run, does.
    async fn try_webhook(&self, validator: &Object) -> Option<String> {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("security.istio.io", "v1", "PeerAuthentication"));
        let mut probe = DynamicObject::new("lateen-probe", &resource).data(json!({"spec": {}}));
        probe.labels_mut().insert(REVISION.into(), validator.revision().into());
        let options = PostParams { dry_run: true, field_manager: None };
        match self.api(&resource, validator.service_namespace()).create(&options, &probe).await {
            Err(kube::Error::Api(status)) if status.message.contains("failed calling webhook") => {
                Some(format!("the API server cannot reach port 15017 of the control plane: {}", status.message))
            }
            _ => None,
        }
    }

    async fn rollout_obstacle(&self, deployment: &Deployment) -> Result<Option<String>> {
        let (spec, status) =
            (deployment.spec.clone().unwrap_or_default(), deployment.status.clone().unwrap_or_default());
        if status.observed_generation < deployment.metadata.generation {
            return Ok(Some(UNSEEN.into()));
        }
        let wanted = spec.replicas.unwrap_or(1);
        let [all, updated, available] =
            [status.replicas, status.updated_replicas, status.available_replicas].map(Option::unwrap_or_default);
        if updated >= wanted && all == updated && available >= updated {
            return Ok(None);
        }
        let refusal =
            status.conditions.into_iter().flatten().find(|it| it.type_ == "ReplicaFailure" && it.status == "True");
        match refusal.and_then(|condition| condition.message) {
            Some(message) => Ok(Some(message)),
            None => self.pods_obstacle(deployment.namespace(), spec.selector, updated.min(available), wanted).await,
        }
    }

    /// A DaemonSet's status tells of each node's oldest pod, which may drain for hours. So the new ones are counted too.
    async fn spread_obstacle(&self, set: &DaemonSet) -> Result<Option<String>> {
        let (spec, status) = (set.spec.clone().unwrap_or_default(), set.status.clone().unwrap_or_default());
        if status.observed_generation < set.metadata.generation {
            return Ok(Some(UNSEEN.into()));
        }
        let generation = set.annotations().get("deprecated.daemonset.template.generation").cloned().unwrap_or_default();
        let newest = ListParams::default().labels(&format!("pod-template-generation={generation}"));
        let (pods, mut serving) =
            (Api::<Pod>::namespaced(self.client.clone(), &set.namespace().unwrap_or_default()), 0);
        for_each(&pods, newest, |pod| serving += i32::from(serves(&pod, set))).await?;
        let ready = status.updated_number_scheduled.min(status.number_available).unwrap_or_default().max(serving);
        if ready >= status.desired_number_scheduled {
            return Ok(None);
        }
        self.pods_obstacle(set.namespace(), spec.selector, ready, status.desired_number_scheduled).await
    }

    async fn pods_obstacle(
        &self,
        namespace: Option<String>,
        selector: LabelSelector,
        ready: i32,
        wanted: i32,
    ) -> Result<Option<String>> {
        let mut reasons = Vec::new();
        let labels = selector.match_labels.into_iter().flatten().map(|(key, value)| format!("{key}={value}"));
        let pods = Api::<Pod>::namespaced(self.client.clone(), &namespace.unwrap_or_default());
        let filter = ListParams::default().labels(&labels.collect::<Vec<_>>().join(","));
        for_each(&pods, filter, |pod| reasons.extend(pod_obstacle(&pod))).await?;
        Ok(Some(reasons.into_iter().next().unwrap_or(format!("{ready} of {wanted} new pods are ready"))))
    }
}

fn serves(pod: &Pod, set: &DaemonSet) -> bool {
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    pod.metadata.deletion_timestamp.is_none()
        && pod.owner_references().iter().any(|owner| set.metadata.uid.as_ref() == Some(&owner.uid))
        && conditions.any(|it| it.type_ == "Ready" && it.status == "True")
}

fn pod_obstacle(pod: &Pod) -> Option<String> {
    let status = pod.status.as_ref().filter(|_| pod.metadata.deletion_timestamp.is_none())?;
    let unplaced = status.conditions.iter().flatten().find(|it| it.type_ == "PodScheduled" && it.status == "False");
    let mut containers = status.init_container_statuses.iter().chain(&status.container_statuses).flatten();
    let reason = match unplaced {
        Some(condition) => format!("fits on no node: {}", condition.message.as_deref().unwrap_or_default()),
        None => containers.find_map(container_obstacle)?,
    };
    Some(format!("the pod {} {}", pod.name_any(), reason.trim_end()))
}

fn container_obstacle(container: &ContainerStatus) -> Option<String> {
    let state = container.state.as_ref().filter(|_| !container.ready)?;
    let ended = state.terminated.as_ref().or(container.last_state.as_ref().and_then(|last| last.terminated.as_ref()));
    let waiting = state.waiting.clone().unwrap_or_default();
    let (reason, message) = (waiting.reason.unwrap_or_default(), waiting.message.unwrap_or_default());
    Some(match (reason.as_str(), ended) {
        ("ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull" | "InvalidImageName", _) => {
            format!("cannot pull the image `{}`; check `hub`, `tag` and `global.imagePullSecrets`", container.image)
        }
        (_, Some(ended)) => {
            let last_words = ended.message.as_deref().or(ended.reason.as_deref()).unwrap_or_default();
            format!("has exited with status {}: {}", ended.exit_code, last_words.trim().replace('\n', "\n    "))
        }
        ("", None) => "runs, but is not ready".into(),
        ("ContainerCreating" | "PodInitializing", None) => "is starting".into(),
        (_, None) => format!("cannot start: {reason}: {message}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn obstacle(status: serde_json::Value) -> Option<String> {
        pod_obstacle(&serde_json::from_value(json!({"metadata": {"name": "a"}, "status": status})).unwrap())
    }

    fn container(ready: bool, state: serde_json::Value, last: serde_json::Value) -> Option<String> {
        let status = json!({
            "name": "c", "image": "hub/lateen:1", "imageID": "", "restartCount": 0,
            "ready": ready, "state": state, "lastState": last,
        });
        obstacle(json!({"containerStatuses": [status]}))
    }

    #[test]
    fn a_pod_says_why_it_is_not_ready() {
        let crash = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled"}});
        let backing_off = json!({"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 10s"}});
        assert_eq!(
            container(false, backing_off, crash.clone()).unwrap(),
            "the pod a has exited with status 137: OOMKilled"
        );
        assert_eq!(container(true, json!({"running": {}}), crash), None);
        assert_eq!(container(false, json!({"running": {}}), json!({})).unwrap(), "the pod a runs, but is not ready");
        let unplaced = json!({"conditions": [{"type": "PodScheduled", "status": "False", "message": "no memory"}]});
        assert_eq!(obstacle(unplaced).unwrap(), "the pod a fits on no node: no memory");
    }
}
