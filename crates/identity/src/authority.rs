//! The mesh's certificate authority.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose, SanType,
};
use rustls::RootCertStore;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};

use crate::signer::Signer;
use crate::{Error, SpiffeId, check, pem, tls};

const ROOT_LIFETIME: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
/// Certificates start this much earlier, for peers whose clocks are behind.
const CLOCK_SKEW: Duration = Duration::from_secs(300);

pub struct Authority {
    signer: Signer,
    /// The signing certificate, then any that lead from it to a root.
    chain: Vec<CertificateDer<'static>>,
    pub(crate) roots: Arc<RootCertStore>,
    roots_pem: Vec<u8>,
}

/// A certificate with its chain and its key.
pub struct Issued {
    pub chain: Vec<CertificateDer<'static>>,
    pub key: PrivateKeyDer<'static>,
}

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("cannot use {}: {cause}", path.display())]
    Unusable { path: PathBuf, cause: Error },
}

impl Authority {
    /// Reads `ca-cert.pem`, `ca-key.pem`, `root-cert.pem` and `cert-chain.pem`, as in Istio's `cacerts` Secret.
    pub fn load(folder: &Path) -> Result<Self, LoadError> {
        let unusable = |name: &'static str| move |cause| LoadError::Unusable { path: folder.join(name), cause };
        let read = |name| {
            let path = folder.join(name);
            fs::read(&path).map_err(|cause| LoadError::Unreadable { path, cause })
        };
        let mut chain = pem::certificates(&read("ca-cert.pem")?).map_err(unusable("ca-cert.pem"))?;
        let key = signing_key(&chain[0], &read("ca-key.pem")?).map_err(unusable("ca-key.pem"))?;
        let roots_pem = read("root-cert.pem")?;
        let roots = root_store(&roots_pem).map_err(unusable("root-cert.pem"))?;
        // A root that signs directly needs no chain, and Istio allows the file to be empty then.
        let above = match pem::certificates(&read("cert-chain.pem")?) {
            Err(Error::Missing(_)) => Vec::new(),
            found => found.map_err(unusable("cert-chain.pem"))?,
        };
        for certificate in above {
            if !chain.contains(&certificate) {
                chain.push(certificate);
            }
        }
        Self::new(chain, key, roots, roots_pem).map_err(unusable("ca-cert.pem"))
    }

    /// A new root that lives only in memory.
    pub fn self_signed(trust_domain: &str) -> Result<Self, Error> {
        let key = new_key()?;
        let mut params = params(SystemTime::now(), ROOT_LIFETIME);
        params.distinguished_name.push(DnType::OrganizationName, trust_domain);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let root = params.self_signed(&key)?;
        let roots_pem = root.pem().into_bytes();
        Self::new(vec![root.der().clone()], key, root_store(&roots_pem)?, roots_pem)
    }

    fn new(
        chain: Vec<CertificateDer<'static>>,
        key: KeyPair,
        roots: RootCertStore,
        roots_pem: Vec<u8>,
    ) -> Result<Self, Error> {
        let signer = Signer::new(&chain[0], key)?;
        let authority = Self { signer, chain, roots: Arc::new(roots), roots_pem };
        // An expired or unrelated signer shows here, instead of in every proxy's handshake.
        let trial = authority.issue_to(vec![SanType::DnsName("trial".try_into()?)], SystemTime::now(), CLOCK_SKEW)?;
        tls::client_verifier(&authority)?
            .verify_client_cert(&trial.chain[0], &trial.chain[1..], UnixTime::now())
            .map_err(|error| Error::Untrusted(error.to_string()))?;
        Ok(authority)
    }

    /// The roots that members of the mesh trust.
    pub fn roots_pem(&self) -> &[u8] {
        &self.roots_pem
    }

    /// A certificate for a workload, with a new key.
    pub fn issue(&self, id: &SpiffeId, lifetime: Duration) -> Result<Issued, Error> {
        self.issue_to(vec![SanType::URI(id.to_string().try_into()?)], SystemTime::now(), lifetime)
    }

    pub(crate) fn issue_to(&self, names: Vec<SanType>, now: SystemTime, lifetime: Duration) -> Result<Issued, Error> {
        let key = new_key()?;
        let mut params = params(now, lifetime);
        params.subject_alt_names = names;
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        let leaf = self.signer.sign(params, &key)?;
        Ok(Issued { chain: std::iter::once(leaf).chain(self.chain.iter().cloned()).collect(), key: key.into() })
    }
}

/// Envoy by default offers no larger curve than P-256, and refuses a peer whose key is on one.
fn new_key() -> Result<KeyPair, Error> {
    Ok(KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?)
}

fn params(now: SystemTime, lifetime: Duration) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.not_before = (now - CLOCK_SKEW).into();
    params.not_after = (now + lifetime.min(ROOT_LIFETIME)).into();
    params
}

fn signing_key(certificate: &CertificateDer<'_>, key_pem: &[u8]) -> Result<KeyPair, Error> {
    let key = pem::private_key(key_pem)?;
    check::check_key(certificate, &key)?;
    KeyPair::try_from(&key).map_err(|_| Error::UnsupportedKey)
}

fn root_store(roots_pem: &[u8]) -> Result<RootCertStore, Error> {
    let mut store = RootCertStore::empty();
    for (root, number) in pem::certificates(roots_pem)?.into_iter().zip(1..) {
        store.add(root).map_err(|_| Error::Malformed { what: "certificate", number })?;
    }
    Ok(store)
}
