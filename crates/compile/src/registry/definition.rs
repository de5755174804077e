//! The services that one Service or ServiceEntry defines.

use std::{collections::BTreeMap, net::IpAddr, sync::Arc};

use ipnet::IpNet;
use lateen_api::{
    Kind, Meta, Object, Resource, ResourceId,
    istio::{self, Location},
    kube::{self, InternalTrafficPolicy, ServiceType, TrafficDistribution},
    mesh::{self, MeshConfig},
};
use lateen_model::{Host, Origin, ServiceKey, Text};

use super::{Port, workload::spiffe_id};
use crate::{
    Cx,
    spot::Spot,
    store::{self, Age, object},
    visibility::Visibility,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Service {
    pub(crate) key: ServiceKey,
    /// A Service's own name; for a ServiceEntry, the host.
    pub(crate) name: Text,
    pub(crate) age: Age,
    /// Several ServiceEntries may define one service together.
    pub(crate) sources: Vec<ResourceId>,
    pub(crate) ports: Vec<Port>,
    pub(crate) addresses: Vec<IpNet>,
    /// It has none, and gets one wherever a proxy answers DNS.
    pub(crate) wants_address: bool,
    pub(crate) resolution: Resolution,
    /// It is found through DNS and names no endpoints, so its host is its endpoint.
    pub(crate) resolves_own_host: bool,
    /// Its endpoints come and go, so having none just now does not mean that it is anywhere.
    pub(crate) selects_workloads: bool,
    /// Outside the mesh, so mutual TLS is never automatic.
    pub(crate) external: bool,
    pub(crate) visibility: Visibility,
    /// Names that its certificates may have, beside those of its workloads.
    pub(crate) identities: Vec<Text>,
    /// Only endpoints on the caller's node count.
    pub(crate) node_local: bool,
    pub(crate) preference: Option<Preference>,
    pub(crate) origin: Origin,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Resolution {
    Registry,
    /// The caller picks the endpoint: a headless Service, or `resolution: NONE`.
    Dialled,
    Dns {
        one_at_a_time: bool,
    },
    RequestedHost,
    /// Another name for this host.
    Alias(Host),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Preference {
    SameZone,
    SameNode,
}

impl Service {
    pub(crate) fn is_kubernetes(&self) -> bool {
        self.sources.iter().any(|source| source.kind == Kind::Service)
    }

    pub(crate) fn port(&self, number: u16) -> Option<&Port> {
        self.ports.iter().find(|port| port.number == number)
    }

    pub(crate) fn single_addresses(&self) -> impl Iterator<Item = IpAddr> {
        let single = self.addresses.iter().filter(|net| net.prefix_len() == net.max_prefix_len());
        single.map(IpNet::addr).filter(|ip| !ip.is_unspecified())
    }

    pub(crate) fn only_port(&self) -> Option<u16> {
        match &self.ports[..] {
            [port] => Some(port.number),
            _ => None,
        }
    }

    /// Orders rivals for a host, an address or a port: Kubernetes' services first, then by age.
    pub(crate) fn rank(&self) -> (bool, &Age, &Host) {
        (!self.is_kubernetes(), &self.age, &self.key.host)
    }
}

pub(crate) fn definitions(cx: &Cx, id: &ResourceId) -> Arc<BTreeMap<Host, Arc<Service>>> {
    let services = match store::resource(cx, id) {
        Some(Resource::Service(service)) => Vec::from_iter(of_service(cx, &service)),
        Some(Resource::ServiceEntry(entry)) => of_entry(cx, &entry).unwrap_or_default(),
        _ => Vec::new(),
    };
    Arc::new(services.into_iter().map(|service| (service.key.host.clone(), Arc::new(service))).collect())
}

fn of_service(cx: &Cx, object: &Object<kube::Service>) -> Option<Service> {
    let Object { meta, spec, .. } = object;
    let spot = Spot::usable(Kind::Service, object, &["ports", "externalIPs"])?;
    let mesh = store::mesh(cx);
    let listed = |annotation: &str| -> Vec<Text> {
        let items = meta.annotations.get(annotation).into_iter().flat_map(|list| list.split(','));
        items.map(str::trim).filter(|item| !item.is_empty()).map(Text::from).collect()
    };
    let accounts = listed("alpha.istio.io/kubernetes-serviceaccounts");
    let accounts = accounts.iter().map(|account| spiffe_id(&mesh.spec.trust_domain, &meta.namespace, account));
    let export_to = listed("networking.istio.io/exportTo");
    Some(Service {
        key: ServiceKey {
            namespace: meta.namespace.clone(),
            host: store::service_host(cx, &meta.namespace, &meta.name),
        },
        name: meta.name.clone(),
        age: Age::of(Kind::Service, meta),
        sources: vec![ResourceId::new(Kind::Service, meta)],
        ports: distinct(spot.sound_items("ports", &spec.ports).filter_map(|(_, port)| Port::of_kubernetes(port))),
        addresses: spec.cluster_ips.iter().copied().map(IpNet::from).collect(),
        resolution: match spec.service_type {
            ServiceType::ExternalName => Resolution::Alias(Host::new(&spec.external_name)),
            _ if spec.headless => Resolution::Dialled,
            _ => Resolution::Registry,
        },
        wants_address: false,
        resolves_own_host: false,
        selects_workloads: true,
        external: false,
        visibility: Visibility::exported_to(&export_to, &mesh.spec.default_service_export_to, &meta.namespace),
        identities: accounts.chain(listed("alpha.istio.io/canonical-serviceaccounts")).collect(),
        node_local: spec.internal_traffic_policy == InternalTrafficPolicy::Local,
        preference: match spec.traffic_distribution {
            Some(TrafficDistribution::PreferClose | TrafficDistribution::PreferSameZone) => Some(Preference::SameZone),
            Some(TrafficDistribution::PreferSameNode) => Some(Preference::SameNode),
            None => annotated_preference(cx, meta),
        },
        origin: spot.origin(),
    })
}

fn of_entry(cx: &Cx, object: &Object<istio::ServiceEntry>) -> Option<Vec<Service>> {
    let Object { meta, spec, .. } = object;
    let spot = usable_entry(object)?;
    let ports = distinct(spot.sound_items("ports", &spec.ports).filter_map(|(_, port)| Port::of_istio(port)));
    let addresses: Vec<_> = spec.addresses.iter().filter_map(|address| subnet(address)).collect();
    let visibility = entry_visibility(cx, &store::mesh(cx).spec, object);
    let preference = annotated_preference(cx, meta);
    let services = spot.sound_items("hosts", &spec.hosts).map(|(spot, host)| Service {
        key: ServiceKey { namespace: meta.namespace.clone(), host: Host::new(host) },
        name: Host::new(host).text(),
        age: Age::of(Kind::ServiceEntry, meta),
        sources: vec![ResourceId::new(Kind::ServiceEntry, meta)],
        ports: ports.clone(),
        addresses: addresses.clone(),
        wants_address: addresses.is_empty()
            && !host.starts_with('*')
            && spec.resolution != istio::Resolution::None
            && meta.labels.get("networking.istio.io/enable-autoallocate-ip").is_none_or(|value| value != "false"),
        resolution: match spec.resolution {
            istio::Resolution::None => Resolution::Dialled,
            istio::Resolution::Static => Resolution::Registry,
            istio::Resolution::Dns => Resolution::Dns { one_at_a_time: false },
            istio::Resolution::DnsRoundRobin => Resolution::Dns { one_at_a_time: true },
            istio::Resolution::DynamicDns => Resolution::RequestedHost,
        },
        resolves_own_host: matches!(spec.resolution, istio::Resolution::Dns | istio::Resolution::DnsRoundRobin)
            && spec.endpoints.is_empty()
            && spec.workload_selector.is_none()
            && !host.starts_with('*'),
        selects_workloads: spec.workload_selector.is_some(),
        external: spec.location == Location::MeshExternal,
        visibility: visibility.clone(),
        identities: spec.subject_alt_names.clone(),
        node_local: false,
        preference,
        origin: spot.origin(),
    });
    Some(services.collect())
}

/// An unreadable address spoils the whole entry: without it, the entry would take its ports on every address.
pub(super) fn usable_entry(object: &Object<istio::ServiceEntry>) -> Option<Spot<'_>> {
    Spot::usable(Kind::ServiceEntry, object, &["hosts", "ports", "endpoints"])
}

fn entry_visibility(cx: &Cx, mesh: &MeshConfig, entry: &Object<istio::ServiceEntry>) -> Visibility {
    let namespace = &entry.meta.namespace;
    let exported = Visibility::exported_to(&entry.spec.export_to, &mesh.default_service_export_to, namespace);
    if !mesh.service_entry_visibility.as_ref().is_some_and(|limits| limits.apply_to_sidecars) {
        return exported;
    }
    match entry_limit(cx, namespace) {
        mesh::Visibility::Public | mesh::Visibility::Unspecified => exported,
        mesh::Visibility::Namespace if exported.includes(namespace) => Visibility::only(namespace),
        mesh::Visibility::Namespace | mesh::Visibility::None => Visibility::Only([].into_iter().collect()),
    }
}

/// How far the mesh's settings let a namespace's ServiceEntries be seen.
pub(crate) fn entry_limit(cx: &Cx, namespace: &Text) -> mesh::Visibility {
    let mesh = store::mesh(cx);
    let Some(limits) = &mesh.spec.service_entry_visibility else { return mesh::Visibility::Public };
    let labels = store::namespace_labels(cx, namespace);
    let holds = |rule: &mesh::VisibilityRule| rule.namespace_selector.iter().all(|selector| selector.matches(&labels));
    let policy = limits.policies.iter().find(|policy| policy.matching_rules.iter().all(holds));
    match policy.map_or(limits.default_visibility, |policy| policy.visibility) {
        mesh::Visibility::Unspecified => mesh::Visibility::Public,
        limit => limit,
    }
}

fn annotated_preference(cx: &Cx, meta: &Meta) -> Option<Preference> {
    const ANNOTATION: &str = "networking.istio.io/traffic-distribution";
    let of_namespace = || object!(cx, Namespace, "", &meta.namespace)?.meta.annotations.get(ANNOTATION).cloned();
    match meta.annotations.get(ANNOTATION).cloned().or_else(of_namespace)?.to_ascii_lowercase().as_str() {
        "preferclose" | "prefersamezone" => Some(Preference::SameZone),
        "prefersamenode" => Some(Preference::SameNode),
        _ => None,
    }
}

/// An address or a CIDR block, without host bits.
pub(crate) fn subnet(text: &str) -> Option<IpNet> {
    text.parse::<IpNet>().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from)).map(|net| net.trunc())
}

pub(super) fn distinct(ports: impl Iterator<Item = Port>) -> Vec<Port> {
    let mut seen = std::collections::BTreeSet::new();
    ports.filter(|port| seen.insert(port.number)).collect()
}
