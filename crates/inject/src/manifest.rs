//! The pods within a user's manifests.

use serde_json::Value;

use crate::owner::Owner;
use crate::{Caller, Injector, Outcome, Refusal, Skip, Surroundings};

/// A manifest that is a pod or makes pods.
pub struct Workload<'a> {
    manifest: &'a mut Value,
    /// Where its pod is, as a JSON pointer, if its kind is known.
    pointer: Option<&'static str>,
}

/// The workloads in a document: itself, those in a list, or none.
pub fn workloads(document: &mut Value) -> Vec<Workload<'_>> {
    let (api_version, kind) = (document["apiVersion"].as_str(), document["kind"].as_str().unwrap_or_default());
    let group = api_version.and_then(|version| version.split_once('/')).map_or("", |(group, _)| group);
    let pointer = match (group, kind) {
        ("", "Pod") => "",
        ("", "ReplicationController")
        | ("apps", "DaemonSet" | "Deployment" | "ReplicaSet" | "StatefulSet")
        | ("batch", "Job")
        | ("" | "apps.openshift.io", "DeploymentConfig") => "/spec/template",
        ("batch", "CronJob") => "/spec/jobTemplate/spec/template",
        _ if kind.ends_with("List") => {
            let items = document.get_mut("items").and_then(Value::as_array_mut);
            return items.into_iter().flatten().flat_map(workloads).collect();
        }
        _ if document.pointer("/spec/template/spec/containers").is_some() => {
            return vec![Workload { manifest: document, pointer: None }];
        }
        _ => return Vec::new(),
    };
    vec![Workload { manifest: document, pointer: Some(pointer) }]
}

impl Workload<'_> {
    pub fn namespace(&self) -> Option<&str> {
        self.manifest["metadata"]["namespace"].as_str().filter(|namespace| !namespace.is_empty())
    }

    /// Its kind and name, for messages.
    pub fn title(&self) -> String {
        let Owner { kind, name, .. } = Owner::of_manifest(self.manifest);
        let namespace = self.namespace().map(|namespace| format!("{namespace}/")).unwrap_or_default();
        format!("{kind} {}", format!("{namespace}{name}").escape_debug())
    }

    /// Edits the manifest. Labels and policy have no say, but the pod's own refusal has.
    pub fn inject(&mut self, injector: &Injector, surroundings: &Surroundings) -> Result<Outcome, Refusal> {
        let Some(pointer) = self.pointer else { return Ok(Outcome::Skipped(Skip::UnknownKind)) };
        let owner = (!pointer.is_empty()).then(|| Owner::of_manifest(self.manifest));
        let missing = || Refusal(format!("it has no `{}`", pointer.trim_start_matches('/').replace('/', ".")));
        let written = self.manifest.pointer_mut(pointer).ok_or_else(missing)?;
        let outcome = injector.inject_for(Caller::User, written, owner, surroundings)?;
        if let Outcome::Injected { pod, .. } = &outcome {
            written.clone_from(pod);
        }
        Ok(outcome)
    }
}
