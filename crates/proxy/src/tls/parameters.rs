//! Versions, cipher suites and curves, from OpenSSL's names.

use std::sync::{Arc, LazyLock};

use lateen_model::{Text, TlsParameters, TlsVersion};
use rustls::{
    SupportedCipherSuite, SupportedProtocolVersion,
    crypto::{
        CryptoProvider, SupportedKxGroup, WebPkiSupportedAlgorithms,
        aws_lc_rs::{self, cipher_suite as suite, kx_group},
    },
    version::{TLS12, TLS13},
};

/// AES-128 first, as in Envoy: it is the cheapest.
static TLS13_SUITES: [SupportedCipherSuite; 3] =
    [suite::TLS13_AES_128_GCM_SHA256, suite::TLS13_AES_256_GCM_SHA384, suite::TLS13_CHACHA20_POLY1305_SHA256];
pub(super) static TLS12_SUITES: [(&str, SupportedCipherSuite); 6] = [
    ("ECDHE-ECDSA-AES128-GCM-SHA256", suite::TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256),
    ("ECDHE-RSA-AES128-GCM-SHA256", suite::TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256),
    ("ECDHE-ECDSA-AES256-GCM-SHA384", suite::TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384),
    ("ECDHE-RSA-AES256-GCM-SHA384", suite::TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384),
    ("ECDHE-ECDSA-CHACHA20-POLY1305", suite::TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256),
    ("ECDHE-RSA-CHACHA20-POLY1305", suite::TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256),
];
static CURVES: [(&str, &dyn SupportedKxGroup); 4] = [
    ("X25519", kx_group::X25519),
    ("P-256", kx_group::SECP256R1),
    ("P-384", kx_group::SECP384R1),
    ("X25519MLKEM768", kx_group::X25519MLKEM768),
];

pub(super) fn algorithms() -> &'static WebPkiSupportedAlgorithms {
    static ALGORITHMS: LazyLock<WebPkiSupportedAlgorithms> =
        LazyLock::new(|| aws_lc_rs::default_provider().signature_verification_algorithms);
    &ALGORITHMS
}

/// A name may be a group of equals, as in `[A|B]`.
fn chosen<T: Copy>(names: &[Text], known: &[(&str, T)]) -> Vec<T> {
    if names.is_empty() {
        return known.iter().map(|(_, item)| *item).collect();
    }
    let names = names.iter().flat_map(|name| name.split(['[', '|', ']']));
    names.filter_map(|name| Some(known.iter().find(|(known, _)| *known == name)?.1)).collect()
}

pub(super) fn provider(parameters: &TlsParameters) -> Arc<CryptoProvider> {
    Arc::new(CryptoProvider {
        cipher_suites: [TLS13_SUITES.to_vec(), chosen(&parameters.cipher_suites, &TLS12_SUITES)].concat(),
        kx_groups: chosen(&parameters.curves, &CURVES),
        ..aws_lc_rs::default_provider()
    })
}

pub(super) fn versions(parameters: &TlsParameters) -> Vec<&'static SupportedProtocolVersion> {
    let range = parameters.min_version.unwrap_or(TlsVersion::V1_2)..=parameters.max_version.unwrap_or(TlsVersion::V1_3);
    let all = [(TlsVersion::V1_3, &TLS13), (TlsVersion::V1_2, &TLS12)];
    all.into_iter().filter(|(version, _)| range.contains(version)).map(|(_, version)| version).collect()
}

/// For the settings that a user wrote for `owner`.
pub(crate) fn warn_of_unsupported(parameters: &TlsParameters, owner: &dyn std::fmt::Display) {
    if parameters.min_version.is_some_and(|version| version < TlsVersion::V1_2) {
        tracing::warn!("{owner}: the native proxy does not speak TLS before 1.2");
    }
    let lacks = |name: &&Text| {
        let name = std::slice::from_ref(*name);
        chosen(name, &TLS12_SUITES).is_empty() && chosen(name, &CURVES).is_empty()
    };
    let lacking: Vec<_> = parameters.cipher_suites.iter().chain(&parameters.curves).filter(lacks).collect();
    if !lacking.is_empty() {
        tracing::warn!("{owner}: the native proxy does not offer {lacking:?}");
    }
}
