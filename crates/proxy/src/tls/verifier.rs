//! Checks a peer's certificate. The mesh names peers by URI, which rustls's own verifiers do not.

use std::{io, sync::Arc};

use aws_lc_rs::digest::{SHA256, digest};
use base64::{Engine, prelude::BASE64_STANDARD};
use lateen_model::{ClientAuth, Verification};
use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, OtherError, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::danger::{ClientCertVerified, ClientCertVerifier},
};
use webpki::{EndEntityCert, KeyUsage, RevocationOptionsBuilder, UnknownStatusPolicy};

use super::{Keyring, PeerCertificate, material::Anchors, parameters::algorithms};

#[derive(Debug)]
pub(crate) struct Verifier {
    /// Absent, any certificate is accepted.
    demands: Option<Demands>,
    is_required: bool,
}

#[derive(Debug)]
struct Demands {
    settings: Verification,
    anchors: Arc<Anchors>,
    revocations: Option<Arc<Anchors>>,
}

impl Verifier {
    pub(super) fn new(sources: impl Keyring, verification: Option<Verification>) -> io::Result<Self> {
        let demands = verification.map(|settings| {
            let revocations = settings.revocation_list.as_ref().map(|path| sources.revocations(path)).transpose()?;
            io::Result::Ok(Demands { anchors: sources.roots(&settings.roots)?, revocations, settings })
        });
        Ok(Self { demands: demands.transpose()?, is_required: true })
    }

    pub(crate) fn of_clients(sources: impl Keyring, auth: &ClientAuth) -> io::Result<Self> {
        let verification = (!auth.accept_untrusted).then(|| auth.verification.clone());
        Ok(Self { is_required: auth.required, ..Self::new(sources, verification)? })
    }

    /// Whether a handshake at that moment would have let this client in.
    pub(crate) fn admits(&self, client: Option<&PeerCertificate>, moment: UnixTime) -> bool {
        client.map_or(!self.is_required, |client| {
            self.demands.as_ref().is_none_or(|it| it.check(client, moment, KeyUsage::client_auth()).is_ok())
        })
    }

    fn check(
        &self,
        leaf: &CertificateDer,
        rest: &[CertificateDer],
        now: UnixTime,
        usage: KeyUsage,
    ) -> Result<(), Error> {
        let Some(demands) = &self.demands else { return Ok(()) };
        let chain = [leaf].into_iter().chain(rest).map(|certificate| certificate.clone().into_owned());
        let peer = PeerCertificate::new(chain.collect()).ok_or(CertificateError::BadEncoding)?;
        Ok(demands.check(&peer, now, usage)?)
    }
}

impl Demands {
    fn check(&self, peer: &PeerCertificate, now: UnixTime, usage: KeyUsage) -> Result<(), CertificateError> {
        self.check_chain(peer, now, usage).map_err(|error| match error {
            webpki::Error::UnknownIssuer => CertificateError::UnknownIssuer,
            other => CertificateError::Other(OtherError(Arc::new(other))),
        })?;
        let has_name = self.settings.takes_names(&peer.uris, &peer.dns_names, &[&peer.ips, &peer.emails]);
        match (has_name, self.has_pin(peer)) {
            (true, true) => Ok(()),
            (false, _) => Err(CertificateError::NotValidForName),
            (_, false) => Err(CertificateError::ApplicationVerificationFailure),
        }
    }

    fn check_chain(&self, peer: &PeerCertificate, now: UnixTime, usage: KeyUsage) -> Result<(), webpki::Error> {
        let (leaf, intermediates) = (&peer.chain[0], &peer.chain[1..]);
        // A self-signed certificate that is its own root is usually marked as a CA's, which a chain may not start with.
        let is_current = (peer.validity.0..=peer.validity.1).contains(&now.as_secs().cast_signed());
        if is_current && self.anchors.certificates.contains(leaf) {
            return Ok(());
        }
        let lists = [&self.anchors].into_iter().chain(&self.revocations).flat_map(|it| &it.revocations);
        let lists: Vec<_> = lists.collect();
        let revocation = RevocationOptionsBuilder::new(&lists).ok();
        let revocation = revocation.map(|it| it.with_status_policy(UnknownStatusPolicy::Deny).build());
        let leaf = EndEntityCert::try_from(leaf)?;
        leaf.verify_for_usage(algorithms().all, &self.anchors.roots, intermediates, now, usage, revocation, None)?;
        Ok(())
    }

    fn has_pin(&self, peer: &PeerCertificate) -> bool {
        let Verification { key_pins, certificate_pins, .. } = &self.settings;
        if key_pins.is_empty() && certificate_pins.is_empty() {
            return true;
        }
        let key = peer.parsed().map(|leaf| BASE64_STANDARD.encode(digest(&SHA256, leaf.public_key().raw)));
        let fingerprint = peer.fingerprints(&SHA256).next().unwrap_or_default();
        key_pins.iter().any(|pin| Some(pin.as_str()) == key.as_deref())
            || certificate_pins.iter().any(|pin| pin.replace(':', "").eq_ignore_ascii_case(&fingerprint))
    }
}

macro_rules! check_signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            message: &[u8],
            leaf: &CertificateDer,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            verify_tls12_signature(message, leaf, signature, algorithms())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            leaf: &CertificateDer,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            verify_tls13_signature(message, leaf, signature, algorithms())
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            algorithms().supported_schemes()
        }
    };
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        intermediates: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.check(leaf, intermediates, now, KeyUsage::server_auth()).map(|()| ServerCertVerified::assertion())
    }

    check_signatures!();
}

impl ClientCertVerifier for Verifier {
    fn client_auth_mandatory(&self) -> bool {
        self.is_required
    }

    /// With no hints, a client shows the certificate that it has.
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        leaf: &CertificateDer,
        intermediates: &[CertificateDer],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.check(leaf, intermediates, now, KeyUsage::client_auth()).map(|()| ClientCertVerified::assertion())
    }

    check_signatures!();
}
