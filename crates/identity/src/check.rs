//! Checks that a proxy will be able to load the contents of a Secret. Dates and trust are the peer's business.

use rustls::SignatureAlgorithm;
use rustls::client::verify_server_name;
use rustls::crypto::aws_lc_rs::sign::any_supported_type;
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, PrivateKeyDer, ServerName};
use rustls::server::ParsedCertificate;
use x509_parser::prelude::{CertificateRevocationList, FromDer};
use x509_parser::public_key::PublicKey;

use crate::{Error, pem};

/// The chain parses, and the key is the first certificate's and of a type and size that Envoy takes.
pub fn check_key_pair(chain_pem: &[u8], key_pem: &[u8]) -> Result<(), Error> {
    check_key(&pem::certificates(chain_pem)?[0], &pem::private_key(key_pem)?)
}

/// As [`check_key_pair`], and nothing in the certificate keeps Envoy from presenting it in a handshake.
pub fn check_tls_key_pair(chain_pem: &[u8], key_pem: &[u8]) -> Result<(), Error> {
    const TLS_FEATURE: &str = "1.3.6.1.5.5.7.1.24";
    check_key_pair(chain_pem, key_pem)?;
    let chain = pem::certificates(chain_pem)?;
    let leaf = pem::parse(&chain[0])?;
    let may_sign = leaf.key_usage().is_ok_and(|usage| usage.is_none_or(|usage| usage.value.digital_signature()));
    if !may_sign && matches!(leaf.public_key().parsed(), Ok(PublicKey::EC(_))) {
        return Err(Error::MayNotSign);
    }
    let must_staple = leaf.extensions().iter().any(|extension| extension.oid.to_id_string() == TLS_FEATURE);
    if must_staple { Err(Error::MustStaple) } else { Ok(()) }
}

/// Whether a client that asks for this name or address would take the first certificate to be for it.
pub fn is_for_name(chain_pem: &[u8], name: &str) -> bool {
    let (Ok(chain), Ok(name)) = (pem::certificates(chain_pem), ServerName::try_from(name)) else { return false };
    ParsedCertificate::try_from(&chain[0]).is_ok_and(|leaf| verify_server_name(&leaf, &name).is_ok())
}

/// There is at least one certificate, and all parse. So do revocation lists, which Envoy reads from the same text.
pub fn check_roots(roots_pem: &[u8]) -> Result<(), Error> {
    pem::certificates(roots_pem)?;
    match check_crl(roots_pem) {
        Err(Error::Missing(_)) => Ok(()),
        outcome => outcome,
    }
}

/// There is at least one revocation list, and all parse.
pub fn check_crl(crl_pem: &[u8]) -> Result<(), Error> {
    const WHAT: &str = "revocation list";
    let lists: Vec<CertificateRevocationListDer> = pem::sections(crl_pem, WHAT)?;
    match lists.iter().position(|der| !matches!(CertificateRevocationList::from_der(der), Ok(([], _)))) {
        Some(index) => Err(Error::Malformed { what: WHAT, number: index + 1 }),
        None => Ok(()),
    }
}

pub(crate) fn check_key(certificate: &CertificateDer<'_>, key: &PrivateKeyDer<'_>) -> Result<(), Error> {
    let key = any_supported_type(key).map_err(|_| Error::UnsupportedKey)?;
    if !matches!(key.algorithm(), SignatureAlgorithm::RSA | SignatureAlgorithm::ECDSA) {
        return Err(Error::UnsupportedKey);
    }
    let public_key = key.public_key().ok_or(Error::UnsupportedKey)?;
    if pem::parse(certificate)?.public_key().raw == public_key.as_ref() { Ok(()) } else { Err(Error::KeyMismatch) }
}
