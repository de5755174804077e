//! Signing certificates under a CA's exact name.

use rcgen::{CertificateParams, Issuer, KeyIdMethod, KeyPair, PublicKeyData, SignatureAlgorithm, SigningKey};
use rustls::pki_types::CertificateDer;
use x509_parser::asn1_rs::{Any, FromDer};
use x509_parser::extensions::ParsedExtension;

use crate::{Error, pem};

const SEQUENCE: u8 = 0x30;
const BIT_STRING: u8 = 0x03;

pub(crate) struct Signer {
    /// Has a placeholder for a name: rcgen keeps one value per attribute, so it cannot spell `DC=corp, DC=example`.
    issuer: Issuer<'static, Drafting>,
    name: Vec<u8>,
    has_key_id: bool,
}

/// A key that leaves drafts unsigned, so that a certificate costs one signature.
struct Drafting(KeyPair);

impl PublicKeyData for Drafting {
    fn der_bytes(&self) -> &[u8] {
        self.0.der_bytes()
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        self.0.algorithm()
    }
}

impl SigningKey for Drafting {
    fn sign(&self, _: &[u8]) -> Result<Vec<u8>, rcgen::Error> {
        Ok(Vec::new())
    }
}

impl Signer {
    pub(crate) fn new(der: &CertificateDer<'_>, key: KeyPair) -> Result<Self, Error> {
        let certificate = pem::parse(der)?;
        let may_sign = certificate.key_usage().is_ok_and(|usage| usage.is_none_or(|usage| usage.value.key_cert_sign()));
        if !certificate.is_ca() || !may_sign {
            return Err(Error::NotAnAuthority);
        }
        let key_id = certificate.iter_extensions().find_map(|extension| match extension.parsed_extension() {
            ParsedExtension::SubjectKeyIdentifier(id) => Some(id.0.to_vec()),
            _ => None,
        });
        let has_key_id = key_id.is_some();
        let mut params = CertificateParams::default();
        params.key_identifier_method = KeyIdMethod::PreSpecified(key_id.unwrap_or_default());
        let name = certificate.subject().as_raw().to_vec();
        Ok(Self { issuer: Issuer::new(params, Drafting(key)), name, has_key_id })
    }

    pub(crate) fn sign(
        &self,
        mut params: CertificateParams,
        key: &impl PublicKeyData,
    ) -> Result<CertificateDer<'static>, Error> {
        params.use_authority_key_identifier_extension = self.has_key_id;
        let draft = params.signed_by(key, &self.issuer)?;
        self.rename(draft.der())
    }

    /// Puts the CA's name in the draft's issuer field, and signs it.
    fn rename(&self, draft: &[u8]) -> Result<CertificateDer<'static>, Error> {
        let misshapen = || Error::Issue("its draft has an unexpected layout".into());
        let mut fields = elements(draft).and_then(|parts| elements(parts.first()?)).ok_or_else(misshapen)?;
        let [_version, _serial, algorithm, issuer, ..] = &mut fields[..] else { return Err(misshapen()) };
        let algorithm = *algorithm;
        *issuer = &self.name;
        let body = encode(SEQUENCE, &fields);
        let no_unused_bits = [0];
        let signature = encode(BIT_STRING, &[&no_unused_bits, &self.issuer.key().0.sign(&body)?]);
        Ok(encode(SEQUENCE, &[&body, algorithm, &signature]).into())
    }
}

/// The members of a DER sequence, each with its tag and length.
fn elements(sequence: &[u8]) -> Option<Vec<&[u8]>> {
    let mut rest = Any::from_der(sequence).ok()?.1.data;
    let mut found = Vec::new();
    while !rest.is_empty() {
        let size = rest.len() - Any::from_der(rest).ok()?.0.len();
        found.push(rest.split_off(..size)?);
    }
    Some(found)
}

fn encode(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let content = parts.concat();
    let digits: Vec<_> = content.len().to_be_bytes().into_iter().skip_while(|digit| *digit == 0).collect();
    match content.len() {
        short @ ..0x80 => [&[tag, short as u8], &content[..]].concat(),
        _ => [&[tag, 0x80 | digits.len() as u8], &digits[..], &content[..]].concat(),
    }
}
