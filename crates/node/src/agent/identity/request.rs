//! Asking the CA for a certificate.

use anyhow::{Context, Result, ensure};
use lateen_proto::istio::{CREATE_CERTIFICATE, IstioCertificateRequest, IstioCertificateResponse};
use rcgen::{CertificateParams, DistinguishedName, KeyPair, RsaKeySize, SanType};

use super::{Certificate, Roots};
use crate::agent::{Agent, control_plane};

#[derive(Clone, Copy)]
pub(crate) enum KeyKind {
    Rsa(RsaKeySize),
    P256,
    P384,
}

impl KeyKind {
    pub(crate) fn rsa(bits: &str) -> Option<Self> {
        let sizes = [("2048", RsaKeySize::_2048), ("3072", RsaKeySize::_3072), ("4096", RsaKeySize::_4096)];
        sizes.into_iter().find(|(name, _)| *name == bits).map(|(_, size)| Self::Rsa(size))
    }

    pub(crate) fn ecdsa(curve: &str) -> Option<Self> {
        [("P256", Self::P256), ("P384", Self::P384)].into_iter().find(|(name, _)| *name == curve).map(|(_, kind)| kind)
    }

    fn generate(self) -> Result<KeyPair, rcgen::Error> {
        match self {
            Self::Rsa(size) => KeyPair::generate_rsa_for(&rcgen::PKCS_RSA_SHA256, size),
            Self::P256 => KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256),
            Self::P384 => KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384),
        }
    }
}

/// A new key and the request to certify it. It is kept across retries, since an RSA key is slow to make.
pub(crate) struct Application {
    key_pem: String,
    request: IstioCertificateRequest,
}

impl Application {
    pub(super) async fn new(agent: &Agent) -> Result<Self> {
        let (wanted, pod) = (&agent.settings.certificates, &agent.settings.pod);
        Self::named(agent, format!("spiffe://{}/ns/{}/sa/{}", wanted.trust_domain, pod.namespace, pod.account)).await
    }

    /// As a node proxy may ask, for the pods on its node.
    pub(crate) async fn on_behalf_of(agent: &Agent, id: String) -> Result<Self> {
        let metadata = prost_types::Struct { fields: [("ImpersonatedIdentity".into(), id.as_str().into())].into() };
        let mut application = Self::named(agent, id).await?;
        application.request.metadata = Some(metadata);
        Ok(application)
    }

    async fn named(agent: &Agent, id: String) -> Result<Self> {
        let wanted = &agent.settings.certificates;
        let kind = wanted.key;
        let key = tokio::task::spawn_blocking(move || kind.generate()).await??;
        let mut params = CertificateParams::default();
        params.distinguished_name = DistinguishedName::new();
        params.subject_alt_names = vec![SanType::URI(id.try_into()?)];
        let request = IstioCertificateRequest {
            csr: params.serialize_request(&key)?.pem()?,
            validity_duration: wanted.lifetime.as_secs_f64().ceil() as i64,
            metadata: None,
        };
        Ok(Self { key_pem: key.serialize_pem(), request })
    }

    /// The certificate, and the roots that came with it.
    pub(crate) async fn submit(&self, agent: &Agent) -> Result<(Certificate, Roots)> {
        let sign = |channel: lateen_xds::grpc::Channel, headers| async move {
            channel.unary::<IstioCertificateResponse>(CREATE_CERTIFICATE, headers, &self.request).await
        };
        let response = control_plane::call(agent, &agent.settings.certificates.authority, sign).await?;
        let (roots, chain) = response.cert_chain.split_last().context("the CA sent no certificate")?;
        let roots = Roots::parse(roots).context("cannot use the CA's roots")?;
        let chain_pem = chain.iter().flat_map(|pem| [pem.trim_end(), "\n"]).collect();
        let certificate = Certificate::new(chain_pem, self.key_pem.clone()).context("cannot use the CA's answer")?;
        ensure!(certificate.chains_to(&roots), "the CA's certificate does not lead to its roots");
        ensure!(!certificate.remaining().is_zero(), "the CA's certificate has already expired; is the clock right?");
        Ok((certificate, roots))
    }
}
