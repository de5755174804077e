//! The places that serve an upstream, as one proxy ranks them.

use std::{net::SocketAddr, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{Address, Text, native::sparse::is_default, telemetry::Workload};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Locality {
    pub region: Text,
    pub zone: Text,
    pub subzone: Text,
}

impl Locality {
    /// Reads `region/zone/subzone`; later parts may be missing.
    pub fn parse(text: &str) -> Self {
        let mut parts = text.split('/').map(Text::from);
        let mut next = || parts.next().unwrap_or_default();
        Self { region: next(), zone: next(), subzone: next() }
    }

    pub fn parts(&self) -> [&Text; 3] {
        [&self.region, &self.zone, &self.subzone]
    }

    /// Whether this lies within `pattern`, whose parts may be `*` or missing.
    pub fn is_within(&self, pattern: &Self) -> bool {
        pattern
            .parts()
            .into_iter()
            .zip(self.parts())
            .all(|(wanted, part)| matches!(&**wanted, "" | "*") || wanted == part)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Endpoint {
    pub address: Address,
    /// The same workload in the other IP family.
    pub alternates: Vec<Address>,
    pub port: u16,
    pub weight: u32,
    pub ready: bool,
    /// It has a proxy that accepts the mesh's mutual TLS on this port.
    pub mutual_tls: bool,
    /// For the caller's telemetry, when the endpoint does not describe itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub workload: Option<Arc<Workload>>,
    /// Present, it is reached through a tunnel, whatever the upstream says of the mesh's TLS.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hbone: Option<Hbone>,
}

/// Where every HBONE server listens.
pub const HBONE_PORT: u16 = 15008;

/// The caller connects to the endpoint's address on [`HBONE_PORT`] with the mesh's certificate, and sends CONNECT.
/// Inside the tunnel there is no mesh TLS, only that which the upstream originates.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Hbone {
    /// The SPIFFE id that the peer must prove.
    pub identity: Text,
    /// The CONNECT's authority. Absent, the endpoint's own address and port.
    pub destination: Option<SocketAddr>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct EndpointGroup {
    /// 0 is tried first.
    pub priority: u32,
    pub locality: Locality,
    pub weight: u32,
    pub endpoints: Vec<Endpoint>,
}

/// Groups by priority and locality. Priorities have no gaps, no group is empty, no address and port occurs twice, and
/// the weights within a group, and those of a priority's groups, add up to less than 2³².
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Endpoints {
    pub groups: Vec<EndpointGroup>,
}
