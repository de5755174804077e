//! What the node's agent would make of manifests.

use std::{collections::BTreeMap, sync::Arc};

use lateen_api::{Kind, Meta, Resource, ResourceId, Text};
use lateen_survey::Survey;

pub(super) const GATEWAY_NAME: &str = "gateway.networking.k8s.io/gateway-name";
const MODE: &str = "istio.io/dataplane-mode";
const REDIRECTION: &str = "ambient.istio.io/redirection";

pub(super) fn is_enrolled(pod: &Meta) -> bool {
    pod.annotations.get(REDIRECTION).is_some_and(|it| it == "enabled")
}

pub(super) fn is_waypoint(resource: &Resource) -> bool {
    matches!(resource, Resource::KubeGateway(it) if it.spec.gateway_class_name == "istio-waypoint")
}

/// A pod that runs is taken as it is, unless a file gives its namespace's labels.
pub(super) fn enrol(survey: &Survey, stand_ins: &BTreeMap<ResourceId, ResourceId>, resources: &mut [Resource]) {
    for resource in resources {
        let id = resource.id();
        let Resource::Pod(pod) = resource else { continue };
        let namespace =
            survey.entry(&ResourceId { kind: Kind::Namespace, namespace: Text::default(), name: id.namespace.clone() });
        let inherited = namespace.filter(|it| it.file.is_some() || stand_ins.contains_key(&id));
        let mode = pod.meta.labels.get(MODE).or(inherited.and_then(|it| it.resource.meta().labels.get(MODE)));
        let has_own_proxy = pod.meta.labels.contains_key("security.istio.io/tlsMode")
            || pod.meta.labels.contains_key(GATEWAY_NAME)
            || lateen_survey::is_gateway(&pod.meta);
        if mode.is_some_and(|it| it == "ambient") && !has_own_proxy && !pod.spec.host_network {
            Arc::make_mut(pod).meta.annotations.insert(REDIRECTION.into(), "enabled".into());
        }
    }
}
