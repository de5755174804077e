//! How a pod belongs to the mesh. The plugin and the agent must agree on it.

use k8s_openapi::api::core::v1::{Container, Namespace, Pod};
use kube::ResourceExt;
use lateen_handoff::capture::VALIDATION_CONTAINER;
use serde::{Deserialize, Serialize};

const MODE: &str = "istio.io/dataplane-mode";
const AMBIENT: &str = "ambient";
const INJECTED: &str = "sidecar.istio.io/status";

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Scope {
    pub(crate) ambient: bool,
    pub(crate) exclude_namespaces: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Membership<'a> {
    /// Or it has a sidecar, and captures its own traffic.
    Outside,
    /// With the container whose arguments say what to capture.
    Sidecar(&'a Container),
    Ambient,
}

/// Such a pod has no service account, and so no identity.
pub(crate) fn is_static(pod: &Pod) -> bool {
    pod.annotations().contains_key("kubernetes.io/config.mirror")
}

impl Scope {
    pub(crate) fn excludes(&self, namespace: &str) -> bool {
        self.exclude_namespaces.iter().any(|name| name == namespace)
    }

    /// Whether its pods are ambient unless they say otherwise.
    pub(crate) fn enrols(&self, namespace: &Namespace) -> bool {
        self.ambient && namespace.labels().get(MODE).is_some_and(|mode| mode == AMBIENT)
    }

    pub(crate) fn membership<'a>(&self, pod: &'a Pod, namespace: &Namespace) -> Membership<'a> {
        let spec = pod.spec.as_ref().filter(|spec| spec.host_network != Some(true) && !is_static(pod));
        let Some(spec) = spec.filter(|_| !self.excludes(&namespace.name_any())) else { return Membership::Outside };
        if pod.annotations().contains_key(INJECTED) {
            let validation = spec.init_containers.iter().flatten().find(|it| it.name == VALIDATION_CONTAINER);
            return validation.map_or(Membership::Outside, Membership::Sidecar);
        }
        match pod.labels().get(MODE).map(String::as_str) {
            Some("none") => Membership::Outside,
            Some(AMBIENT) if self.ambient => Membership::Ambient,
            _ if self.enrols(namespace) => Membership::Ambient,
            _ => Membership::Outside,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn judge(namespace: (&str, &str), metadata: Value, spec: Value) -> &'static str {
        let scope = Scope { ambient: true, exclude_namespaces: vec!["kube-system".into()] };
        let namespace = json!({"metadata": {"name": namespace.0, "labels": {MODE: namespace.1}}});
        let pod = from_value(json!({"metadata": metadata, "spec": spec})).unwrap();
        match scope.membership(&pod, &from_value(namespace).unwrap()) {
            Membership::Outside => "outside",
            Membership::Sidecar(_) => "sidecar",
            Membership::Ambient => "ambient",
        }
    }

    #[test]
    fn a_pod_overrules_its_namespace_and_a_sidecar_overrules_both() {
        let (labelled, plain) = (|mode| json!({"labels": {MODE: mode}}), || json!({"containers": []}));
        assert_eq!(judge(("a", AMBIENT), json!({}), plain()), "ambient");
        assert_eq!(judge(("a", "none"), labelled(AMBIENT), plain()), "ambient");
        assert_eq!(judge(("a", AMBIENT), labelled("none"), plain()), "outside");
        assert_eq!(judge(("a", ""), json!({}), plain()), "outside");
        assert_eq!(judge(("kube-system", AMBIENT), labelled(AMBIENT), plain()), "outside");
        assert_eq!(judge(("a", AMBIENT), json!({}), json!({"containers": [], "hostNetwork": true})), "outside");
        let injected = || json!({"annotations": {INJECTED: "{}"}});
        let with = |name| json!({"containers": [], "initContainers": [{"name": name}]});
        assert_eq!(judge(("a", AMBIENT), injected(), with(VALIDATION_CONTAINER)), "sidecar");
        assert_eq!(judge(("a", AMBIENT), injected(), with("istio-init")), "outside");
    }
}
