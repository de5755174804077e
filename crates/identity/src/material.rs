//! The files that make up a certificate authority.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fmt, fs, io};

use rcgen::{BasicConstraints, DnType, IsCa, KeyUsagePurpose, PublicKeyData};
use serde::{Deserialize, Serialize};

use crate::authority::{new_key, params};
use crate::{Error, pem};

pub(crate) const ROOT_LIFETIME: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// The text of the four files of Istio's `cacerts` Secret, not yet checked.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Material {
    pub certificate: String,
    /// May hold other keys besides the certificate's.
    pub key: String,
    pub roots: String,
    /// May hold other certificates besides those above the signing one.
    pub chain: String,
}

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("cannot use {}: {cause}", path.display())]
    Unusable { path: PathBuf, cause: Error },
}

impl Material {
    pub const CERTIFICATE: &str = "ca-cert.pem";
    pub const KEY: &str = "ca-key.pem";
    pub const ROOTS: &str = "root-cert.pem";
    pub const CHAIN: &str = "cert-chain.pem";

    pub fn read(folder: &Path) -> Result<Self, LoadError> {
        let read = |name| {
            let path = folder.join(name);
            let bytes = fs::read(&path).map_err(|cause| LoadError::Unreadable { path, cause })?;
            // Tools put comments in any encoding between PEM sections.
            Ok(String::from_utf8_lossy(&bytes).into_owned())
        };
        let (certificate, key) = (read(Self::CERTIFICATE)?, read(Self::KEY)?);
        Ok(Self { certificate, key, roots: read(Self::ROOTS)?, chain: read(Self::CHAIN)? })
    }

    /// A new root that signs directly.
    pub fn generate(trust_domain: &str) -> Result<Self, Error> {
        let key = new_key()?;
        let mut params = params(SystemTime::now(), ROOT_LIFETIME)?;
        params.distinguished_name.push(DnType::OrganizationName, trust_domain);
        // Some verifiers try only the first root of a name, and two are trusted during a rotation.
        params.distinguished_name.push(DnType::CommonName, format!("Root {:.8}", pem::fingerprint(key.der_bytes())));
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let root = params.self_signed(&key)?.pem();
        Ok(Self { certificate: root.clone(), key: key.serialize_pem(), roots: root.clone(), chain: root })
    }
}

impl fmt::Debug for Material {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Material").finish_non_exhaustive()
    }
}
