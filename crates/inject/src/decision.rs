//! Whether a pod gets a sidecar.

use std::fmt;

use lateen_api::{Labels, Text};

use crate::pod::Pod;
use crate::values::{Policy, Selector, Values};

pub(crate) const INJECT: &str = "sidecar.istio.io/inject";
pub(crate) const REVISION: &str = "istio.io/rev";
const NAMESPACE_SWITCH: &str = "istio-injection";
const SYSTEM_NAMESPACES: [&str; 4] = ["kube-node-lease", "kube-public", "kube-system", "local-path-storage"];

/// Why a pod gets no sidecar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skip {
    /// The capture rules would be the node's.
    HostNetwork,
    SystemNamespace,
    PodOptedOut,
    NamespaceOptedOut,
    NotAskedFor,
    NeverInjectSelector,
    PolicyDisabled,
    /// A manifest has a pod's template, but what its controller makes of that is not known.
    UnknownKind,
}

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::HostNetwork => "it uses the host's network",
            Self::SystemNamespace => "its namespace is one of Kubernetes' own",
            Self::PodOptedOut => "its `sidecar.istio.io/inject` is \"false\"",
            Self::NamespaceOptedOut => "its namespace's label `istio-injection` is not \"enabled\"",
            Self::NotAskedFor => "neither it nor its namespace has a label that asks for one",
            Self::NeverInjectSelector => "it matches `neverInjectSelector`",
            Self::UnknownKind => "its kind is not a known workload; let the webhook inject its pods",
            Self::PolicyDisabled => "`autoInject` is disabled, and it does not ask for one",
        })
    }
}

/// What holds even if a user asks for the sidecar by hand.
pub(crate) fn by_pod(pod: &Pod, namespace: &str) -> Result<(), Skip> {
    if pod.spec.rest.get("hostNetwork").is_some_and(|host| host == true) {
        Err(Skip::HostNetwork)
    } else if SYSTEM_NAMESPACES.contains(&namespace) {
        Err(Skip::SystemNamespace)
    } else if wish(pod) == Some(false) {
        Err(Skip::PodOptedOut)
    } else {
        Ok(())
    }
}

/// Which revision a label leads to is for the webhooks' selectors to say, since it may name a tag.
pub(crate) fn by_mesh(pod: &Pod, namespace: &Labels, values: &Values) -> Result<(), Skip> {
    let webhook = &values.sidecar_injector_webhook;
    let pod_asks = pod.label(INJECT) == Some("true") || pod.label(REVISION).is_some();
    // Every namespace has a label with its name. One without is too new to be known, and the API server's call stands.
    let namespace_asks = namespace.is_empty() || namespace.contains_key(REVISION);
    match namespace.get(NAMESPACE_SWITCH).map(Text::as_str) {
        Some("enabled") => {}
        Some(_) => return Err(Skip::NamespaceOptedOut),
        None if pod_asks || namespace_asks || webhook.enable_namespaces_by_default => {}
        None => return Err(Skip::NotAskedFor),
    }
    let matches = |selectors: &[Selector]| selectors.iter().any(|selector| selector.matches(&pod.metadata.labels));
    if wish(pod) == Some(true) {
        Ok(())
    } else if matches(&webhook.never_inject_selector) {
        Err(Skip::NeverInjectSelector)
    } else if values.global.proxy.auto_inject == Policy::Enabled || matches(&webhook.always_inject_selector) {
        Ok(())
    } else {
        Err(Skip::PolicyDisabled)
    }
}

/// The label goes before the annotation.
pub(crate) fn written_wish(pod: &Pod) -> Option<&str> {
    pod.label(INJECT).or(pod.annotation(INJECT))
}

fn wish(pod: &Pod) -> Option<bool> {
    written_wish(pod)?.parse().ok()
}
