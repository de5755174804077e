//! From a workload to its pods, as a controller and the injector would make them.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use lateen_api::kube::{Controller, EnvVar, Pod, Transport, Workload};
use lateen_api::{Labels, Meta, Object, Text};

use super::manifests::Runnable;
use super::{MAX_PODS, Manifests, Name, Plan, ignored, target_port};
use crate::ProxyKind;

pub(super) const INJECT: &str = "sidecar.istio.io/inject";
pub(super) const PROXY_CONTAINER: &str = "istio-proxy";
/// The proxy's own. A manifest that has been injected lists some of them.
const PROXY_PORTS: RangeInclusive<u16> = 15000..=15090;

/// All that decides how a pod runs. When it changes, the pod is replaced.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Blueprint {
    pub(crate) workload: Text,
    pub(crate) meta: Meta,
    pub(crate) spec: Pod,
    pub(crate) proxy: Option<Proxy>,
    /// A gateway has none.
    pub(crate) application: Option<Application>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Proxy {
    pub(crate) kind: ProxyKind,
    pub(crate) role: Role,
    pub(crate) trust_domain: Text,
    pub(crate) mesh_file: String,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Role {
    Sidecar { capture_rules: String },
    Gateway,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Application {
    /// For the shell. Without one, the demo application runs.
    pub(crate) command: Option<Text>,
    /// The pod is ready once it listens on the first.
    pub(crate) ports: Vec<u16>,
    pub(crate) environment: Vec<(Text, Variable)>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Variable {
    Text(Text),
    PodAddress,
}

impl Proxy {
    pub(super) fn new(manifests: &Manifests, kind: ProxyKind, role: Role) -> Self {
        Self { kind, role, trust_domain: manifests.mesh().spec.trust_domain.clone(), mesh_file: manifests.mesh_file() }
    }
}

impl Blueprint {
    pub(crate) fn workload_name(&self) -> Name {
        Name { namespace: self.meta.namespace.clone(), name: self.workload.clone() }
    }

    pub(crate) fn is_gateway(&self) -> bool {
        self.proxy.as_ref().is_some_and(|proxy| proxy.role == Role::Gateway)
    }
}

pub(super) fn add(plan: &mut Plan, manifests: &Manifests, workload: &Runnable, default_proxy: ProxyKind) {
    let Runnable { object, settings } = workload;
    let Object { meta: owner, spec: template, .. } = &**object;
    let role = if is_gateway(template) {
        Some(Role::Gateway)
    } else {
        let capture_rules = || settings.capture_rules(&manifests.mesh().spec.default_config);
        let is_injected = is_injected(template, manifests.namespace_labels(&owner.namespace));
        is_injected.then(|| Role::Sidecar { capture_rules: capture_rules() })
    };
    let proxy = role.map(|role| Proxy::new(manifests, settings.proxy.unwrap_or(default_proxy), role));
    plan.warnings.extend(ignored::warnings(workload, proxy.as_ref(), manifests.namespace_labels(&owner.namespace)));
    for index in 0..template.replicas {
        let (meta, spec) = replica(owner, template, index);
        let mut pod = Blueprint { workload: owner.name.clone(), meta, spec, proxy: proxy.clone(), application: None };
        if !pod.is_gateway() {
            let (command, ports) = (settings.command.clone(), ports(plan, &pod, settings.command.is_some()));
            // The demo application reads no variables.
            let environment = if command.is_some() { environment(plan, &pod, template) } else { Vec::new() };
            pod.application = Some(Application { command, ports, environment });
        }
        insert(plan, pod);
    }
}

/// Says whether there was room for it.
pub(super) fn insert(plan: &mut Plan, mut pod: Blueprint) -> bool {
    let name = Name::of(&pod.meta);
    let refusal = if plan.pods.contains_key(&name) {
        format!("workload {}/{}: pod {name} is not run, since another has its name", name.namespace, pod.workload)
    } else if plan.pods.len() >= MAX_PODS {
        format!(
            "workload {}/{}: not all of it is run, since the limit is {MAX_PODS} pods",
            name.namespace, pod.workload
        )
    } else {
        let tls_mode =
            if matches!(pod.proxy, Some(Proxy { role: Role::Sidecar { .. }, .. })) { "istio" } else { "disabled" };
        pod.spec.owner = pod.workload.clone();
        pod.meta.labels.insert("security.istio.io/tlsMode".into(), tls_mode.into());
        plan.pods.insert(name, pod);
        return true;
    };
    plan.warnings.insert(refusal);
    false
}

fn replica(owner: &Meta, template: &Workload, index: u32) -> (Meta, Pod) {
    let is_bare = template.controller == Controller::None;
    let name = if is_bare { owner.name.clone() } else { format!("{}-{index}", owner.name).into() };
    let (labels, annotations) = (template.labels.clone(), template.annotations.clone());
    let mut meta = Meta { namespace: owner.namespace.clone(), name, labels, annotations, ..Meta::default() };
    let mut spec = Pod { host_network: false, ..template.pod.clone() };
    if let Controller::Stateful { service } = &template.controller {
        meta.labels.insert("statefulset.kubernetes.io/pod-name".into(), meta.name.clone());
        (spec.hostname, spec.subdomain) = (meta.name.clone(), service.clone());
    }
    (meta, spec)
}

fn is_gateway(template: &Workload) -> bool {
    let templates = template.annotations.get("inject.istio.io/templates");
    templates.is_some_and(|names| names.split(',').any(|name| name.trim() == "gateway"))
        || template.containers.iter().all(|container| container.name == PROXY_CONTAINER)
}

/// Istio's rules, except that a namespace which is not declared counts as labelled for injection.
fn is_injected(template: &Workload, namespace: Option<&Labels>) -> bool {
    let label = |key| namespace.and_then(|labels| labels.get(key)).map(Text::as_str);
    let own = template.labels.get(INJECT).or(template.annotations.get(INJECT)).map(Text::as_str);
    if own == Some("false") || label("istio-injection") == Some("disabled") || template.pod.host_network {
        return false;
    }
    namespace.is_none()
        || label("istio-injection") == Some("enabled")
        || namespace.is_some_and(is_ambient)
        || label("istio.io/rev").is_some()
        || template.labels.contains_key("istio.io/rev")
        || template.labels.get(INJECT).is_some_and(|wanted| wanted == "true")
        || template.containers.iter().any(|container| container.name == PROXY_CONTAINER)
}

pub(super) fn is_ambient(labels: &Labels) -> bool {
    labels.get("istio.io/dataplane-mode").is_some_and(|mode| mode == "ambient")
}

/// A Service in front of a command does not mean that it listens, so only the demo application gets those ports.
fn ports(plan: &Plan, pod: &Blueprint, has_command: bool) -> Vec<u16> {
    let declared = pod.spec.ports.iter().filter(|port| port.protocol == Transport::Tcp).map(|port| port.container_port);
    let served = plan.ports_in_front_of(&pod.meta).filter(|port| !has_command && port.protocol == Transport::Tcp);
    let mut seen = BTreeSet::new();
    let all = declared.chain(served.filter_map(|port| target_port(port, &pod.spec)));
    all.filter(|port| !PROXY_PORTS.contains(port) && seen.insert(*port)).collect()
}

fn environment(plan: &mut Plan, pod: &Blueprint, template: &Workload) -> Vec<(Text, Variable)> {
    let container = template.containers.iter().find(|container| container.name != PROXY_CONTAINER);
    let mut environment = Vec::new();
    for variable in container.iter().flat_map(|container| &container.env) {
        match value(variable, pod) {
            Some(value) => environment.push((variable.name.clone(), value)),
            None => drop(plan.warnings.insert(format!(
                "workload {}/{}: the variable {:?} is not set, since its source is not supported",
                pod.meta.namespace, pod.workload, variable.name
            ))),
        }
    }
    environment
}

fn value(variable: &EnvVar, pod: &Blueprint) -> Option<Variable> {
    let Some(source) = &variable.value_from else { return Some(Variable::Text(variable.value.clone())) };
    let text = match source.field_ref.as_ref()?.field_path.as_str() {
        "status.podIP" => return Some(Variable::PodAddress),
        "metadata.name" => &pod.meta.name,
        "metadata.namespace" => &pod.meta.namespace,
        "spec.serviceAccountName" => &pod.spec.service_account,
        _ => return None,
    };
    Some(Variable::Text(text.clone()))
}
