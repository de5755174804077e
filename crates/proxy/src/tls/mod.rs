//! TLS on both sides. Settings are put together for each handshake, so a new certificate or root applies to the next
//! one, and sessions are never resumed, so each handshake checks its peer.

mod certificate;
mod handshake;
mod material;
mod parameters;
mod verifier;

pub(crate) use certificate::PeerCertificate;
pub(crate) use handshake::{Handshake, accept, connect};
pub use material::Identity;
pub(crate) use material::{Files, Keyring, Loaded, Sources};
pub(crate) use parameters::warn_of_unsupported;
pub(crate) use verifier::Verifier;
