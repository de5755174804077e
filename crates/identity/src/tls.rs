//! TLS configurations for the control plane's secure port.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use rcgen::SanType;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::server::danger::ClientCertVerifier;
use rustls::server::{ClientHello, NoServerSessionStorage, ResolvesServerCert, WebPkiClientVerifier};
use rustls::sign::CertifiedKey;
use rustls::{ClientConfig, ServerConfig};

use crate::{Authority, Error, Issued};

const SERVER_LIFETIME: Duration = Duration::from_secs(24 * 3600);

impl Authority {
    /// Serves HTTP/2 under the given DNS names, with a certificate that renews itself.
    ///
    /// A client's certificate must lead to the mesh's roots. A client may also show none, and is then nobody.
    pub fn server_config(self: &Arc<Self>, dns_names: &[&str]) -> Result<Arc<ServerConfig>, Error> {
        let certificate = Renewing::new(self.clone(), dns_names, SystemTime::now())?;
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(failed)?
            .with_client_cert_verifier(client_verifier(self)?)
            .with_cert_resolver(Arc::new(certificate));
        config.alpn_protocols = vec![b"h2".to_vec()];
        // A resumed session would skip the check of the client's certificate, which may have expired since.
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        Ok(Arc::new(config))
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

pub(crate) fn client_verifier(authority: &Authority) -> Result<Arc<dyn ClientCertVerifier>, Error> {
    let builder = WebPkiClientVerifier::builder_with_provider(authority.roots.clone(), provider());
    builder.allow_unauthenticated().build().map_err(failed)
}

fn provider() -> Arc<CryptoProvider> {
    Arc::new(aws_lc_rs::default_provider())
}

fn failed(error: impl fmt::Display) -> Error {
    Error::Issue(error.to_string())
}

/// A certificate that the first handshake in the second half of its life replaces.
struct Renewing {
    authority: Arc<Authority>,
    names: Vec<SanType>,
    current: Mutex<(SystemTime, Arc<CertifiedKey>)>,
}

impl Renewing {
    fn new(authority: Arc<Authority>, dns_names: &[&str], now: SystemTime) -> Result<Self, Error> {
        let names = dns_names.iter().map(|name| Ok(SanType::DnsName((*name).try_into()?)));
        let names = names.collect::<Result<Vec<_>, Error>>()?;
        let current = Mutex::new((now, Self::issue(&authority, &names, now)?));
        Ok(Self { authority, names, current })
    }

    fn issue(authority: &Authority, names: &[SanType], now: SystemTime) -> Result<Arc<CertifiedKey>, Error> {
        let Issued { chain, key } = authority.issue_to(names.to_vec(), now, SERVER_LIFETIME)?;
        CertifiedKey::from_der(chain, key, &provider()).map(Arc::new).map_err(failed)
    }

    fn at(&self, now: SystemTime) -> Arc<CertifiedKey> {
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        if !now.duration_since(current.0).is_ok_and(|age| age < SERVER_LIFETIME / 2) {
            match Self::issue(&self.authority, &self.names, now) {
                Ok(certificate) => *current = (now, certificate),
                Err(error) => tracing::error!(%error, "cannot renew the server's certificate"),
            }
        }
        current.1.clone()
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
        let renewing = Renewing::new(Arc::new(Authority::self_signed("mesh").unwrap()), &["istiod"], start).unwrap();
        let expiry = |hours: u64| {
            let certificate = renewing.at(start + Duration::from_secs(hours * 3600));
            pem::parse(&certificate.cert[0]).unwrap().validity().not_after.timestamp()
        };
        let first = expiry(0);
        assert_eq!(expiry(11), first);
        assert_eq!(expiry(13), first + 13 * 3600);
    }
}
