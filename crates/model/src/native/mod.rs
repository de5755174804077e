//! The model as it travels to a native proxy: named pieces on the delta xDS stream, each a JSON document.
//!
//! A proxy subscribes to `*` and is sent the *resident* pieces: [`Local`], every [`Index`] page, the listeners that
//! have a socket or take any address, and everything of a small scope or a gateway. It asks for any other by name. A
//! piece never arrives before those that it cannot be used without: a host brings its upstreams, an upstream its
//! endpoints and credentials, a listener its TCP upstreams, its authorizers and the `*` host of its tables, and
//! [`Local`] its collectors.

mod codec;
mod mend;
pub(crate) mod sparse;

use std::{fmt, net::IpAddr, sync::Arc};

use serde::{Deserialize, Serialize};

use self::sparse::is_default;
use crate::{
    Credential, Endpoints, Listener, Locality, ServerTls, Stored, Text, Upstream, UpstreamId, VirtualHost,
    telemetry::{Telemetry, Workload},
};

pub const TYPE_URL: &str = "type.lateen.mesh/lateen.model.v1.Piece";
/// The `GENERATOR` in a native proxy's node metadata.
pub const GENERATOR: &str = "lateen";

/// Displays as the piece's name in a subscription.
#[derive(Clone, Copy, Debug)]
pub enum Name<'a> {
    Local,
    Index(&'a str),
    Listener(&'a str),
    Host { table: &'a str, name: &'a str },
    Upstream(&'a UpstreamId),
    Endpoints(&'a UpstreamId),
    Credential(&'a Stored),
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local => f.write_str("local"),
            Self::Index(page) => write!(f, "index/{page}"),
            Self::Listener(name) => write!(f, "listener/{name}"),
            Self::Host { table, name } => write!(f, "host/{table}/{name}"),
            Self::Upstream(id) => write!(f, "upstream/{id}"),
            Self::Endpoints(id) => write!(f, "endpoints/{id}"),
            Self::Credential(Stored { place, namespace, name, roots }) => {
                write!(f, "credential/{place:?}/{namespace}/{name}{}", if *roots { "/roots" } else { "" })
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Piece {
    Local(Arc<Local>),
    Index(Arc<Index>),
    Listener(Arc<Listener>),
    Host(Arc<VirtualHost>),
    Upstream(Arc<Upstream>),
    Endpoints(Arc<Endpoints>),
    Credential(Credential),
}

/// What a proxy needs to know about itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Local {
    /// How a sidecar or a waypoint accepts the mesh's mutual TLS, whatever the port.
    pub mesh_tls: Option<Arc<ServerTls>>,
    pub locality: Locality,
    /// Its fellow replicas, if it balances by zone.
    pub own_deployment: Option<Arc<Endpoints>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub workload: Arc<Workload>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub telemetry: Telemetry,
}

/// One page of the list of what is in scope, loaded or not.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Index {
    /// Those of [`Binding::Virtual`](crate::Binding::Virtual).
    pub listeners: Vec<ListedListener>,
    /// A table may be spread over many pages, and is listed even if it has no hosts.
    pub tables: Vec<ListedTable>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ListedListener {
    pub name: Text,
    pub addresses: Vec<IpAddr>,
    pub port: u16,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ListedTable {
    pub name: Text,
    /// A request's host is matched without its port.
    pub ignore_port: bool,
    pub hosts: Vec<ListedHost>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ListedHost {
    pub name: Text,
    pub domains: Vec<Text>,
}
