//! An authority for certificates, and a signer of tokens.

use std::sync::Arc;

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair as _};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, SanType};
use serde_json::{Value, json};
use tokio_rustls::rustls::{
    ClientConfig, RootCertStore, crypto::aws_lc_rs::default_provider, pki_types::PrivateKeyDer,
};

pub(super) const SERVER_NAMES: [&str; 2] = ["www.test", "api.test"];

pub(super) struct Credentials {
    authority: CertifiedIssuer<'static, KeyPair>,
    server: (String, String),
    signer: Ed25519KeyPair,
}

impl Credentials {
    pub(super) fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "root");
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let certificate =
            CertificateParams::new(SERVER_NAMES.map(String::from)).unwrap().signed_by(&key, &authority).unwrap();
        Self {
            authority,
            server: (certificate.pem(), key.serialize_pem()),
            signer: Ed25519KeyPair::generate().unwrap(),
        }
    }

    pub(super) fn secret_data(&self) -> Value {
        json!({"tls.crt": self.server.0, "tls.key": self.server.1, "ca.crt": self.authority.pem()})
    }

    pub(super) fn client(&self, peer: Option<&str>) -> Arc<ClientConfig> {
        let mut roots = RootCertStore::empty();
        roots.add(self.authority.der().clone()).unwrap();
        let builder = ClientConfig::builder_with_provider(Arc::new(default_provider()))
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots);
        let Some(peer) = peer else { return Arc::new(builder.with_no_client_auth()) };
        let (key, mut params) = (KeyPair::generate().unwrap(), CertificateParams::default());
        params.subject_alt_names = vec![SanType::URI(peer.try_into().unwrap())];
        let chain = vec![params.signed_by(&key, &self.authority).unwrap().into()];
        Arc::new(builder.with_client_auth_cert(chain, PrivateKeyDer::try_from(key.serialize_der()).unwrap()).unwrap())
    }

    pub(super) fn key_set(&self) -> String {
        let x = URL_SAFE_NO_PAD.encode(self.signer.public_key());
        json!({"keys": [{"kty": "OKP", "crv": "Ed25519", "alg": "EdDSA", "x": x}]}).to_string()
    }

    pub(super) fn token(&self, claims: &Value) -> String {
        let signed = [&json!({"alg": "EdDSA"}), claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        format!("{signed}.{}", URL_SAFE_NO_PAD.encode(self.signer.sign(signed.as_bytes())))
    }
}
