//! Certificates for tests.

use std::{sync::LazyLock, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
use lateen_identity::{Authority, Issued};
use rcgen::CertificateParams;

/// A certificate and its key, in PEM.
pub(crate) struct KeyPair {
    pub(crate) certificate: String,
    pub(crate) key: String,
}

pub(crate) static SELF_SIGNED: LazyLock<KeyPair> = LazyLock::new(|| self_signed(|_| {}));

/// What a test's Envoy trusts in the mesh.
pub(crate) static MESH_CA: LazyLock<Authority> = LazyLock::new(|| Authority::self_signed("cluster.local").unwrap());

pub(crate) fn self_signed(adjust: fn(&mut CertificateParams)) -> KeyPair {
    let (key, mut params) =
        (rcgen::KeyPair::generate().unwrap(), CertificateParams::new(["example.com".into()]).unwrap());
    adjust(&mut params);
    KeyPair { certificate: params.self_signed(&key).unwrap().pem(), key: key.serialize_pem() }
}

pub(crate) fn credential(authority: &Authority, namespace: &str, account: &str) -> Issued {
    let id = format!("spiffe://cluster.local/ns/{namespace}/sa/{account}").parse().unwrap();
    authority.issue(&id, Duration::from_secs(24 * 3600)).unwrap()
}

pub(crate) fn pem(label: &str, der: &[u8]) -> String {
    let lines: String = der.chunks(48).map(|line| STANDARD.encode(line) + "\n").collect();
    format!("-----BEGIN {label}-----\n{lines}-----END {label}-----\n")
}
