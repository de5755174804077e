//! The pod and Service that a cluster would have for a Gateway.

use lateen_api::istio::{self, Protocol};
use lateen_api::kube::{IntOrString, Service, ServicePort};
use lateen_api::status::CONTROLLER;
use lateen_api::{Labels, Meta, Object, Resource, ResourceId, Text, gateway_api};

const GATEWAY_NAME: &str = "gateway.networking.k8s.io/gateway-name";

/// What a Gateway of either family needs.
pub struct Need {
    pub gateway: ResourceId,
    /// `None` for a Gateway whose pods may be in any namespace.
    namespace: Option<Text>,
    selector: Labels,
    pub ports: Vec<(u16, Protocol)>,
    /// The workload to make if there is none.
    pub stand_in: Meta,
    pub account: Text,
}

impl Need {
    /// A pod that is made for a narrow selector may satisfy a wider one too, so the narrowest come first.
    pub fn all<'a>(
        resources: impl Iterator<Item = &'a Resource>,
        class: impl Fn(&str) -> Option<&'a Resource>,
    ) -> Vec<Self> {
        let is_ours = |name: &str| match class(name) {
            Some(Resource::GatewayClass(class)) => class.spec.controller_name == CONTROLLER,
            _ => name == "istio",
        };
        let needs = resources.filter_map(|resource| match resource {
            Resource::Gateway(gateway) => Some(istio_need(resource.id(), gateway)),
            Resource::KubeGateway(it) if is_ours(&it.spec.gateway_class_name) => Some(kube_need(resource.id(), it)),
            _ => None,
        });
        let mut needs: Vec<_> = needs.filter(|need| !need.ports.is_empty()).collect();
        needs.sort_by_key(|need| std::cmp::Reverse(need.selector.len()));
        needs
    }

    /// A waypoint's pod, account and Service have its name.
    pub fn of_waypoint(gateway: &Resource) -> Self {
        let Meta { namespace, name, .. } = gateway.meta().clone();
        let labels = Labels::from([(GATEWAY_NAME.into(), name.clone())]);
        Self {
            gateway: gateway.id(),
            namespace: Some(namespace.clone()),
            selector: labels.clone(),
            ports: vec![(15008, Protocol::Tcp)],
            account: name.clone(),
            stand_in: Meta { namespace, name, labels, ..Meta::default() },
        }
    }

    /// For the pod of a gateway.
    pub fn is_met_by(&self, pod: &Meta) -> bool {
        self.namespace.as_ref().is_none_or(|own| *own == pod.namespace)
            && self.selector.iter().all(|(key, value)| pod.labels.get(key) == Some(value))
    }
}

/// The label `istio` stands for one of the gateways that are installed with Istio, and has their names.
fn istio_need(gateway: ResourceId, Object { meta, spec, .. }: &Object<istio::Gateway>) -> Need {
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
        gateway,
        namespace: None,
        selector: spec.selector.clone(),
        ports: usable(spec.servers.iter().map(|server| (server.port.number, &server.port.protocol))),
        account: format!("{name}-service-account").into(),
        stand_in: Meta { namespace, name, labels, ..Meta::default() },
    }
}

fn kube_need(gateway: ResourceId, Object { meta, spec, .. }: &Object<gateway_api::Gateway>) -> Need {
    let selector = Labels::from([(GATEWAY_NAME.into(), meta.name.clone())]);
    let mut labels = spec.infrastructure.as_ref().map_or(&meta.labels, |given| &given.labels).clone();
    labels.extend(selector.clone());
    let name = Text::from(format!("{}-{}", meta.name, spec.gateway_class_name));
    Need {
        gateway,
        namespace: Some(meta.namespace.clone()),
        selector,
        ports: usable(spec.listeners.iter().map(|listener| (listener.port, &listener.protocol))),
        account: name.clone(),
        stand_in: Meta { namespace: meta.namespace.clone(), name, labels, ..Meta::default() },
    }
}

fn usable<'a>(ports: impl Iterator<Item = (u16, &'a Text)>) -> Vec<(u16, Protocol)> {
    let ports = ports.filter_map(|(port, protocol)| Some((port, Protocol::parse(protocol)?)));
    ports.filter(|(port, protocol)| *port != 0 && *protocol != Protocol::Udp).collect()
}

pub fn scheme(protocol: Protocol) -> &'static str {
    match protocol {
        Protocol::Https => "https",
        Protocol::Tls => "tls",
        _ if protocol.is_http() => "http",
        _ => "tcp",
    }
}

pub fn add_port(service: &mut Service, port: u16, protocol: Protocol) {
    if service.ports.iter().all(|known| known.port != port) {
        // A port's name tells sidecars its protocol. HTTP/2 carries whatever HTTP they have to send.
        let name = format!("{}-{port}", if protocol.is_http() { "http2" } else { scheme(protocol) }).into();
        service.ports.push(ServicePort { name, port, target_port: IntOrString::Int(port), ..ServicePort::default() });
    }
}
