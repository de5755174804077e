//! Kubernetes' own kinds: from the shape that a manifest has to the one that a mesh wants.

use std::collections::BTreeMap;
use std::net::IpAddr;

use super::object::Reader;
use crate::check::{Checker, items, names};
use crate::decode::Decode;
use crate::kube::*;
use crate::tree::Value;
use crate::validate::kube as validate;
use crate::{FieldPath, Labels, Resource, Text};

records! {
    struct ServiceSpec {
        service_type as "type": ServiceType,
        cluster_ip as "clusterIP": Text,
        cluster_ips as "clusterIPs": Vec<Text>,
        external_ips as "externalIPs": Vec<Option<IpAddr>>,
        external_name: Text,
        ports: Vec<ServicePort>,
        selector: Labels,
        publish_not_ready_addresses: bool,
        internal_traffic_policy: InternalTrafficPolicy,
        traffic_distribution: Option<TrafficDistribution>,
        session_affinity: SessionAffinity,
        ip_families: Vec<IpFamily>,
    }

    pub(super) struct PodSpec {
        service_account_name: Text,
        service_account: Text,
        node_name: Text,
        hostname: Text,
        subdomain: Text,
        host_network: bool,
        pub(super) containers: Vec<ContainerPorts>,
        init_containers: Vec<ContainerPorts>,
    }

    pub(super) struct ContainerPorts {
        ports: Vec<ContainerPort>,
    }

    struct PodStatus {
        phase: Option<PodPhase>,
        pod_ip as "podIP": Text,
        pod_ips as "podIPs": Vec<PodIp>,
        conditions: Vec<PodCondition>,
    }

    struct PodIp {
        ip: Option<IpAddr>,
    }

    struct CaBundle {
        crt as "ca.crt": Text,
        crl as "ca.crl": Option<Text>,
    }
}

fn address(checker: &mut Checker, at: &FieldPath, text: &str) -> Option<IpAddr> {
    if !text.is_empty() {
        checker.here(at, names::ip(text));
    }
    text.parse().ok()
}

/// A Pod or Service has at most one address of each family.
fn one_per_family(addresses: impl Iterator<Item = Option<IpAddr>>) -> Vec<IpAddr> {
    let mut kept = Vec::<IpAddr>::new();
    for address in addresses.flatten() {
        if kept.iter().all(|other| other.is_ipv4() != address.is_ipv4()) {
            kept.push(address);
        }
    }
    kept
}

pub(super) fn service(mut reader: Reader<'_>) -> Resource {
    let mut spec: ServiceSpec = reader.field("spec");
    reader.finish(|checker| {
        let at = FieldPath::spec();
        let written = [(at.field("clusterIP"), &spec.cluster_ip)].into_iter();
        let written = written.chain(items(&at, "clusterIPs", &spec.cluster_ips)).filter(|(_, text)| *text != "None");
        let cluster_ips = one_per_family(written.map(|(at, text)| address(checker, &at, text)));
        let headless = spec.cluster_ip == "None" || spec.cluster_ips.first().is_some_and(|ip| ip == "None");
        checker.require(!headless || cluster_ips.is_empty(), &at, "clusterIPs", "a headless Service has no address");
        for port in &mut spec.ports {
            if [IntOrString::Int(0), IntOrString::String(Text::default())].contains(&port.target_port) {
                port.target_port = IntOrString::Int(port.port);
            }
        }
        let service = Service {
            service_type: spec.service_type,
            cluster_ips: if headless { Vec::new() } else { cluster_ips },
            headless,
            external_ips: spec.external_ips.into_iter().flatten().collect(),
            external_name: spec.external_name,
            ports: spec.ports,
            selector: spec.selector,
            publish_not_ready_addresses: spec.publish_not_ready_addresses,
            internal_traffic_policy: spec.internal_traffic_policy,
            traffic_distribution: spec.traffic_distribution,
            session_affinity: spec.session_affinity,
            ip_families: spec.ip_families,
        };
        validate::service(checker, &at, &service);
        service
    })
}

pub(super) fn pod(mut reader: Reader<'_>) -> Resource {
    let (spec, status): (PodSpec, PodStatus) = (reader.field("spec"), reader.field("status"));
    let owner = owner(&reader).unwrap_or_default();
    reader.finish(|checker| {
        let pod = unscheduled_pod(checker, &FieldPath::spec(), spec);
        let primary = address(checker, &FieldPath::root().field("status").field("podIP"), &status.pod_ip);
        let ips = one_per_family([primary].into_iter().chain(status.pod_ips.iter().map(|entry| entry.ip)));
        Pod { owner, phase: status.phase, ips, conditions: status.conditions, ..pod }
    })
}

fn owner(reader: &Reader<'_>) -> Option<Text> {
    let meta = reader.node.get("metadata").filter(|meta| meta.get("generateName").is_some())?;
    let Value::List(references) = &meta.get("ownerReferences")?.value else { return None };
    let controller =
        references.iter().find(|it| it.get("controller").is_some_and(|it| matches!(it.value, Value::Bool(true))))?;
    let (kind, name) = (controller.get("kind")?.as_str()?, controller.get("name")?.as_str()?);
    let above = crate::kube::controller_above(kind, name, |key| reader.meta.labels.get(key).map(Text::as_str));
    Some(above.map_or(name, |(_, _, name)| name).into())
}

/// A pod that has no status yet.
pub(super) fn unscheduled_pod(checker: &mut Checker, at: &FieldPath, spec: PodSpec) -> Pod {
    let mut ports = Vec::new();
    let containers = items(at, "containers", &spec.containers);
    for (at, container) in containers.chain(items(at, "initContainers", &spec.init_containers)) {
        for (at, port) in items(&at, "ports", &container.ports) {
            if validate::container_port(checker, &at, port) {
                ports.push(port.clone());
            }
        }
    }
    let account = [spec.service_account_name, spec.service_account].into_iter().find(|name| !name.is_empty());
    let pod = Pod {
        service_account: account.unwrap_or(Text::new_static("default")),
        node_name: spec.node_name,
        hostname: spec.hostname,
        subdomain: spec.subdomain,
        host_network: spec.host_network,
        ports,
        ..Pod::default()
    };
    validate::pod(checker, at, &pod);
    pod
}

pub(super) fn endpoint_slice(mut reader: Reader<'_>) -> Resource {
    let slice = EndpointSlice::decode(reader.node, &mut reader.decoder).unwrap_or_default();
    reader.finish(|checker| {
        validate::endpoint_slice(checker, &FieldPath::root(), &slice);
        slice
    })
}

pub(super) fn secret(mut reader: Reader<'_>) -> Resource {
    let secret_type = reader.field::<Option<Text>>("type").unwrap_or(Text::new_static("Opaque"));
    let mut data: BTreeMap<Text, Bytes> = reader.field("data");
    let strings: Labels = reader.field("stringData");
    data.extend(strings.into_iter().map(|(key, text)| (key, text.as_bytes().to_vec().into())));
    reader.finish(|_| Secret { secret_type, data })
}

pub(super) fn config_map(mut reader: Reader<'_>) -> Resource {
    let CaBundle { crt, crl } = reader.field("data");
    reader.finish(|_| ConfigMap { ca_crt: crt, ca_crl: crl })
}
