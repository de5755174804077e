//! Certificates and roots that are known to be usable.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustls::RootCertStore;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use x509_parser::prelude::{FromDer, GeneralName, X509Certificate};

use crate::agent::files;

pub(crate) const CHAIN_FILE: &str = "cert-chain.pem";
pub(crate) const KEY_FILE: &str = "key.pem";
pub(crate) const ROOTS_FILE: &str = "root-cert.pem";

pub(crate) fn provider() -> Arc<CryptoProvider> {
    Arc::new(aws_lc_rs::default_provider())
}

/// A chain with its key. It has no `Debug`, so that no log can show the key.
#[derive(PartialEq, Eq)]
pub(crate) struct Certificate {
    pub(crate) chain_pem: String,
    pub(crate) key_pem: String,
    /// Never empty.
    pub(crate) chain: Vec<CertificateDer<'static>>,
    pub(crate) key: PrivateKeyDer<'static>,
    /// Since the epoch.
    expiry: Duration,
}

impl Certificate {
    pub(crate) fn new(chain_pem: String, key_pem: String) -> Result<Self> {
        lateen_identity::check_key_pair(chain_pem.as_bytes(), key_pem.as_bytes())?;
        let chain = CertificateDer::pem_slice_iter(chain_pem.as_bytes()).collect::<Result<Vec<_>, _>>()?;
        let (_, leaf) = X509Certificate::from_der(chain.first().context("the chain is empty")?)?;
        let expiry = Duration::from_secs(leaf.validity().not_after.timestamp().try_into().unwrap_or(0));
        Ok(Self { key: PrivateKeyDer::from_pem_slice(key_pem.as_bytes())?, chain_pem, key_pem, chain, expiry })
    }

    pub(crate) fn read(folder: &Path) -> Result<Self> {
        Self::read_files(&folder.join(CHAIN_FILE), &folder.join(KEY_FILE))
    }

    pub(crate) fn read_files(chain: &Path, key: &Path) -> Result<Self> {
        let certificate = Self::new(files::read(chain)?, files::read(key)?);
        certificate.with_context(|| format!("cannot use {} with {}", chain.display(), key.display()))
    }

    pub(crate) fn remaining(&self) -> Duration {
        self.expiry.saturating_sub(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
    }

    pub(crate) fn expiry_time(&self) -> jiff::Timestamp {
        (SystemTime::UNIX_EPOCH + self.expiry).try_into().unwrap_or_default()
    }

    pub(crate) fn trust_domain(&self) -> Option<String> {
        let (_, leaf) = X509Certificate::from_der(&self.chain[0]).ok()?;
        leaf.subject_alternative_name().ok()??.value.general_names.iter().find_map(|name| match name {
            GeneralName::URI(uri) => Some(uri.strip_prefix("spiffe://")?.split('/').next()?.into()),
            _ => None,
        })
    }

    /// Judged at the certificate's last moment, so that the answer does not depend on this machine's clock.
    pub(crate) fn chains_to(&self, roots: &Roots) -> bool {
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.store().into(), provider()).build();
        let moment = UnixTime::since_unix_epoch(self.expiry);
        verifier.is_ok_and(|verifier| verifier.verify_client_cert(&self.chain[0], &self.chain[1..], moment).is_ok())
    }
}

/// At least one root, in order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Roots(Arc<[CertificateDer<'static>]>);

impl Roots {
    pub(crate) fn parse(pem: &str) -> Result<Self> {
        lateen_identity::check_roots(pem.as_bytes())?;
        Ok(Self(CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<_, _>>()?))
    }

    pub(crate) fn read(path: &Path) -> Result<Self> {
        Self::parse(&files::read(path)?).with_context(|| format!("cannot use {}", path.display()))
    }

    /// In a trust bundle, the root that now signs.
    pub(crate) fn first(&self) -> Self {
        Self(self.0.iter().take(1).cloned().collect())
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().any(|root| other.0.contains(root))
    }

    pub(crate) fn union(&self, other: &Self) -> Self {
        Self(self.0.iter().chain(other.0.iter().filter(|root| !self.0.contains(root))).cloned().collect())
    }

    pub(crate) fn store(&self) -> RootCertStore {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(self.0.iter().cloned());
        store
    }

    pub(crate) fn to_pem(&self) -> String {
        // 48 bytes make the 64 letters of a line.
        let lines = |root: &[u8]| root.chunks(48).map(|line| BASE64_STANDARD.encode(line) + "\n").collect::<String>();
        let section = |root| ["-----BEGIN CERTIFICATE-----\n", &lines(root), "-----END CERTIFICATE-----\n"].concat();
        self.0.iter().map(|root| section(root)).collect()
    }
}
