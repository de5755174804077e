//! TLS on both sides of a proxy, and where its certificates come from.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::Text;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum UpstreamTls {
    None,
    /// The mesh's mutual TLS to the endpoints that accept it, and plaintext to the others.
    Automatic(Box<ClientTls>),
    /// The mesh's mutual TLS to every endpoint.
    Mesh(Box<ClientTls>),
    /// Ordinary TLS, which the proxy originates for its application.
    Originate(Box<ClientTls>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ClientTls {
    /// Absent, it is each request's host.
    pub server_name: Option<Text>,
    pub key_pair: Option<KeyPair>,
    /// Absent, any certificate is accepted.
    pub verification: Option<Verification>,
    /// The certificate must be for the request's host.
    pub verify_requested_host: bool,
    pub parameters: TlsParameters,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ServerTls {
    /// At least one; with several, the client's abilities decide.
    pub key_pairs: Vec<KeyPair>,
    pub client_auth: Option<ClientAuth>,
    pub parameters: TlsParameters,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClientAuth {
    /// Otherwise a client may go without a certificate.
    pub required: bool,
    /// A certificate that fails the verification is let through.
    pub accept_untrusted: bool,
    pub verification: Verification,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Verification {
    pub roots: Roots,
    /// If there are names or trust domains, the certificate must have one of them.
    pub names: Vec<Text>,
    pub trust_domains: Vec<Text>,
    /// SHA-256 of the public key, in base64, and of the certificate, in hex.
    pub key_pins: Vec<Text>,
    pub certificate_pins: Vec<Text>,
    /// A file beside the proxy.
    pub revocation_list: Option<Text>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TlsParameters {
    pub min_version: Option<TlsVersion>,
    pub max_version: Option<TlsVersion>,
    pub cipher_suites: Vec<Text>,
    pub curves: Vec<Text>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum TlsVersion {
    V1_0,
    V1_1,
    V1_2,
    V1_3,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum KeyPair {
    /// The workload's own identity.
    Mesh,
    Files {
        chain: Text,
        key: Text,
    },
    Stored(Stored),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Roots {
    #[default]
    Mesh,
    System,
    File(Text),
    Stored(Stored),
}

/// A credential that the control plane holds, and sends to the proxies whose configuration names it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stored {
    pub place: StoredIn,
    pub namespace: Text,
    pub name: Text,
    /// Trusted roots rather than a key pair.
    pub roots: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum StoredIn {
    /// A secret in the proxy's own namespace.
    OwnSecret,
    /// A secret that was named with its namespace.
    Secret,
    ConfigMap,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Credential {
    KeyPair { chain: Arc<[u8]>, key: Private },
    Roots { certificates: Arc<[u8]>, revocation_list: Option<Arc<[u8]>> },
}

/// Bytes that never show in a dump or a log.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Private(pub Arc<[u8]>);

impl fmt::Debug for Private {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[redacted]")
    }
}

fn stored<'a>(key_pairs: &'a [KeyPair], verification: Option<&'a Verification>) -> impl Iterator<Item = &'a Stored> {
    let key_pairs = key_pairs.iter().filter_map(|key_pair| match key_pair {
        KeyPair::Stored(stored) => Some(stored),
        _ => None,
    });
    key_pairs.chain(verification.and_then(|verification| match &verification.roots {
        Roots::Stored(stored) => Some(stored),
        _ => None,
    }))
}

impl ClientTls {
    pub fn stored(&self) -> impl Iterator<Item = &Stored> {
        stored(self.key_pair.as_slice(), self.verification.as_ref())
    }
}

impl Verification {
    /// Whether a certificate with these names is one that is asked for. `others` are its addresses and mailboxes.
    pub fn takes_names(&self, uris: &[Text], dns_names: &[Text], others: &[&[Text]]) -> bool {
        let has = |name: &str| {
            uris.iter().chain(others.iter().copied().flatten()).any(|own| own == name)
                || dns_names.iter().any(|own| covers(own, name))
        };
        let mut domains = uris.iter().filter_map(|uri| Some(uri.strip_prefix("spiffe://")?.split_once('/')?.0));
        self.names.is_empty() && self.trust_domains.is_empty()
            || self.names.iter().any(|name| has(name))
            || domains.any(|domain| self.trust_domains.iter().any(|trusted| trusted == domain))
    }
}

/// A wildcard in a certificate stands for one whole label.
fn covers(pattern: &str, name: &str) -> bool {
    match (pattern.strip_prefix("*."), name.split_once('.')) {
        (Some(ending), Some((label, rest))) => {
            !label.is_empty() && !label.contains(['/', ':', '@']) && rest.eq_ignore_ascii_case(ending)
        }
        _ => pattern.eq_ignore_ascii_case(name),
    }
}

impl ServerTls {
    pub fn stored(&self) -> impl Iterator<Item = &Stored> {
        stored(&self.key_pairs, self.client_auth.as_ref().map(|auth| &auth.verification))
    }
}

impl UpstreamTls {
    pub fn is_mesh(&self) -> bool {
        matches!(self, Self::Mesh(_) | Self::Automatic(_))
    }

    /// The handshake toward an endpoint that does or does not accept the mesh's mutual TLS.
    pub fn toward(&self, accepts_mutual_tls: bool) -> Option<&ClientTls> {
        self.client().filter(|_| accepts_mutual_tls || !matches!(self, Self::Automatic(_)))
    }

    pub fn client(&self) -> Option<&ClientTls> {
        match self {
            Self::None => None,
            Self::Automatic(tls) | Self::Mesh(tls) | Self::Originate(tls) => Some(tls),
        }
    }
}
