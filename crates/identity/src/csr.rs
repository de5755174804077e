//! Certificate signing requests.

use rcgen::{PublicKeyData, SignatureAlgorithm};
use rustls::pki_types::CertificateSigningRequestDer;
use rustls::pki_types::pem::PemObject;
use x509_parser::oid_registry::{OID_EC_P256, OID_NIST_EC_P384};
use x509_parser::prelude::{FromDer, SubjectPublicKeyInfo, X509CertificationRequest};
use x509_parser::public_key::PublicKey;

/// A strong public key whose holder has signed a request. Nothing else in the request is kept.
#[derive(Debug)]
pub struct RequestedKey {
    algorithm: &'static SignatureAlgorithm,
    bits: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CsrError {
    #[error("the signing request is not well-formed PKCS#10 in PEM")]
    Malformed,
    #[error("the signing request's key is not RSA of 2048 to 8192 bits, or ECDSA on P-256 or P-384")]
    UnsupportedKey,
    #[error("the signing request is not signed by its own key")]
    BadSignature,
}

impl RequestedKey {
    pub fn from_csr(csr_pem: &str) -> Result<Self, CsrError> {
        let der = CertificateSigningRequestDer::from_pem_slice(csr_pem.as_bytes()).map_err(|_| CsrError::Malformed)?;
        let Ok(([], request)) = X509CertificationRequest::from_der(&der) else { return Err(CsrError::Malformed) };
        let key = &request.certification_request_info.subject_pki;
        let algorithm = algorithm(key).ok_or(CsrError::UnsupportedKey)?;
        request.verify_signature().map_err(|_| CsrError::BadSignature)?;
        Ok(Self { algorithm, bits: key.subject_public_key.data.to_vec() })
    }
}

fn algorithm(key: &SubjectPublicKeyInfo<'_>) -> Option<&'static SignatureAlgorithm> {
    const UNCOMPRESSED: u8 = 4;
    match key.parsed().ok()? {
        PublicKey::RSA(rsa) => is_strong_modulus(rsa.modulus).then_some(&rcgen::PKCS_RSA_SHA256),
        PublicKey::EC(point) if point.data().first() == Some(&UNCOMPRESSED) => {
            let curve = key.algorithm.parameters.as_ref()?.as_oid().ok()?;
            let curves =
                [(OID_EC_P256, &rcgen::PKCS_ECDSA_P256_SHA256), (OID_NIST_EC_P384, &rcgen::PKCS_ECDSA_P384_SHA384)];
            curves.into_iter().find(|(known, _)| *known == curve).map(|(_, algorithm)| algorithm)
        }
        _ => None,
    }
}

/// Whether a big-endian RSA modulus has 2048 to 8192 bits.
pub(crate) fn is_strong_modulus(modulus: &[u8]) -> bool {
    let Some(start) = modulus.iter().position(|byte| *byte != 0) else { return false };
    (2048..=8192).contains(&((modulus.len() - start) * 8 - modulus[start].leading_zeros() as usize))
}

impl PublicKeyData for RequestedKey {
    fn der_bytes(&self) -> &[u8] {
        &self.bits
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        self.algorithm
    }
}
