//! From an IstioOperator to each chart's values. What is understood is moved over, and what remains is refused.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::Operator;
use super::nodes::{NodeRelease, Nodes};
use super::part::{Moves, Part};
use crate::chart::{CONTROL, GATEWAY};
use crate::object::{DEFAULT, INSTALLATION};
use crate::tree;

const SPEC: Moves =
    &[("hub", "global.hub"), ("tag", "global.tag"), ("revision", "revision"), ("meshConfig", "meshConfig")];

const ANY_COMPONENT: Moves = &[
    ("k8s.affinity", "affinity"),
    ("k8s.env", "env"),
    ("k8s.nodeSelector", "nodeSelector"),
    ("k8s.podAnnotations", "podAnnotations"),
    ("k8s.replicaCount", "replicaCount"),
    ("k8s.resources", "resources"),
    ("k8s.tolerations", "tolerations"),
];

const PILOT: Moves = &[
    ("hub", "hub"),
    ("tag", "tag"),
    ("k8s.hpaSpec.behavior", "autoscaleBehavior"),
    ("k8s.hpaSpec.maxReplicas", "autoscaleMax"),
    ("k8s.hpaSpec.minReplicas", "autoscaleMin"),
    ("k8s.imagePullPolicy", "global.imagePullPolicy"),
    ("k8s.podDisruptionBudget", "pdb"),
    ("k8s.priorityClassName", "global.priorityClassName"),
    ("k8s.serviceAnnotations", "serviceAnnotations"),
    ("k8s.strategy.rollingUpdate.maxSurge", "rollingMaxSurge"),
    ("k8s.strategy.rollingUpdate.maxUnavailable", "rollingMaxUnavailable"),
];

const ONE_GATEWAY: Moves = &[
    ("label", "labels"),
    ("k8s.hpaSpec.behavior", "autoscaling.autoscaleBehavior"),
    ("k8s.hpaSpec.maxReplicas", "autoscaling.maxReplicas"),
    ("k8s.hpaSpec.minReplicas", "autoscaling.minReplicas"),
    ("k8s.imagePullPolicy", "imagePullPolicy"),
    ("k8s.podDisruptionBudget", "podDisruptionBudget"),
    ("k8s.priorityClassName", "priorityClassName"),
    ("k8s.readinessProbe", "readinessProbe"),
    ("k8s.securityContext", "securityContext"),
    ("k8s.service", "service"),
    ("k8s.serviceAnnotations", "service.annotations"),
    ("k8s.strategy", "strategy"),
];

/// Under `values.gateways.istio-ingressgateway`, for every ingress gateway, and likewise for egress.
const ALL_GATEWAYS: Moves = &[
    ("autoscaleEnabled", "autoscaling.enabled"),
    ("autoscaleMax", "autoscaling.maxReplicas"),
    ("autoscaleMin", "autoscaling.minReplicas"),
    ("cpu.targetAverageUtilization", "autoscaling.targetCPUUtilizationPercentage"),
    ("dataPlane", "dataPlane"),
    ("env", "env"),
    ("externalTrafficPolicy", "service.externalTrafficPolicy"),
    ("labels", "labels"),
    ("loadBalancerIP", "service.loadBalancerIP"),
    ("loadBalancerSourceRanges", "service.loadBalancerSourceRanges"),
    ("memory.targetAverageUtilization", "autoscaling.targetMemoryUtilizationPercentage"),
    ("nodeSelector", "nodeSelector"),
    ("podAnnotations", "podAnnotations"),
    ("ports", "service.ports"),
    ("replicaCount", "replicaCount"),
    ("resources", "resources"),
    ("rollingMaxSurge", "strategy.rollingUpdate.maxSurge"),
    ("rollingMaxUnavailable", "strategy.rollingUpdate.maxUnavailable"),
    ("serviceAccount.annotations", "serviceAccount.annotations"),
    ("serviceAnnotations", "service.annotations"),
    ("tolerations", "tolerations"),
    ("type", "service.type"),
];

pub(crate) struct Releases {
    pub(crate) installation: String,
    pub(crate) revision: String,
    pub(crate) namespace: String,
    pub(crate) has_base: bool,
    pub(crate) control: Option<Value>,
    pub(crate) nodes: Vec<NodeRelease>,
    /// The namespace and the values of each.
    pub(crate) gateways: Vec<(String, Value)>,
}

pub(crate) fn translate(Operator { name, spec }: Operator) -> Result<Releases> {
    let (mut spec, mut faults) = (Part::new("", spec), Vec::new());
    let installation = Part::new("metadata", json!({"name": name})).name("name", &mut faults).unwrap_or(DEFAULT.into());
    let (mut components, mut values) = (spec.part("components"), spec.part("values"));
    let mut gateway_values = values.part("gateways");
    let namespace = values.name("global.istioNamespace", &mut faults);
    let namespace = spec.name("namespace", &mut faults).or(namespace).unwrap_or("istio-system".into());

    let nodes = Nodes::take(&mut components, &mut values);
    let mut pilot = components.part("pilot");
    let has_control = pilot.is_enabled(true, &mut faults);
    let mut control = control_values(&mut spec, values, pilot, &mut faults)?;
    let revision = control["revision"].as_str().filter(|name| !name.is_empty()).unwrap_or(DEFAULT).to_owned();

    let mut shared = json!({"revision": revision, "labels": {INSTALLATION: installation}});
    let nodes = nodes.translate(&mut control, &namespace, &shared["labels"], &mut faults)?;
    if control["global"]["defaultPodDisruptionBudget"]["enabled"] == false {
        shared["podDisruptionBudget"] = Value::Null;
    }
    let mut gateways = Vec::new();
    for direction in ["ingress", "egress"] {
        let entries = components.part(&format!("{direction}Gateways"));
        let common = gateway_values.part(&format!("istio-{direction}gateway"));
        let found = gateways_of(direction, entries, common, &shared, &mut faults)?.into_iter();
        gateways.extend(found.map(|(own, values)| (own.unwrap_or(namespace.clone()), values)));
    }

    let mut base = components.part("base");
    let has_base = base.is_enabled(true, &mut faults);
    base.finish(&[], &mut faults);
    components.discard("istiodRemote.enabled", false);
    components
        .finish(&[&[("ingressGateways", ""), ("egressGateways", ""), ("pilot", ""), ("ztunnel", "")]], &mut faults);
    gateway_values.finish(&[], &mut faults);
    if !faults.is_empty() {
        bail!("these settings cannot be used:\n  {}", faults.join("\n  "));
    }
    Ok(Releases {
        installation,
        revision,
        namespace,
        has_base,
        control: has_control.then_some(control),
        nodes,
        gateways,
    })
}

fn control_values(spec: &mut Part, mut values: Part, mut pilot: Part, faults: &mut Vec<String>) -> Result<Value> {
    let (schema, mut control) = (CONTROL.schema()?, json!({}));
    let under_pilot = values.part("pilot");
    for (place, part) in [("", values), ("pilot", under_pilot)] {
        if let Some(checked) = part.checked(place, &schema, faults) {
            tree::merge(&mut control, checked);
        }
    }
    spec.move_to(&mut control, &[SPEC], &schema, faults);
    pilot.move_to(&mut control, &[ANY_COMPONENT, PILOT], &schema, faults);
    pilot.finish(&[ANY_COMPONENT, PILOT], faults);
    Ok(control)
}

/// Ports, labels and accounts are those that istioctl gives its gateways, since resources refer to them.
fn gateways_of(
    direction: &str,
    entries: Part,
    mut common: Part,
    shared: &Value,
    faults: &mut Vec<String>,
) -> Result<Vec<(Option<String>, Value)>> {
    let port = |name, port, target| json!({"name": name, "port": port, "targetPort": target, "protocol": "TCP"});
    let ports = [port("status-port", 15021, 15021), port("http2", 80, 8080), port("https", 443, 8443)];
    let service = match direction {
        "ingress" => json!({"type": "LoadBalancer", "ports": ports}),
        _ => json!({"type": "ClusterIP", "ports": ports[1..]}),
    };
    let mut defaults = json!({"labels": {"istio": format!("{direction}gateway")}, "service": service});
    tree::merge(&mut defaults, shared.clone());
    let schema = GATEWAY.schema()?;
    common.discard("injectionTemplate", "gateway");
    common.move_to(&mut defaults, &[ALL_GATEWAYS], &schema, faults);
    common.finish(&[ALL_GATEWAYS], faults);

    let mut gateways = Vec::new();
    for mut entry in entries.items(faults) {
        let (is_enabled, namespace) = (entry.is_enabled(true, faults), entry.name("namespace", faults));
        let name = entry.name("name", faults).unwrap_or(format!("istio-{direction}gateway"));
        let mut values = json!({"name": name, "serviceAccount": {"name": format!("{name}-service-account")}});
        tree::merge(&mut values, defaults.clone());
        entry.move_to(&mut values, &[ANY_COMPONENT, ONE_GATEWAY], &schema, faults);
        entry.finish(&[ANY_COMPONENT, ONE_GATEWAY], faults);
        gateways.extend(is_enabled.then_some((namespace, values)));
    }
    Ok(gateways)
}
