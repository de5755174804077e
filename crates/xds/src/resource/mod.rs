//! What the server serves: encoded resources, shared by every proxy that gets them.
//!
//! Every type here is cheap to clone, and compares by a hash of its content.

mod chunk;
mod table;

use std::fmt;
use std::sync::Arc;

use bytes::{BufMut, Bytes};
use prost::encoding::{encode_varint, encoded_len_varint};
use xxhash_rust::xxh3::xxh3_128;

pub use chunk::Chunk;
pub use table::{Page, Table, View};

use crate::names::{Name, NameId};

/// Declared in the order in which changes are sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ResourceType {
    Cluster,
    Endpoints,
    Secret,
    Listener,
    Route,
    /// Istio's NDS: one resource, [`SINGLETON`].
    NameTable,
    /// Istio's PCDS: one resource, [`SINGLETON`].
    TrustBundle,
    /// The pieces of a native proxy's model. They need only each other, so one response carries a change whole.
    Model,
    /// The policies of Istio's workload API, which precede the workloads that name them.
    Authorization,
    /// Its workloads and services.
    Address,
}

/// The name of the only resource of a type that has just one.
pub const SINGLETON: &str = "default";

impl ResourceType {
    pub const ALL: [Self; 10] = [
        Self::Cluster,
        Self::Endpoints,
        Self::Secret,
        Self::Listener,
        Self::Route,
        Self::NameTable,
        Self::TrustBundle,
        Self::Model,
        Self::Authorization,
        Self::Address,
    ];

    pub fn type_url(self) -> &'static str {
        match self {
            Self::Cluster => "type.googleapis.com/envoy.config.cluster.v3.Cluster",
            Self::Endpoints => "type.googleapis.com/envoy.config.endpoint.v3.ClusterLoadAssignment",
            Self::Secret => "type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.Secret",
            Self::Listener => "type.googleapis.com/envoy.config.listener.v3.Listener",
            Self::Route => "type.googleapis.com/envoy.config.route.v3.RouteConfiguration",
            Self::NameTable => "type.googleapis.com/istio.networking.nds.v1.NameTable",
            Self::TrustBundle => "type.googleapis.com/istio.mesh.v1alpha1.ProxyConfig",
            Self::Model => "type.lateen.mesh/lateen.model.v1.Piece",
            Self::Authorization => lateen_proto::authorization::TYPE_URL,
            Self::Address => lateen_proto::workload::TYPE_URL,
        }
    }

    pub fn from_type_url(url: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.type_url() == url)
    }

    /// The name of its discovery service, as in metrics.
    pub fn short_name(self) -> &'static str {
        match self {
            Self::Cluster => "cds",
            Self::Endpoints => "eds",
            Self::Secret => "sds",
            Self::Listener => "lds",
            Self::Route => "rds",
            Self::NameTable => "nds",
            Self::TrustBundle => "pcds",
            Self::Model => "model",
            Self::Authorization => "wads",
            Self::Address => "wds",
        }
    }

    /// Whether asking for no name means all of them, and a state-of-the-world response lists every resource.
    pub fn is_root(self) -> bool {
        matches!(self, Self::Cluster | Self::Listener | Self::Authorization | Self::Address) || self.is_singleton()
    }

    /// Whether its one resource is [`SINGLETON`], and has no name inside it.
    pub fn is_singleton(self) -> bool {
        matches!(self, Self::NameTable | Self::TrustBundle)
    }
}

/// The two forms of the protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    Delta,
    StateOfTheWorld,
}

/// A hash of content: the same on every replica and after a restart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Version(u64);

impl Version {
    pub(crate) fn of(hash: u128) -> Self {
        Self(hash as u64)
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        u64::from_str_radix(text, 16).ok().map(Self)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl fmt::Debug for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A named message: the concatenation of its chunks.
#[derive(Clone)]
pub struct Resource(Arc<Inner>);

struct Inner {
    kind: ResourceType,
    name: Name,
    hash: u128,
    chunks: Box<[Chunk]>,
    size: usize,
    /// What precedes the chunks in a delta response. Its tail, from `any_at`, does so in the other variant.
    envelope: Box<[u8]>,
    any_at: usize,
}

impl Resource {
    pub fn new(kind: ResourceType, name: &str, chunks: Vec<Chunk>) -> Self {
        let mut content = Vec::with_capacity(1 + name.len() + 16 * chunks.len());
        content.push(kind as u8);
        content.extend(name.as_bytes());
        chunks.iter().for_each(|chunk| content.extend(chunk.hash().to_le_bytes()));
        let hash = xxh3_128(&content);
        let size = chunks.iter().map(|chunk| chunk.bytes().len()).sum();
        let (envelope, any_at) = envelope(kind, name, Version::of(hash), size);
        Self(Arc::new(Inner { kind, name: Name::new(name), hash, chunks: chunks.into(), size, envelope, any_at }))
    }

    pub fn kind(&self) -> ResourceType {
        self.0.kind
    }

    pub fn name(&self) -> &str {
        self.0.name.as_str()
    }

    pub fn version(&self) -> Version {
        Version::of(self.0.hash)
    }

    pub fn chunks(&self) -> &[Chunk] {
        &self.0.chunks
    }

    /// A copy of the whole message.
    pub fn to_bytes(&self) -> Bytes {
        chunk::concatenate(self.chunks())
    }

    pub fn needs(&self) -> impl Iterator<Item = (ResourceType, &str)> {
        self.chunks().iter().flat_map(Chunk::needs)
    }

    pub(crate) fn needed(&self, kind: ResourceType) -> impl Iterator<Item = NameId> {
        self.chunks().iter().flat_map(move |chunk| chunk.needed(kind))
    }

    pub(crate) fn id(&self) -> NameId {
        self.0.name.id()
    }

    pub(crate) fn interned_name(&self) -> &Name {
        &self.0.name
    }

    pub(crate) fn hash(&self) -> u128 {
        self.0.hash
    }

    pub(crate) fn envelope(&self, variant: Variant) -> &[u8] {
        match variant {
            Variant::Delta => &self.0.envelope,
            Variant::StateOfTheWorld => &self.0.envelope[self.0.any_at..],
        }
    }

    /// The bytes that it adds to a response.
    pub(crate) fn wire_size(&self, variant: Variant) -> usize {
        self.envelope(variant).len() + self.0.size
    }
}

impl PartialEq for Resource {
    fn eq(&self, other: &Self) -> bool {
        self.0.hash == other.0.hash
    }
}

impl Eq for Resource {}

impl fmt::Debug for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}({}@{})", self.kind(), self.name(), self.version())
    }
}

/// Field 2 is `resources` in both kinds of response, the `Any` in a delta `Resource`, and the value in an `Any`.
fn envelope(kind: ResourceType, name: &str, version: Version, size: usize) -> (Box<[u8]>, usize) {
    let field_size = |size: usize| 1 + encoded_len_varint(size as u64) + size;
    let (url, version) = (kind.type_url(), version.to_string());
    let any_size = field_size(url.len()) + field_size(size);
    let entry_size = field_size(version.len()) + field_size(name.len()) + field_size(any_size);
    let mut out = Vec::with_capacity(field_size(entry_size) - size);
    open_field(&mut out, 2, entry_size);
    put_text(&mut out, 1, &version);
    put_text(&mut out, 3, name);
    let any_at = out.len();
    open_field(&mut out, 2, any_size);
    put_text(&mut out, 1, url);
    open_field(&mut out, 2, size);
    (out.into(), any_at)
}

fn open_field(out: &mut Vec<u8>, number: u8, size: usize) {
    out.push(number << 3 | 2);
    encode_varint(size as u64, out);
}

/// Appends a string field whose number is below 16.
pub(crate) fn put_text(out: &mut Vec<u8>, number: u8, text: &str) {
    open_field(out, number, text.len());
    out.put_slice(text.as_bytes());
}

#[cfg(test)]
mod tests {
    use super::ResourceType::{Cluster, Route, Secret};
    use super::*;

    #[test]
    fn a_resource_is_its_chunks_in_order() {
        let chunks = [Chunk::new("ab", [(Cluster, "y"), (Cluster, "x")]), Chunk::new("c", [(Cluster, "x")])];
        let route = Resource::new(Route, "80", vec![Chunk::join(&chunks)]);
        assert_eq!(route.to_bytes(), "abc");
        assert_eq!(route.needs().collect::<Vec<_>>(), [(Cluster, "x"), (Cluster, "y")]);
    }

    #[test]
    fn the_version_follows_name_and_content_alone() {
        let version = |name, text: &'static str| Resource::new(Route, name, vec![Chunk::new(text, [])]).version();
        assert_eq!(version("80", "a"), version("80", "a"));
        assert_ne!(version("80", "a"), version("80", "b"));
        assert_ne!(version("80", "a"), version("81", "a"));
    }

    #[test]
    fn debug_output_has_no_content() {
        let secret = Resource::new(Secret, "edge", vec![Chunk::new("private", [])]);
        assert_eq!(format!("{secret:?}"), format!("Secret(edge@{})", secret.version()));
        assert_eq!(format!("{:?}", secret.chunks()), "[Chunk(7 bytes)]");
    }
}
