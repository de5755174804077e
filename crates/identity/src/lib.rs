//! Who is who in the mesh: SPIFFE ids, the certificate authority, tokens, and checks on certificates.

mod authority;
mod chain;
mod check;
mod csr;
mod jwt;
mod live;
mod material;
mod pem;
mod signer;
mod spiffe;
mod tls;

pub use authority::{Authority, Issued};
pub use chain::Certificate;
pub use check::{check_crl, check_key_pair, check_roots, check_tls_key_pair, is_for_name};
pub use csr::{CsrError, RequestedKey};
pub use jwt::{Claims, KeySet, KeySetError, Secrets, Token, TokenError};
pub use live::LiveAuthority;
pub use material::{LoadError, Material};
pub use spiffe::{InvalidSpiffeId, SpiffeId};

/// Why some PEM text is unusable. It never quotes the text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("it is not well-formed PEM")]
    Pem,
    #[error("it holds no {0}")]
    Missing(&'static str),
    #[error("{what} {number} cannot be parsed")]
    Malformed { what: &'static str, number: usize },
    #[error("the private key is not RSA of 2048 to 8192 bits, or ECDSA on P-256, P-384 or P-521")]
    UnsupportedKey,
    #[error("the private key does not belong to the certificate")]
    KeyMismatch,
    #[error("the certificate's key usage lacks `digitalSignature`")]
    MayNotSign,
    #[error("the certificate requires OCSP stapling, which lateen does not do")]
    MustStaple,
    #[error("the certificate is not a CA's, or may not sign certificates")]
    NotAnAuthority,
    #[error("the certificate does not lead to a root in root-cert.pem: {0}")]
    Untrusted(String),
    #[error("a certificate in it expired on {0}")]
    Expired(String),
    #[error("a certificate in it is not valid until {0}")]
    NotYetValid(String),
    #[error("a certificate cannot be issued: {0}")]
    Issue(String),
}

impl From<rcgen::Error> for Error {
    fn from(error: rcgen::Error) -> Self {
        Self::Issue(error.to_string())
    }
}
