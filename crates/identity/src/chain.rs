//! A signing certificate's way to its root.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use x509_parser::error::X509Error;

use crate::{Error, pem};

/// What is public about a CA's certificate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Certificate {
    pub pem: String,
    /// SHA-256, in hexadecimal.
    pub fingerprint: String,
    /// In a root that lateen or istiod made, the trust domain.
    pub organization: Option<String>,
    pub expires: SystemTime,
}

impl Certificate {
    pub(crate) fn new(der: &CertificateDer<'_>) -> Result<Self, Error> {
        let certificate = pem::parse(der)?;
        let organization =
            certificate.subject().iter_organization().find_map(|name| name.as_str().ok()).map(String::from);
        let seconds = u64::try_from(certificate.validity().not_after.timestamp()).unwrap_or_default();
        let expires = UNIX_EPOCH + Duration::from_secs(seconds);
        Ok(Self { pem: pem::encode_certificate(der), fingerprint: pem::fingerprint(der), organization, expires })
    }
}

pub(crate) fn check_dates(der: &CertificateDer<'_>) -> Result<(), Error> {
    let certificate = pem::parse(der)?;
    let (validity, now) = (certificate.validity(), time::OffsetDateTime::now_utc());
    if validity.not_after.to_datetime() <= now {
        Err(Error::Expired(validity.not_after.to_string()))
    } else if now < validity.not_before.to_datetime() {
        Err(Error::NotYetValid(validity.not_before.to_string()))
    } else {
        Ok(())
    }
}

/// The signer, then those of the candidates that lie above it.
pub(crate) fn above(
    signer: CertificateDer<'static>,
    mut candidates: Vec<CertificateDer<'static>>,
) -> Vec<CertificateDer<'static>> {
    let mut chain = vec![signer];
    while let Some(index) = candidates.iter().position(|upper| chain.iter().any(|lower| may_have_signed(upper, lower)))
    {
        let upper = candidates.remove(index);
        if !chain.contains(&upper) {
            chain.push(upper);
        }
    }
    chain
}

/// A signature of an algorithm that cannot be checked here is left to the verification of the whole chain.
fn may_have_signed(upper: &CertificateDer<'_>, lower: &CertificateDer<'_>) -> bool {
    let (Ok(upper), Ok(lower)) = (pem::parse(upper), pem::parse(lower)) else { return false };
    lower.issuer().as_raw() == upper.subject().as_raw()
        && lower.verify_signature(Some(upper.public_key())) != Err(X509Error::SignatureVerificationError)
}

pub(crate) fn root_store(roots: &[CertificateDer<'static>]) -> Result<Arc<RootCertStore>, Error> {
    let mut store = RootCertStore::empty();
    for (root, number) in roots.iter().zip(1..) {
        store.add(root.clone()).map_err(|_| Error::Malformed { what: "certificate", number })?;
    }
    Ok(Arc::new(store))
}
