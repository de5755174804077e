//! What a dump shows besides the pieces.

use std::collections::BTreeMap;

use lateen_model::Text;
use rustls::pki_types::CertificateDer;

use crate::{Proxy, tls::Loaded};

/// What is public about a credential.
pub enum Certificates {
    Chain(Vec<CertificateDer<'static>>),
    Roots(Vec<CertificateDer<'static>>),
}

impl Proxy {
    /// Of the credentials that the control plane has sent.
    pub fn certificates(&self) -> BTreeMap<Text, Certificates> {
        let public = |loaded: &Loaded| match loaded {
            Loaded::KeyPair(pair) => Certificates::Chain(pair.cert.clone()),
            Loaded::Roots(anchors) => Certificates::Roots(anchors.certificates.clone()),
        };
        self.0.config().credentials.iter().map(|(name, loaded)| (name.clone(), public(loaded))).collect()
    }

    /// How many listeners and hosts of its scope it would have to ask for.
    pub fn unloaded(&self) -> usize {
        let config = self.0.config();
        let is_loaded = |name: &&Text| config.gates.contains_key(*name) || config.sites.contains_key(*name);
        config.directory.names().filter(|name| !is_loaded(name)).count()
    }
}
