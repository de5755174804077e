//! The workload that a pod belongs to, which names it in metrics and logs.

use crate::{Labels, Text};

/// Each canonical label, then those that stand in for it.
pub const CANONICAL_NAME: [&str; 3] = ["service.istio.io/canonical-name", "app.kubernetes.io/name", "app"];
pub const CANONICAL_REVISION: [&str; 3] =
    ["service.istio.io/canonical-revision", "app.kubernetes.io/version", "version"];

/// A pod names only its nearest controller. The API version, kind and name of the one above that are told from how it
/// names what it makes.
pub fn controller_above<'a>(
    kind: &str,
    name: &'a str,
    label: impl Fn(&str) -> Option<&'a str>,
) -> Option<(&'static str, &'static str, &'a str)> {
    let before_hash = |key| name.strip_suffix(label(key)?)?.strip_suffix('-');
    let is_time = |suffix: &str| (8..=10).contains(&suffix.len()) && suffix.bytes().all(|byte| byte.is_ascii_digit());
    match kind {
        "ReplicaSet" => (before_hash("pod-template-hash").map(|name| ("apps/v1", "Deployment", name)))
            .or(before_hash("rollouts-pod-template-hash").map(|name| ("argoproj.io/v1alpha1", "Rollout", name))),
        "ReplicationController" => {
            label("deploymentconfig").map(|name| ("apps.openshift.io/v1", "DeploymentConfig", name))
        }
        "Job" => name.rsplit_once('-').filter(|(_, time)| is_time(time)).map(|(name, _)| ("batch/v1", "CronJob", name)),
        _ => None,
    }
}

/// What telemetry calls a workload, by its labels.
pub struct Names {
    pub workload: Text,
    pub canonical_service: Text,
    pub canonical_revision: Text,
    pub app: Text,
    pub version: Text,
}

impl Names {
    /// `owner` is the name of its topmost controller, or its own.
    pub fn of(owner: &str, labels: &Labels) -> Self {
        let first = |keys: &[&str]| keys.iter().filter_map(|key| labels.get(*key)).find(|it| !it.is_empty()).cloned();
        let plain = |[_, qualified, short]: [&str; 3]| first(&[short, qualified]).unwrap_or_default();
        let workload = first(&["service.istio.io/workload-name"]).unwrap_or(owner.into());
        Self {
            canonical_service: first(&CANONICAL_NAME).unwrap_or(workload.clone()),
            canonical_revision: first(&CANONICAL_REVISION).unwrap_or("latest".into()),
            app: plain(CANONICAL_NAME),
            version: plain(CANONICAL_REVISION),
            workload,
        }
    }
}
