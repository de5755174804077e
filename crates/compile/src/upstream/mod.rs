//! A service's port and subset as one proxy calls it.

mod calling;
mod destinations;
mod endpoints;
mod ranking;
mod security;

use std::sync::Arc;

pub(crate) use calling::{Calling, calling};
pub use destinations::{Destinations, destinations};
pub(crate) use endpoints::endpoint;
pub use endpoints::{endpoints, own_deployment};
use lateen_api::mesh::{H2Upgrade, MeshConfig};
use lateen_model::{Discovery, HttpVersion, Pool, ServiceKey, Text, Upstream, UpstreamId, UpstreamTls};
pub(crate) use security::mesh_tls_toward;

use crate::{
    Cx,
    ambient::{Detour, detour},
    policy::{self, Algorithm, HttpPolicy, Nearness, Policy, Rule, rule_for},
    proxy::{FamiliesOf, PreservesHeaderCase, Role, RoleOf},
    registry::{Port, Protocol, Resolution, Service, service},
    store::{self, non_empty},
};

/// Names an upstream that a service stands behind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot {
    pub service: ServiceKey,
    pub port: u16,
    /// Empty for the whole service.
    pub subset: Text,
    /// For connections that are already the mesh's mutual TLS.
    pub relay: bool,
}

impl Slot {
    pub fn id(&self) -> UpstreamId {
        let (host, port, subset) = (self.service.host.clone(), self.port, self.subset.clone());
        if self.relay { UpstreamId::Relay { host, port, subset } } else { UpstreamId::Outbound { host, port, subset } }
    }
}

/// Every port of a service, whole and by subset.
pub fn slots(cx: &Cx, key: &ServiceKey) -> Arc<[Slot]> {
    let Some(service) = cx.get(service, key).filter(|it| !matches!(it.resolution, Resolution::Alias(_))) else {
        return Arc::default();
    };
    let rule = cx.get(rule_for, key);
    let subsets =
        || [Text::default()].into_iter().chain(rule.iter().flat_map(|rule| &rule.subsets).map(|it| it.name.clone()));
    let slot = |port, subset| Slot { service: key.clone(), port, subset, relay: false };
    service.ports.iter().flat_map(|port| subsets().map(|subset| slot(port.number, subset))).collect()
}

/// A slot with what it refers to.
struct Resolved<'s> {
    slot: &'s Slot,
    service: Arc<Service>,
    port: Port,
    rule: Option<Arc<Rule>>,
    policy: Policy,
    /// Present, the waypoint applies the rule, and the proxy only hands calls to it.
    detour: Option<Detour>,
}

impl<'s> Resolved<'s> {
    fn new(cx: &Cx, slot: &'s Slot) -> Option<Self> {
        let service = cx.get(service, &slot.service)?;
        let port = service.port(slot.port)?.clone();
        let rule = cx.get(rule_for, &slot.service);
        if !slot.subset.is_empty() {
            rule.as_ref()?.subset(&slot.subset)?;
        }
        let detour = detour(cx, &service).filter(|_| !slot.relay);
        let rule = rule.filter(|_| detour.is_none());
        let policy = rule.as_ref().map(|rule| rule.policy_for(slot.port, &slot.subset)).unwrap_or_default();
        Some(Self { slot, service, port, rule, detour, policy: with_mesh_defaults(policy, &store::mesh(cx).spec) })
    }

    /// Only a sidecar can go to any address that its caller dialled. A waypoint does for a service with no workloads.
    fn goes_where_dialled(&self, cx: &Cx) -> bool {
        let wanted =
            self.service.resolution == Resolution::Dialled || self.policy.algorithm() == Some(&Algorithm::Passthrough);
        wanted
            && match cx.ask(RoleOf) {
                Role::Sidecar => self.detour.is_none(),
                Role::Waypoint => self.service.resolution == Resolution::Dialled && !self.service.selects_workloads,
                _ => false,
            }
    }

    fn discovery(&self, cx: &Cx, mesh: &MeshConfig) -> Discovery {
        if self.goes_where_dialled(cx) {
            let moved = self.port.numeric_target().filter(|target| *target != self.port.number);
            return Discovery::Dialled { port: moved.filter(|_| !self.service.is_kubernetes()) };
        }
        match self.service.resolution {
            _ if self.detour.is_some() => Discovery::Registry,
            Resolution::Registry | Resolution::Dialled => Discovery::Registry,
            Resolution::RequestedHost => Discovery::RequestedHost { families: cx.ask(FamiliesOf) },
            Resolution::Alias(_) => Discovery::Nowhere,
            Resolution::Dns { one_at_a_time } => {
                let endpoints = cx.get(endpoints, self.slot);
                match endpoints.groups.iter().map(|group| group.endpoints.len()).sum() {
                    0 => Discovery::Nowhere,
                    count => Discovery::Dns {
                        endpoints,
                        one_at_a_time: one_at_a_time && count == 1usize,
                        refresh: mesh.dns_refresh_rate,
                        families: cx.ask(FamiliesOf),
                    },
                }
            }
        }
    }

    fn http_version(&self, cx: &Cx, mesh: &MeshConfig) -> HttpVersion {
        let protocol = self.port.protocol;
        match self.policy.pool.as_ref().and_then(|pool| pool.http) {
            Some(HttpPolicy::SameAsCaller) => HttpVersion::SameAsCaller,
            Some(HttpPolicy::Upgrade) => HttpVersion::Http2,
            None if protocol.is_http() && mesh.h2_upgrade_policy == H2Upgrade::Upgrade => HttpVersion::Http2,
            _ if protocol.is_http2() => HttpVersion::Http2,
            // At a gateway the caller's version says nothing about what the application speaks.
            _ if protocol == Protocol::Sniffed && matches!(cx.ask(RoleOf), Role::Sidecar | Role::Waypoint) => {
                HttpVersion::SameAsCaller
            }
            _ => HttpVersion::Http1,
        }
    }
}

pub fn upstream(cx: &Cx, slot: &Slot) -> Option<Upstream> {
    let resolved = Resolved::new(cx, slot)?;
    let Resolved { service, port, rule, policy, .. } = &resolved;
    let mesh = &store::mesh(cx).spec;
    let tls = if slot.relay { Some(UpstreamTls::None) } else { security::tls(cx, &resolved, mesh) };
    let http = resolved.http_version(cx, mesh);
    let discovery = if tls.is_some() { resolved.discovery(cx, mesh) } else { Discovery::Nowhere };
    Some(Upstream {
        http,
        http_only: port.protocol.is_http(),
        preserve_header_case: http != HttpVersion::Http2 && port.protocol.may_be_http() && cx.ask(PreservesHeaderCase),
        tls: tls.unwrap_or(UpstreamTls::None),
        balancer: match policy.algorithm() {
            Some(Algorithm::Balance(balancer, _)) => Some(*balancer),
            _ => None,
        },
        spread: Nearness::effective(policy, service, mesh).spread(),
        warmup: policy.balancing.as_ref().and_then(|balancing| balancing.warmup),
        pool: limits(policy, mesh),
        retry_budget: policy.retry_budget,
        outliers: policy.outliers.clone(),
        proxy_protocol: policy.proxy_protocol.filter(|_| !slot.relay),
        stat_name: stat_name(&mesh.outbound_cluster_stat_name, &service.key, &service.name, port, &slot.subset),
        service: Some((service.key.clone(), service.name.clone())),
        external: service.external,
        origin: rule.as_ref().map(|rule| rule.origin.clone()),
        ..Upstream::new(slot.id(), discovery)
    })
}

pub(crate) fn with_mesh_defaults(mut policy: Policy, mesh: &MeshConfig) -> Policy {
    if let Some(defaults) = &mesh.default_traffic_policy {
        policy.pool = policy.pool.or(defaults.connection_pool.as_ref().map(policy::pool));
        policy.outliers = policy.outliers.or(defaults.outlier_detection.as_ref().map(policy::outliers));
    }
    policy
}

pub(crate) fn limits(policy: &Policy, mesh: &MeshConfig) -> Pool {
    let own = policy.pool.as_ref().map(|pool| pool.limits.clone()).unwrap_or_default();
    let inherited = Pool {
        connect_timeout: Some(mesh.connect_timeout),
        keepalive: mesh.tcp_keepalive.as_ref().map(policy::keepalive),
        http_idle_timeout: own.tcp_idle_timeout,
        ..Pool::default()
    };
    own.or(&inherited)
}

/// Fills in one of the mesh's patterns for statistics names.
pub(crate) fn stat_name(pattern: &Text, service: &ServiceKey, name: &str, port: &Port, subset: &str) -> Option<Text> {
    let pattern = non_empty(pattern)?;
    let short = if name == service.host.as_str() { name.to_owned() } else { format!("{name}.{}", service.namespace) };
    let values = [
        ("%SERVICE%", short),
        ("%SERVICE_NAME%", name.to_owned()),
        ("%SERVICE_FQDN%", service.host.to_string()),
        ("%SERVICE_PORT%", port.number.to_string()),
        ("%SERVICE_PORT_NAME%", port.name.to_string()),
        ("%TARGET_PORT%", port.numeric_target().unwrap_or(port.number).to_string()),
        ("%SUBSET_NAME%", subset.to_owned()),
    ];
    Some(values.iter().fold(pattern.to_string(), |text, (name, value)| text.replace(name, value)).into())
}
