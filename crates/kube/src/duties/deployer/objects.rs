//! What runs a Gateway. No I/O.

use std::collections::BTreeMap;

use lateen_api::{Labels, Object, Text, gateway_api};
use serde_json::{Value, json};

use crate::revision::{OURS, REVISION_LABEL};
use crate::waypoints::{WAYPOINT_CLASS, WAYPOINT_FOR};

const GATEWAY_NAME: &str = "gateway.networking.k8s.io/gateway-name";
const STATUS_PORT: u16 = 15021;

/// How the Gateways of a class are run.
pub(super) struct Class {
    name: &'static str,
    /// Injection's.
    template: &'static str,
    controller: &'static str,
    service_type: &'static str,
}

const CLASSES: [Class; 1] = [Class {
    name: WAYPOINT_CLASS,
    template: "waypoint",
    controller: "istio.io-mesh-controller",
    service_type: "ClusterIP",
}];

impl Class {
    pub(super) fn of(gateway: &gateway_api::Gateway) -> Option<&'static Self> {
        CLASSES.iter().find(|class| gateway.gateway_class_name == class.name)
    }
}

/// The account, the Service and the Deployment. They have the Gateway's name and namespace, whatever it says.
pub(super) fn objects(class: &Class, gateway: &Object<gateway_api::Gateway>, uid: &str) -> [Value; 3] {
    let Object { meta, spec, .. } = gateway;
    let name = meta.name.as_str();
    let given = spec.infrastructure.as_ref();
    let passed_on = [REVISION_LABEL, WAYPOINT_FOR].map(|key| Some((key, meta.labels.get(key)?.as_str())));
    let ours = [
        (GATEWAY_NAME, name),
        ("gateway.networking.k8s.io/gateway-class-name", class.name),
        ("gateway.istio.io/managed", class.controller),
        OURS,
    ];
    let labels = with(given.map(|it| &it.labels), passed_on.into_iter().flatten().chain(ours));
    let owner = json!({"apiVersion": "gateway.networking.k8s.io/v1", "kind": "Gateway", "name": name, "uid": uid, "controller": true});
    let annotations = given.map(|it| &it.annotations);
    let metadata = json!({
        "name": name, "namespace": meta.namespace, "labels": labels, "annotations": with(annotations, []), "ownerReferences": [owner],
    });

    let mut ports = BTreeMap::from([(STATUS_PORT, "status-port".to_owned())]);
    for listener in &spec.listeners {
        // A listener's name need not be fit for a port.
        ports.entry(listener.port).or_insert_with(|| format!("tcp-{}", listener.port));
    }
    let ports: Vec<_> =
        ports.iter().map(|(port, name)| json!({"name": name, "port": port, "protocol": "TCP"})).collect();
    let selector = json!({GATEWAY_NAME: name});
    let service = json!({"type": class.service_type, "selector": selector, "ports": ports});

    let injected = [
        ("sidecar.istio.io/inject", "true"),
        ("istio.io/dataplane-mode", "none"),
        ("service.istio.io/canonical-name", name),
    ];
    let pod = json!({
        "metadata": {
            "labels": with(Some(&labels), injected),
            "annotations": with(annotations, [("inject.istio.io/templates", class.template)]),
        },
        "spec": {
            "serviceAccountName": name,
            "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [{"name": "istio-proxy", "image": "auto"}],
        },
    });
    // Without `replicas`, which is left to a person or an autoscaler.
    let deployment = json!({"selector": {"matchLabels": selector}, "template": pod});
    [
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}),
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service}),
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": deployment}),
    ]
}

fn with<'a>(given: Option<&Labels>, ours: impl IntoIterator<Item = (&'a str, &'a str)>) -> Labels {
    let mut all = given.cloned().unwrap_or_default();
    all.extend(ours.into_iter().map(|(key, value)| (Text::from(key), Text::from(value))));
    all
}

#[cfg(test)]
mod tests {
    use lateen_api::Resource;

    use super::*;

    #[test]
    fn a_gateway_adds_labels_but_cannot_change_ours() {
        let text = "
            apiVersion: gateway.networking.k8s.io/v1
            kind: Gateway
            metadata: {name: point, namespace: shop, labels: {istio.io/rev: next}}
            spec:
              gatewayClassName: istio-waypoint
              listeners: [{name: mesh, port: 15008, protocol: HBONE}]
              infrastructure:
                labels: {team: a, gateway.networking.k8s.io/gateway-name: other}
                annotations: {inject.istio.io/templates: sidecar}";
        let parsed = lateen_api::parse(text.as_bytes()).unwrap();
        let Resource::KubeGateway(gateway) = &parsed.resources[0].resource else { panic!("not a Gateway") };
        let [account, service, deployment] = objects(Class::of(&gateway.spec).unwrap(), gateway, "u1");
        assert_eq!(account["metadata"]["ownerReferences"][0]["uid"], "u1");
        assert_eq!(service["spec"]["ports"][0]["port"], 15008);
        let pod = &deployment["spec"]["template"]["metadata"];
        assert_eq!(["team", GATEWAY_NAME, REVISION_LABEL].map(|key| &pod["labels"][key]), ["a", "point", "next"]);
        assert_eq!(pod["annotations"]["inject.istio.io/templates"], "waypoint");
    }
}
