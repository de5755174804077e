//! The mesh as a node proxy sees it: what is at each address, and which connections each workload takes.

mod rules;

use std::{collections::BTreeMap, net::IpAddr, sync::Arc};

use ipnet::IpNet;

use crate::{Host, Locality, ServiceKey, Text, access::Pattern, telemetry};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Workload {
    /// Unique in the mesh.
    pub uid: Text,
    pub name: Text,
    pub namespace: Text,
    /// None while a pod is starting.
    pub addresses: Vec<IpAddr>,
    /// In place of addresses, for the proxy to resolve.
    pub hostname: Option<Host>,
    pub trust_domain: Text,
    pub account: Option<Text>,
    pub network: Text,
    pub cluster: Text,
    pub node: Text,
    pub locality: Locality,
    /// Its addresses are its node's.
    pub host_network: bool,
    pub tunnel: Option<TunnelEnd>,
    /// The service of the waypoint for calls to its own addresses.
    pub waypoint: Option<ServiceKey>,
    /// For each service that it stands behind, the service's ports and its own.
    pub services: BTreeMap<ServiceKey, BTreeMap<u16, u16>>,
    /// Those of [`PolicyScope::Listed`] that apply to it.
    pub policies: Vec<PolicyName>,
    pub ready: bool,
    pub weight: u32,
    pub described: Option<Arc<telemetry::Workload>>,
}

/// Who takes HBONE for a workload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TunnelEnd {
    Node,
    Itself,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Service {
    pub key: ServiceKey,
    pub name: Text,
    pub network: Text,
    pub addresses: Vec<IpNet>,
    /// Each with the workloads' port, unless that goes by name.
    pub ports: BTreeMap<u16, Option<u16>>,
    /// Names that its certificates may have, beside those of its workloads.
    pub identities: Vec<Text>,
    /// The service of its waypoint.
    pub waypoint: Option<ServiceKey>,
    /// Gateways go through the waypoint too.
    pub waypoint_for_gateways: bool,
    pub choice: Choice,
    pub includes_unready: bool,
    /// Of the services of one host name, the one for namespaces that have none of their own.
    pub canonical: bool,
    /// Only its own namespace sees it.
    pub private: bool,
}

/// How a caller's proxy picks one of a service's workloads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Choice {
    Any,
    PreferZone,
    PreferNode,
    OnlyNode,
    /// The caller has picked.
    Dialled,
}

impl Choice {
    /// How many of the places that it prefers, from the widest on, the two have in common.
    pub fn nearness(self, a: &Workload, b: &Workload) -> usize {
        let places = |it: &Workload| {
            [&it.network, &it.locality.region, &it.locality.zone, &it.locality.subzone, &it.node].map(Text::clone)
        };
        let common = places(a).into_iter().zip(places(b)).take_while(|(a, b)| a == b).count();
        match self {
            Self::Any | Self::Dialled => 0,
            Self::PreferZone => common.min(3),
            Self::PreferNode => common,
            Self::OnlyNode => usize::from(a.node == b.node),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PolicyName {
    pub namespace: Text,
    pub name: Text,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Policy {
    pub name: PolicyName,
    pub scope: PolicyScope,
    pub denies: bool,
    /// Evaluated, to no effect.
    pub trial: bool,
    /// A connection matches if it matches any one.
    pub rules: Vec<Rule>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PolicyScope {
    Mesh,
    Namespace,
    /// The workloads that name it.
    Listed,
}

/// Every clause must hold.
pub type Rule = Vec<Clause>;

/// One of these must hold. There is at least one.
pub type Clause = Vec<Match>;

/// It has at least one test.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Match {
    /// Of each kind of test that is here, one must hold.
    pub some: Vec<Test>,
    pub none: Vec<Test>,
}

/// No pattern here is [`Pattern::Contains`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Test {
    /// Everything after `spiffe://`.
    Principal(Pattern),
    Namespace(Pattern),
    Account {
        namespace: Text,
        name: Text,
    },
    Source(IpNet),
    Destination(IpNet),
    Port(u16),
}
