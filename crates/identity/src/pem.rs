//! Reading and writing certificates and keys.

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use x509_parser::prelude::{FromDer, X509Certificate};

use crate::Error;

pub(crate) const PRIVATE_KEY: &str = "unencrypted private key";

/// All sections of one type; there must be at least one.
pub(crate) fn sections<T: PemObject>(text: &[u8], what: &'static str) -> Result<Vec<T>, Error> {
    let found = T::pem_slice_iter(text).collect::<Result<Vec<_>, _>>().map_err(|_| Error::Pem)?;
    if found.is_empty() { Err(Error::Missing(what)) } else { Ok(found) }
}

pub(crate) fn certificates(text: &[u8]) -> Result<Vec<CertificateDer<'static>>, Error> {
    let found: Vec<CertificateDer> = sections(text, "certificate")?;
    match found.iter().position(|der| parse(der).is_err()) {
        Some(index) => Err(Error::Malformed { what: "certificate", number: index + 1 }),
        None => Ok(found),
    }
}

pub(crate) fn parse<'a>(der: &'a CertificateDer<'_>) -> Result<X509Certificate<'a>, Error> {
    match X509Certificate::from_der(der) {
        Ok(([], certificate)) => Ok(certificate),
        _ => Err(Error::Malformed { what: "certificate", number: 1 }),
    }
}

/// The first key, in PKCS#1, SEC1 or PKCS#8 form.
pub(crate) fn private_key(text: &[u8]) -> Result<PrivateKeyDer<'static>, Error> {
    PrivateKeyDer::from_pem_slice(text).map_err(|error| match error {
        pem::Error::NoItemsFound => Error::Missing(PRIVATE_KEY),
        _ => Error::Pem,
    })
}

pub(crate) fn encode_certificate(der: &[u8]) -> String {
    const BYTES_PER_LINE: usize = 48;
    let mut text = String::from("-----BEGIN CERTIFICATE-----\n");
    for line in der.chunks(BYTES_PER_LINE) {
        BASE64_STANDARD.encode_string(line, &mut text);
        text.push('\n');
    }
    text + "-----END CERTIFICATE-----\n"
}

pub(crate) fn fingerprint(der: &[u8]) -> String {
    digest(&SHA256, der).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}
