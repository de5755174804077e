//! TLS configurations for the control plane's secure port.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use rcgen::SanType;
use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{ClientHello, NoServerSessionStorage, ResolvesServerCert, WebPkiClientVerifier};
use rustls::sign::CertifiedKey;
use rustls::{ClientConfig, DigitallySignedStruct, DistinguishedName, RootCertStore, ServerConfig, SignatureScheme};

use crate::{Authority, Error, Issued, LiveAuthority};

const SERVER_LIFETIME: Duration = Duration::from_secs(24 * 3600);

impl LiveAuthority {
    /// Serves HTTP/2 under the given DNS names. Its certificate renews itself, and follows the authority.
    ///
    /// A client's certificate must lead to the current roots. A client may also show none, and is then nobody.
    pub fn server_config(&self, dns_names: &[&str]) -> Result<Arc<ServerConfig>, Error> {
        let certificate = Renewing::new(self.clone(), dns_names, SystemTime::now())?;
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(failed)?
            .with_client_cert_verifier(Arc::new(self.clone()))
            .with_cert_resolver(Arc::new(certificate));
        config.alpn_protocols = vec![b"h2".to_vec()];
        // A resumed session would skip the check of the client's certificate, which may have expired since.
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        Ok(Arc::new(config))
    }

    /// Serves HTTP/1.1 to clients outside the mesh, which are not asked for a certificate.
    pub fn open_server_config(&self, dns_names: &[&str]) -> Result<Arc<ServerConfig>, Error> {
        let certificate = Renewing::new(self.clone(), dns_names, SystemTime::now())?;
        let builder = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        Ok(Arc::new(builder.map_err(failed)?.with_no_client_auth().with_cert_resolver(Arc::new(certificate))))
    }
}

impl ClientCertVerifier for LiveAuthority {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    /// With no hints, a client shows the certificate that it has.
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        self.current().verifier.verify_client_cert(leaf, intermediates, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.current().verifier.verify_tls12_signature(message, leaf, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.current().verifier.verify_tls13_signature(message, leaf, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.current().verifier.supported_verify_schemes()
    }
}

impl Authority {
    /// As [`LiveAuthority::server_config`], for an authority that is never replaced.
    pub fn server_config(self: &Arc<Self>, dns_names: &[&str]) -> Result<Arc<ServerConfig>, Error> {
        LiveAuthority::new(self.clone()).server_config(dns_names)
    }

    /// Reaches a server of this mesh over HTTP/2.
    pub fn client_config(&self, credential: Option<Issued>) -> Result<Arc<ClientConfig>, Error> {
        let builder = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(failed)?
            .with_root_certificates(self.roots.clone());
        let mut config = match credential {
            Some(Issued { chain, key }) => builder.with_client_auth_cert(chain, key).map_err(failed)?,
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"h2".to_vec()];
        Ok(Arc::new(config))
    }
}

pub(crate) fn client_verifier(roots: Arc<RootCertStore>) -> Result<Arc<dyn ClientCertVerifier>, Error> {
    let builder = WebPkiClientVerifier::builder_with_provider(roots, provider());
    builder.allow_unauthenticated().build().map_err(failed)
}

fn provider() -> Arc<CryptoProvider> {
    Arc::new(aws_lc_rs::default_provider())
}

fn failed(error: impl fmt::Display) -> Error {
    Error::Issue(error.to_string())
}

/// A certificate that is replaced by the first handshake in the second half of its life, or under a new authority.
struct Renewing {
    authority: LiveAuthority,
    names: Vec<SanType>,
    current: Mutex<ServerCertificate>,
}

struct ServerCertificate {
    issuer: Arc<Authority>,
    issued: SystemTime,
    key: Arc<CertifiedKey>,
}

impl ServerCertificate {
    fn issue(issuer: Arc<Authority>, names: &[SanType], now: SystemTime) -> Result<Self, Error> {
        let Issued { chain, key } = issuer.issue_to(names.to_vec(), now, SERVER_LIFETIME)?;
        let key = Arc::new(CertifiedKey::from_der(chain, key, &provider()).map_err(failed)?);
        Ok(Self { issuer, issued: now, key })
    }
}

impl Renewing {
    fn new(authority: LiveAuthority, dns_names: &[&str], now: SystemTime) -> Result<Self, Error> {
        let names = dns_names.iter().map(|name| Ok(SanType::DnsName((*name).try_into()?)));
        let names = names.collect::<Result<Vec<_>, Error>>()?;
        let current = Mutex::new(ServerCertificate::issue(authority.current(), &names, now)?);
        Ok(Self { authority, names, current })
    }

    fn at(&self, now: SystemTime) -> Arc<CertifiedKey> {
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        let issuer = self.authority.current();
        let is_young = now.duration_since(current.issued).is_ok_and(|age| age < SERVER_LIFETIME / 2);
        if !is_young || !Arc::ptr_eq(&issuer, &current.issuer) {
            match ServerCertificate::issue(issuer, &self.names, now) {
                Ok(certificate) => *current = certificate,
                Err(error) => tracing::error!(%error, "cannot renew the server's certificate"),
            }
        }
        current.key.clone()
    }
}

impl ResolvesServerCert for Renewing {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.at(SystemTime::now()))
    }
}

impl fmt::Debug for Renewing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Renewing").field(&self.names).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pem;

    #[test]
    fn the_server_certificate_is_renewed_at_half_its_life() {
        let start = SystemTime::now();
        let authority = LiveAuthority::new(Arc::new(Authority::self_signed("mesh").unwrap()));
        let renewing = Renewing::new(authority, &["istiod"], start).unwrap();
        let expiry = |hours: u64| {
            let certificate = renewing.at(start + Duration::from_secs(hours * 3600));
            pem::parse(&certificate.cert[0]).unwrap().validity().not_after.timestamp()
        };
        let first = expiry(0);
        assert_eq!(expiry(11), first);
        assert_eq!(expiry(13), first + 13 * 3600);
    }
}
