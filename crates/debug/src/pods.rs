//! Which pod a user means by `[TYPE/]NAME[.NAMESPACE]`.

use std::{collections::BTreeSet, str::FromStr};

use anyhow::{Result, anyhow, bail};
use lateen_api::closest_matches;
pub use lateen_kube::PodFacts as Pod;

use crate::text::suggestion;

const MAX_SUGGESTIONS: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub kind: TargetKind,
    pub name: String,
    pub namespace: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetKind {
    /// A pod, or else a workload.
    Any,
    Pod,
    Workload,
    Service,
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kind, rest) = text.split_once('/').unwrap_or(("", text));
        let kind = match kind.split('.').next().unwrap_or_default().to_lowercase().as_str() {
            "" => TargetKind::Any,
            "po" | "pod" | "pods" => TargetKind::Pod,
            "svc" | "service" | "services" => TargetKind::Service,
            "deploy" | "deployment" | "deployments" | "sts" | "statefulset" | "statefulsets" | "ds" | "daemonset"
            | "daemonsets" | "job" | "jobs" => TargetKind::Workload,
            _ => return Err("the type must be pod, deployment, statefulset, daemonset, job or service".into()),
        };
        let (name, namespace) = rest.rsplit_once('.').map_or((rest, None), |(name, it)| (name, Some(it.into())));
        Ok(Self { kind, name: name.into(), namespace })
    }
}

impl Target {
    /// Whether its name cannot be a pod's own.
    pub fn needs_looking_up(&self) -> bool {
        matches!(self.kind, TargetKind::Workload | TargetKind::Service)
    }

    /// The pod of that name, or the first of the workload's that runs. Without a `namespace`, only one may have it.
    pub fn choose<'a>(&self, pods: &'a [Pod], namespace: Option<&str>) -> Result<&'a Pod> {
        let (name, namespace) = (&self.name, self.namespace.as_deref().or(namespace));
        let within = || pods.iter().filter(|pod| namespace.is_none_or(|it| pod.namespace == it));
        let mut found: Vec<_> = within().filter(|pod| self.kind != TargetKind::Workload && pod.name == *name).collect();
        if found.is_empty() && self.kind != TargetKind::Pod {
            found.extend(within().filter(|pod| pod.workload == *name));
        }
        let best = found.iter().min_by_key(|pod| (!pod.is_running, &pod.name));
        let best = best.ok_or_else(|| self.missing(pods, namespace))?;
        if let Some(other) = found.iter().find(|pod| pod.namespace != best.namespace) {
            let (one, other) = (&best.namespace, &other.namespace);
            bail!("`{name}` is in the namespaces `{one}` and `{other}`\n  = help: choose with `-n NAMESPACE`");
        }
        Ok(best)
    }

    fn missing(&self, pods: &[Pod], namespace: Option<&str>) -> anyhow::Error {
        let names = |pod: &'_ Pod| match self.kind {
            TargetKind::Pod => vec![pod.name.clone()],
            TargetKind::Workload => vec![pod.workload.clone()],
            _ => vec![pod.name.clone(), pod.workload.clone()],
        };
        let known = pods.iter().flat_map(|pod| names(pod).into_iter().map(|name| (name, pod.namespace.clone())));
        let what = match self.kind {
            TargetKind::Pod => "pod",
            TargetKind::Workload => "workload with pods called",
            _ => "pod or workload",
        };
        unknown(what, &self.name, namespace, &known.collect())
    }
}

/// `known` has names with their namespaces. Those that are alike are suggested, and then those that start alike.
pub(crate) fn unknown(
    what: &str,
    name: &str,
    namespace: Option<&str>,
    known: &BTreeSet<(String, String)>,
) -> anyhow::Error {
    let names: BTreeSet<_> = known.iter().map(|(name, _)| name).collect();
    let mut near = closest_matches(name, names.iter().copied());
    if near.is_empty() {
        // What follows the last dash is what changes when a pod is replaced.
        let stem = name.rsplit_once('-').map_or(name, |(stem, _)| stem);
        near.extend(names.iter().filter(|it| it.starts_with(stem)));
    }
    let mut near: Vec<_> = near.into_iter().flat_map(|near| known.iter().filter(move |it| it.0 == *near)).collect();
    near.sort_by_key(|(_, its)| Some(&**its) != namespace);
    let near = near
        .into_iter()
        .map(|(name, its)| if Some(&**its) == namespace { name.clone() } else { format!("{name}.{its}") });
    let place = namespace.map(|it| format!(" in the namespace `{it}`")).unwrap_or_default();
    anyhow!("there is no {what} `{name}`{place}{}", suggestion(near.take(MAX_SUGGESTIONS)))
}
