use std::net::{Ipv4Addr, Ipv6Addr};

use crate::FieldPath;
use crate::check::{Checker, Flaw, Verdict, ensure, if_set, if_some, names, numbers};
use crate::kube::*;

fn port_name(name: &str) -> Verdict {
    names::kube_label(name)?;
    ensure(name.bytes().any(|byte| byte.is_ascii_lowercase()), || {
        Flaw::not(name, "a port's name").help("write a port's number without quotes")
    })
}

pub(crate) fn service(c: &mut Checker, at: &FieldPath, service: &Service) {
    if service.service_type == ServiceType::ExternalName {
        let name = service.external_name.as_str();
        c.field(at, "externalName", names::subdomain(name.strip_suffix('.').unwrap_or(name)));
    } else {
        c.require(service.headless || !service.ports.is_empty(), at, "ports", "a Service needs at least one port");
    }
    c.entries(at, "selector", &service.selector, names::label_pair);
    c.each(at, "ports", &service.ports, |c, at, port| {
        c.require(service.ports.len() == 1 || !port.name.is_empty(), at, "name", "each of several ports needs a name");
        c.field(at, "name", if_set(&port.name, names::kube_label));
        c.field(at, "port", numbers::port(port.port));
        if let IntOrString::String(name) = &port.target_port {
            c.field(at, "targetPort", port_name(name));
        }
    });
    c.unique(at, "ports", &service.ports, "name", |port| Some(&port.name).filter(|name| !name.is_empty()));
    c.unique(at, "ports", &service.ports, "number", |port| (port.port != 0).then_some((port.port, port.protocol)));
}

/// Returns whether the port can be used.
pub(crate) fn container_port(c: &mut Checker, at: &FieldPath, port: &ContainerPort) -> bool {
    let (name, number) = (if_set(&port.name, port_name), numbers::port(port.container_port));
    let is_valid = name.is_ok() && number.is_ok() && !c.has_undecoded_field(at);
    c.field(at, "name", name);
    c.field(at, "containerPort", number);
    is_valid
}

pub(crate) fn pod(c: &mut Checker, at: &FieldPath, pod: &Pod) {
    c.field(at, "serviceAccountName", names::subdomain(&pod.service_account));
    c.field(at, "nodeName", if_set(&pod.node_name, names::subdomain));
    c.field(at, "hostname", if_set(&pod.hostname, names::kube_label));
    c.field(at, "subdomain", if_set(&pod.subdomain, names::kube_label));
}

pub(crate) fn endpoint_slice(c: &mut Checker, at: &FieldPath, slice: &EndpointSlice) {
    c.each(at, "endpoints", &slice.endpoints, |c, at, endpoint| {
        c.require(!endpoint.addresses.is_empty(), at, "addresses", "an endpoint needs an address");
        c.strings(at, "addresses", &endpoint.addresses, |text| match slice.address_type {
            AddressType::Ipv4 => ensure(text.parse::<Ipv4Addr>().is_ok(), || Flaw::not(text, "an IPv4 address")),
            AddressType::Ipv6 => ensure(text.parse::<Ipv6Addr>().is_ok(), || Flaw::not(text, "an IPv6 address")),
            AddressType::Fqdn => names::host(text),
        });
        c.field(at, "hostname", if_set(&endpoint.hostname, names::kube_label));
    });
    c.each(at, "ports", &slice.ports, |c, at, port| {
        c.field(at, "name", if_set(&port.name, names::kube_label));
        c.field(at, "port", if_some(port.port, numbers::port));
    });
    c.unique(at, "ports", &slice.ports, "name", |port| Some(&port.name));
}

pub(crate) fn label_selector(c: &mut Checker, at: &FieldPath, selector: &LabelSelector) {
    c.entries(at, "matchLabels", &selector.match_labels, names::label_pair);
    c.each(at, "matchExpressions", &selector.match_expressions, |c, at, requirement| {
        c.field(at, "key", names::label_key(&requirement.key));
        let takes_values = matches!(requirement.operator, Operator::In | Operator::NotIn);
        let message = "`In` and `NotIn` need values, and the other operators take none";
        c.require(takes_values != requirement.values.is_empty() || c.has_undecoded_field(at), at, "values", message);
    });
}
