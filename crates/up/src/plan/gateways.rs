//! The gateways that a cluster would have: a pod and a Service for each Gateway that the manifests give none.

use std::collections::BTreeMap;

use lateen_api::istio::{self, Protocol};
use lateen_api::kube::{IntOrString, Pod, Service, ServicePort};
use lateen_api::{Kind, Labels, Meta, Object, Resource, Text, gateway_api};

use super::pods::{self, Blueprint, Proxy, Role};
use super::{Manifests, Name, Plan, has_all, target_port};
use crate::ProxyKind;

const GATEWAY_NAME: &str = "gateway.networking.k8s.io/gateway-name";
const CONTROLLER: &str = "istio.io/gateway-controller";

/// A gateway's port, to be published on the host.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Entrance {
    /// The workload.
    pub(crate) gateway: Name,
    /// As the Gateway names it.
    pub(crate) port: u16,
    /// Where the pods listen.
    pub(crate) target: u16,
    pub(crate) scheme: &'static str,
}

/// What a Gateway of either family needs.
struct Need {
    /// `None` for a Gateway whose pods may be in any namespace.
    namespace: Option<Text>,
    selector: Labels,
    ports: Vec<(u16, Protocol)>,
    /// The workload to make if there is none.
    stand_in: Meta,
    account: Text,
}

pub(super) fn add(plan: &mut Plan, manifests: &Manifests, kind: ProxyKind) {
    let needs = manifests.resources().filter_map(|resource| match resource {
        Resource::Gateway(gateway) => Some(istio_need(gateway)),
        Resource::KubeGateway(gateway) if is_ours(manifests, &gateway.spec) => Some(kube_need(gateway)),
        _ => None,
    });
    let mut needs: Vec<_> = needs.filter(|need| !need.ports.is_empty()).collect();
    // A pod that is made for a narrow selector may satisfy a wider one too.
    needs.sort_by_key(|need| std::cmp::Reverse(need.selector.len()));
    let mut made = BTreeMap::new();
    for need in &needs {
        if need.pods(plan).next().is_none() && pods::insert(plan, need.pod(manifests, kind)) {
            let service = Service { selector: need.stand_in.labels.clone(), ..Service::default() };
            made.insert(Name::of(&need.stand_in), Object::new(need.stand_in.clone(), service));
        }
    }
    for need in &needs {
        let pods: Vec<_> = need.pods(plan).cloned().collect();
        for (pod, (port, protocol)) in pods.iter().flat_map(|pod| need.ports.iter().map(move |port| (pod, *port))) {
            let gateway = pod.workload_name();
            if let Some(service) = made.get_mut(&gateway) {
                add_port(&mut service.spec, port, protocol);
            }
            let in_front = plan.ports_in_front_of(&pod.meta).find(|served| served.port == port);
            let target = in_front.and_then(|served| target_port(served, &pod.spec)).unwrap_or(port);
            let is_known = plan.entrances.iter().any(|known| known.gateway == gateway && known.port == port);
            if !is_known && !is_egress(&pod.meta.labels) {
                plan.entrances.insert(Entrance { gateway, port, target, scheme: scheme(protocol) });
            }
        }
    }
    for (name, service) in made {
        plan.services.entry(name).or_insert(service);
    }
}

impl Need {
    fn pods<'a>(&'a self, plan: &'a Plan) -> impl Iterator<Item = &'a Blueprint> {
        let is_near = |pod: &Blueprint| self.namespace.as_ref().is_none_or(|own| *own == pod.meta.namespace);
        plan.pods
            .values()
            .filter(move |pod| pod.is_gateway() && is_near(pod) && has_all(&pod.meta.labels, &self.selector))
    }

    fn pod(&self, manifests: &Manifests, kind: ProxyKind) -> Blueprint {
        Blueprint {
            workload: self.stand_in.name.clone(),
            meta: self.stand_in.clone(),
            spec: Pod { service_account: self.account.clone(), ..Pod::default() },
            proxy: Some(Proxy::new(manifests, kind, Role::Gateway)),
            application: None,
        }
    }
}

/// The label `istio` stands for one of the gateways that are installed with Istio, and has their names.
fn istio_need(Object { meta, spec, .. }: &Object<istio::Gateway>) -> Need {
    let mut labels = spec.selector.clone();
    if labels.is_empty() {
        labels.insert("istio".into(), "ingressgateway".into());
    }
    let (namespace, name): (Text, Text) = match labels.get("istio") {
        Some(which) => {
            ("istio-system".into(), format!("istio-{}", which.to_lowercase().replace(['.', '_'], "-")).into())
        }
        None => (meta.namespace.clone(), format!("{}-gateway", meta.name).into()),
    };
    labels.entry("app".into()).or_insert(name.clone());
    Need {
        namespace: None,
        selector: spec.selector.clone(),
        ports: usable(spec.servers.iter().map(|server| (server.port.number, &server.port.protocol))),
        account: format!("{name}-service-account").into(),
        stand_in: Meta { namespace, name, labels, ..Meta::default() },
    }
}

fn kube_need(Object { meta, spec, .. }: &Object<gateway_api::Gateway>) -> Need {
    let selector = Labels::from([(GATEWAY_NAME.into(), meta.name.clone())]);
    let mut labels = spec.infrastructure.as_ref().map_or(&meta.labels, |given| &given.labels).clone();
    labels.extend(selector.clone());
    let name = Text::from(format!("{}-{}", meta.name, spec.gateway_class_name));
    Need {
        namespace: Some(meta.namespace.clone()),
        selector,
        ports: usable(spec.listeners.iter().map(|listener| (listener.port, &listener.protocol))),
        account: name.clone(),
        stand_in: Meta { namespace: meta.namespace.clone(), name, labels, ..Meta::default() },
    }
}

fn is_ours(manifests: &Manifests, gateway: &gateway_api::Gateway) -> bool {
    match manifests.get(Kind::GatewayClass, "", &gateway.gateway_class_name) {
        Some(Resource::GatewayClass(class)) => class.spec.controller_name == CONTROLLER,
        _ => gateway.gateway_class_name == "istio",
    }
}

fn is_egress(labels: &Labels) -> bool {
    labels.get("istio").is_some_and(|which| which.starts_with("egress"))
}

fn usable<'a>(ports: impl Iterator<Item = (u16, &'a Text)>) -> Vec<(u16, Protocol)> {
    let ports = ports.filter_map(|(port, protocol)| Some((port, Protocol::parse(protocol)?)));
    ports.filter(|(port, protocol)| *port != 0 && *protocol != Protocol::Udp).collect()
}

fn scheme(protocol: Protocol) -> &'static str {
    match protocol {
        Protocol::Https => "https",
        Protocol::Tls => "tls",
        _ if protocol.is_http() => "http",
        _ => "tcp",
    }
}

fn add_port(service: &mut Service, port: u16, protocol: Protocol) {
    if service.ports.iter().all(|known| known.port != port) {
        // A port's name tells sidecars its protocol. HTTP/2 carries whatever HTTP they have to send.
        let name = format!("{}-{port}", if protocol.is_http() { "http2" } else { scheme(protocol) }).into();
        service.ports.push(ServicePort { name, port, target_port: IntOrString::Int(port), ..ServicePort::default() });
    }
}
