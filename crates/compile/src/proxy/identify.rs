//! From what a proxy says of itself to what the mesh believes.

use std::{fmt, net::IpAddr, sync::Arc};

use lateen_api::{Kind, Labels, mesh::ProxyConfig};
use lateen_model::{Locality, Text};

use super::{Account, Capture, Clearance, Meters, Options, Proxy, Role};
use crate::{
    Cx,
    pages::shared,
    registry::{Placement, served_ports, workload},
    store::{self, id},
    telemetry::{TraceSettings, describe},
};

/// What a proxy says of itself, and the identity that its credential proves.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Claims {
    pub role: Role,
    /// It takes the model itself.
    pub native: bool,
    pub namespace: Text,
    pub name: Text,
    pub account: Option<Text>,
    pub addresses: Vec<IpAddr>,
    pub labels: Labels,
    pub locality: Locality,
    pub node: Text,
    pub network: Text,
    /// Replaces the mesh's `defaultConfig`.
    pub config: Option<Arc<ProxyConfig>>,
    pub capture: Option<Capture>,
    /// Istio's `ISTIO_META_` switches, without that prefix.
    pub switches: Labels,
    pub meters: Meters,
    pub proven: Option<Identity>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub trust_domain: Text,
    pub namespace: Text,
    pub account: Text,
}

/// Why a proxy gets no configuration.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// It claims to be a workload of another identity than it has proven.
    OtherIdentity { proven: Identity, namespace: Text, name: Text },
    /// It is a native proxy, and has to wait for its Pod or WorkloadEntry.
    UnknownWorkload { namespace: Text, name: Text },
    /// It may need Secrets, and has to wait for the cluster's word on whether its account may read them.
    Unreviewed(Account),
}

impl Refusal {
    pub fn is_temporary(&self) -> bool {
        matches!(self, Self::UnknownWorkload { .. } | Self::Unreviewed(_))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OtherIdentity { proven: Identity { trust_domain, namespace: space, account }, namespace, name } => {
                write!(f, "the workload {namespace}/{name} is not spiffe://{trust_domain}/ns/{space}/sa/{account}, ")?;
                f.write_str("the identity that its credential proves")
            }
            Self::UnknownWorkload { namespace, name } => {
                write!(f, "there is no Pod or WorkloadEntry {namespace}/{name}")
            }
            Self::Unreviewed(account) => write!(f, "the rights of {account} are not known yet"),
        }
    }
}

/// The proxy's labels and place come from its Pod or WorkloadEntry. Until that is known a native proxy waits, and any
/// other's own word stands in.
pub fn identify(cx: &Cx, claims: &Claims) -> Result<Proxy, Refusal> {
    let known = [Kind::Pod, Kind::WorkloadEntry]
        .into_iter()
        .find_map(|kind| cx.get(workload, &id(kind, &claims.namespace, &claims.name)));
    if let Some(proven) = &claims.proven {
        let mut accounts = claims.account.iter().chain(known.iter().filter_map(|known| known.account.as_ref()));
        let mesh = &store::mesh(cx).spec;
        let is_ours =
            proven.trust_domain == mesh.trust_domain || mesh.trust_domain_aliases.contains(&proven.trust_domain);
        if !is_ours || proven.namespace != claims.namespace || accounts.any(|account| *account != proven.account) {
            let (namespace, name) = (claims.namespace.clone(), claims.name.clone());
            return Err(Refusal::OtherIdentity { proven: proven.clone(), namespace, name });
        }
    }
    if claims.native && claims.role != Role::Node && known.is_none() {
        return Err(Refusal::UnknownWorkload { namespace: claims.namespace.clone(), name: claims.name.clone() });
    }

    let claimed = Placement {
        locality: claims.locality.clone(),
        node: claims.node.clone(),
        network: claims.network.clone(),
        cluster: store::settings(cx).cluster,
    };
    let (labels, placement) = match &known {
        Some(known) => (Labels::clone(&known.labels), known.placement.clone().or(claimed)),
        None => (claims.labels.clone(), claimed),
    };
    let serves = served_ports(cx, &claims.namespace, &labels, &claims.addresses, known.as_deref());
    let described = known.as_ref().and_then(|known| known.described.clone()).unwrap_or_else(|| {
        describe(cx, &claims.namespace, claims.switches.get("WORKLOAD_NAME").unwrap_or(&claims.name), &labels)
    });
    let mesh = &store::mesh(cx).spec;
    let config = claims.config.as_deref().unwrap_or(&mesh.default_config);
    let tracing =
        TraceSettings::new(config, claims.switches.get("MESH_ID").unwrap_or(&config.mesh_id), &described, &labels);
    Ok(Proxy {
        role: claims.role,
        native: claims.native,
        namespace: claims.namespace.clone(),
        labels,
        addresses: claims.addresses.clone(),
        placement,
        clearance: Clearance::of(cx, claims, known.is_some())?,
        serves: shared(cx, serves),
        options: shared(cx, Options::new(mesh, claims)),
        meters: claims.meters,
        workload: described,
        tracing: shared(cx, tracing),
    })
}
