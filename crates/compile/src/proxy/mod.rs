//! The proxy that a derivation runs for: who it is, and what may be asked about it.

mod clearance;
mod identify;
mod options;
mod questions;

use std::{net::IpAddr, sync::Arc};

pub use clearance::Account;
pub(crate) use clearance::{Clearance, SecretReaders, add_indexes};
pub use identify::{Claims, Identity, Refusal, identify};
use lateen_api::Labels;
use lateen_model::{Locality, Text, telemetry::Workload};
use lateen_reactive::Hashed;
pub use options::Capture;
pub(crate) use options::Options;
pub(crate) use questions::*;

use crate::{
    Cx,
    registry::{Placement, Served},
    telemetry::TraceSettings,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    #[default]
    Sidecar,
    Gateway,
    /// A gRPC library that speaks xDS itself.
    Grpc,
    /// Stands before the services and workloads that name it, and takes their traffic in tunnels.
    Waypoint,
    /// Carries the connections of the ambient pods on one node.
    Node,
}

/// The extensions with which an Envoy can keep the standard metrics.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Meters {
    #[default]
    None,
    /// Those of Envoy's own releases.
    Stock,
    /// Those of Istio's build.
    Istio,
}

/// Derivations see this only through questions, so proxies that differ in nothing that matters share every result.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Proxy {
    role: Role,
    native: bool,
    namespace: Text,
    labels: Labels,
    addresses: Vec<IpAddr>,
    placement: Placement,
    clearance: Clearance,
    serves: Hashed<Vec<Served>>,
    options: Hashed<Options>,
    meters: Meters,
    workload: Arc<Workload>,
    tracing: Hashed<TraceSettings>,
}

impl Proxy {
    pub fn role(&self) -> Role {
        self.role
    }

    pub fn is_native(&self) -> bool {
        self.native
    }

    /// A sidecar with no labels, for asking what a namespace sees.
    pub(crate) fn typical_of(namespace: &Text) -> Self {
        Self { namespace: namespace.clone(), clearance: Clearance::Namespace, ..Self::default() }
    }

    pub(crate) fn labelled(namespace: &Text, labels: &Labels) -> Self {
        Self { labels: labels.clone(), ..Self::typical_of(namespace) }
    }

    fn label(&self, key: &str) -> Option<&Text> {
        self.placement.label(&self.labels, key)
    }
}

pub fn locality(cx: &Cx) -> Locality {
    cx.ask(LocalityOf)
}

pub fn meters(cx: &Cx) -> Meters {
    cx.ask(MetersOf)
}

pub fn own_workload(cx: &Cx) -> Arc<Workload> {
    cx.ask(WorkloadOf)
}
