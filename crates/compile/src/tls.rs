//! TLS settings, from the resources' forms to the model's.

use lateen_api::{
    istio::{self, ClientTlsMode, ServerTlsMode},
    mesh::{MeshConfig, TlsConfig},
};
use lateen_model::{ClientAuth, ClientTls, KeyPair, Roots, ServerTls, Text, TlsParameters, TlsVersion, Verification};

use crate::{Cx, credentials, proxy::NamespaceOf, store::non_empty};

/// What sidecars accept from each other with TLS 1.2.
const MESH_CIPHER_SUITES: [&str; 6] = [
    "ECDHE-ECDSA-AES256-GCM-SHA384",
    "ECDHE-RSA-AES256-GCM-SHA384",
    "ECDHE-ECDSA-AES128-GCM-SHA256",
    "ECDHE-RSA-AES128-GCM-SHA256",
    "AES256-GCM-SHA384",
    "AES128-GCM-SHA256",
];

fn version(version: istio::TlsVersion) -> Option<TlsVersion> {
    match version {
        istio::TlsVersion::Auto => None,
        istio::TlsVersion::V1_0 => Some(TlsVersion::V1_0),
        istio::TlsVersion::V1_1 => Some(TlsVersion::V1_1),
        istio::TlsVersion::V1_2 => Some(TlsVersion::V1_2),
        istio::TlsVersion::V1_3 => Some(TlsVersion::V1_3),
    }
}

pub(crate) fn parameters(config: Option<&TlsConfig>) -> TlsParameters {
    TlsParameters {
        min_version: config.and_then(|config| version(config.min_protocol_version)),
        max_version: Some(TlsVersion::V1_3),
        cipher_suites: config.map(|config| config.cipher_suites.clone()).unwrap_or_default(),
        curves: config.map(|config| config.ecdh_curves.clone()).unwrap_or_default(),
    }
}

/// A call to another workload, which must have one of `names`.
pub(crate) fn mesh_client(server_name: Option<Text>, names: Vec<Text>) -> Box<ClientTls> {
    Box::new(ClientTls {
        server_name,
        key_pair: Some(KeyPair::Mesh),
        verification: Some(Verification { names, ..Verification::default() }),
        verify_requested_host: false,
        parameters: parameters(None),
    })
}

/// A sidecar's inbound side, which takes any workload of the mesh's trust domains.
pub(crate) fn mesh_server(mesh: &MeshConfig) -> ServerTls {
    let others = mesh.ca_certificates.iter().flat_map(|authority| &authority.trust_domains);
    let trust_domains =
        [&mesh.trust_domain].into_iter().chain(&mesh.trust_domain_aliases).chain(others).cloned().collect();
    let mut parameters = parameters(mesh.mesh_mtls.as_ref());
    if parameters.cipher_suites.is_empty() {
        parameters.cipher_suites = MESH_CIPHER_SUITES.map(Text::new_static).into();
    }
    let verification = Verification { trust_domains, ..Verification::default() };
    let client_auth = Some(ClientAuth { required: true, accept_untrusted: false, verification });
    ServerTls { key_pairs: vec![KeyPair::Mesh], client_auth, parameters }
}

/// `SIMPLE` or `MUTUAL`. The service's own `names` apply unless the settings list some.
pub(crate) fn originating(cx: &Cx, mesh: &MeshConfig, tls: &istio::ClientTls, names: &[Text]) -> Box<ClientTls> {
    let stored =
        |roots| non_empty(&tls.credential_name).map(|name| credentials::named(&cx.ask(NamespaceOf), &name, roots));
    let key_pair = (tls.mode == ClientTlsMode::Mutual).then(|| match stored(false) {
        Some(stored) => KeyPair::Stored(stored),
        None => KeyPair::Files { chain: tls.client_certificate.clone(), key: tls.private_key.clone() },
    });
    let verification = (tls.insecure_skip_verify != Some(true)).then(|| Verification {
        roots: stored(true)
            .map(Roots::Stored)
            .or(non_empty(&tls.ca_certificates).map(Roots::File))
            .unwrap_or(Roots::System),
        names: if tls.subject_alt_names.is_empty() { names.to_vec() } else { tls.subject_alt_names.clone() },
        revocation_list: non_empty(&tls.ca_crl),
        ..Verification::default()
    });
    Box::new(ClientTls {
        server_name: non_empty(&tls.sni),
        key_pair,
        verify_requested_host: verification.is_some() && tls.sni.is_empty() && tls.subject_alt_names.is_empty(),
        verification,
        parameters: TlsParameters { min_version: None, ..parameters(mesh.tls_defaults.as_ref()) },
    })
}

/// A server that ends TLS, on a proxy in `namespace`.
pub(crate) fn terminating(mesh: &MeshConfig, namespace: &Text, tls: &istio::ServerTls) -> ServerTls {
    let files = |chain: &Text, key: &Text| KeyPair::Files { chain: chain.clone(), key: key.clone() };
    let names = if tls.credential_names.is_empty() {
        Vec::from_iter(non_empty(&tls.credential_name))
    } else {
        tls.credential_names.clone()
    };
    let (key_pairs, roots) = match (&names[..], &tls.tls_certificates[..]) {
        _ if tls.mode == ServerTlsMode::IstioMutual => (vec![KeyPair::Mesh], Roots::Mesh),
        ([first, ..], _) => (
            names.iter().map(|name| KeyPair::Stored(credentials::named(namespace, name, false))).collect(),
            Roots::Stored(credentials::named(namespace, first, true)),
        ),
        (_, [first, ..]) => (
            tls.tls_certificates.iter().map(|it| files(&it.server_certificate, &it.private_key)).collect(),
            Roots::File(non_empty(&tls.ca_certificates).unwrap_or(first.ca_certificates.clone())),
        ),
        _ => (vec![files(&tls.server_certificate, &tls.private_key)], Roots::File(tls.ca_certificates.clone())),
    };
    let roots = non_empty(&tls.ca_cert_credential_name)
        .map_or(roots, |name| Roots::Stored(credentials::named(namespace, &name, true)));
    let client_auth = (tls.mode != ServerTlsMode::Simple).then(|| ClientAuth {
        required: tls.mode != ServerTlsMode::OptionalMutual,
        accept_untrusted: tls.insecure_skip_verify == Some(true),
        verification: Verification {
            roots,
            names: tls.subject_alt_names.clone(),
            key_pins: tls.verify_certificate_spki.clone(),
            certificate_pins: tls.verify_certificate_hash.clone(),
            revocation_list: non_empty(&tls.ca_crl),
            ..Verification::default()
        },
    });
    let defaults = parameters(mesh.tls_defaults.as_ref());
    let parameters = TlsParameters {
        min_version: version(tls.min_protocol_version).or(defaults.min_version),
        max_version: version(tls.max_protocol_version),
        cipher_suites: if tls.cipher_suites.is_empty() { defaults.cipher_suites } else { tls.cipher_suites.clone() },
        curves: defaults.curves,
    };
    ServerTls { key_pairs, client_auth, parameters }
}
