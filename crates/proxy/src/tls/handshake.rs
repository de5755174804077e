//! Making and accepting handshakes.

use std::{
    io,
    net::Ipv4Addr,
    sync::{Arc, OnceLock},
};

use lateen_model::{ClientTls, ServerTls, Text};
use rustls::{
    ClientConfig, CommonState, ProtocolVersion, ServerConfig, SupportedCipherSuite,
    client::Resumption,
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::{Acceptor, NoServerSessionStorage},
    sign::SingleCertAndKey,
};
use smol_str::StrExt;
use tokio_rustls::{LazyConfigAcceptor, TlsConnector, TlsStream};

use super::{Keyring, PeerCertificate, Verifier, parameters};
use crate::io::Pipe;

/// Room for the largest read with its framing, so that it goes out in one write.
const WRITE_LIMIT: usize = 260 * 1024;

/// What a finished handshake settled.
#[derive(Debug)]
pub(crate) struct Handshake {
    pub(crate) peer: Option<PeerCertificate>,
    pub(crate) own: Option<Arc<rustls::sign::CertifiedKey>>,
    pub(crate) protocol: Option<&'static [u8]>,
    pub(crate) server_name: Option<Text>,
    pub(crate) moment: UnixTime,
    own_principal: OnceLock<Option<Text>>,
    version: Option<ProtocolVersion>,
    suite: Option<SupportedCipherSuite>,
}

impl Handshake {
    fn of(state: &CommonState, offered: &[&'static [u8]]) -> Self {
        Self {
            peer: state.peer_certificates().map(<[CertificateDer]>::to_vec).and_then(PeerCertificate::new),
            own: None,
            protocol: offered.iter().copied().find(|protocol| Some(*protocol) == state.alpn_protocol()),
            server_name: None,
            moment: UnixTime::now(),
            own_principal: OnceLock::new(),
            version: state.protocol_version(),
            suite: state.negotiated_cipher_suite(),
        }
    }

    pub(crate) fn own_certificate(&self) -> Option<PeerCertificate> {
        PeerCertificate::new(self.own.as_ref()?.cert.clone())
    }

    pub(crate) fn own_principal(&self) -> Option<&str> {
        self.own_principal.get_or_init(|| self.own_certificate()?.uris.into_iter().next()).as_deref()
    }

    pub(crate) fn peer_principal(&self) -> Option<&str> {
        self.peer.as_ref()?.uris.first().map(Text::as_str)
    }

    pub(crate) fn is_mutual(&self) -> bool {
        self.own.is_some() && self.peer.is_some()
    }

    pub(crate) fn version(&self) -> &'static str {
        if self.version == Some(ProtocolVersion::TLSv1_3) { "TLSv1.3" } else { "TLSv1.2" }
    }

    /// By OpenSSL's name.
    pub(crate) fn cipher(&self) -> Option<String> {
        let named = parameters::TLS12_SUITES.iter().find(|(_, suite)| Some(*suite) == self.suite);
        named.map(|(name, _)| (*name).into()).or_else(|| Some(self.suite?.suite().as_str()?.replace("TLS13", "TLS")))
    }
}

/// Agrees on the first of `protocols` that the client offers, or on none.
pub(crate) async fn accept(
    sources: impl Keyring,
    pipe: Pipe,
    settings: &ServerTls,
    protocols: &[&'static [u8]],
) -> io::Result<(Pipe, Handshake)> {
    let start = LazyConfigAcceptor::new(Acceptor::default(), pipe).await?;
    let hello = start.client_hello();
    let server_name = hello.server_name().map(|name| name.to_ascii_lowercase_smolstr());
    let (config, own) = {
        let mut key_pairs = settings.key_pairs.iter().map(|it| sources.key_pair(it)).collect::<io::Result<Vec<_>>>()?;
        // An ECDSA signature is far cheaper to make.
        key_pairs.sort_by_key(|pair| {
            let is_usable = pair.key.choose_scheme(hello.signature_schemes()).is_some();
            (!is_usable, pair.key.algorithm() == rustls::SignatureAlgorithm::RSA)
        });
        let own = key_pairs.into_iter().next().ok_or_else(|| io::Error::other("the server has no certificate"))?;
        let builder = ServerConfig::builder_with_provider(parameters::provider(&settings.parameters));
        let builder = builder.with_protocol_versions(&parameters::versions(&settings.parameters));
        let builder = builder.map_err(io::Error::other)?;
        let builder = match &settings.client_auth {
            Some(auth) => builder.with_client_cert_verifier(Arc::new(Verifier::of_clients(sources, auth)?)),
            None => builder.with_no_client_auth(),
        };
        let mut config = builder.with_cert_resolver(Arc::new(SingleCertAndKey::from(own.clone())));
        let is_offered = |protocol: &&&[u8]| hello.alpn().is_some_and(|mut offers| offers.any(|it| it == **protocol));
        config.alpn_protocols = protocols.iter().find(is_offered).map(|it| it.to_vec()).into_iter().collect();
        (config.session_storage, config.send_tls13_tickets) = (Arc::new(NoServerSessionStorage {}), 0);
        (config, own)
    };
    let mut stream = start.into_stream(Arc::new(config)).await?;
    stream.get_mut().1.set_buffer_limit(Some(WRITE_LIMIT));
    let handshake = Handshake { own: Some(own), server_name, ..Handshake::of(stream.get_ref().1, protocols) };
    Ok((TlsStream::from(stream).into(), handshake))
}

/// `requested_host` is the request's, without its port.
pub(crate) async fn connect(
    sources: impl Keyring,
    pipe: Pipe,
    settings: &ClientTls,
    requested_host: Option<&Text>,
    protocols: &[&'static [u8]],
) -> io::Result<(Pipe, Handshake)> {
    let mut verification = settings.verification.clone();
    if let (Some(verification), Some(host), true) = (&mut verification, requested_host, settings.verify_requested_host)
    {
        verification.names = vec![host.trim_matches(['[', ']']).into()];
    }
    let (mut config, own) = {
        let builder = ClientConfig::builder_with_provider(parameters::provider(&settings.parameters));
        let builder = builder.with_protocol_versions(&parameters::versions(&settings.parameters));
        let verifier = Arc::new(Verifier::new(sources, verification)?);
        let builder = builder.map_err(io::Error::other)?.dangerous().with_custom_certificate_verifier(verifier);
        let own = settings.key_pair.as_ref().map(|wanted| sources.key_pair(wanted)).transpose()?;
        match own.clone() {
            Some(pair) => (builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(pair))), own),
            None => (builder.with_no_client_auth(), own),
        }
    };
    config.alpn_protocols = protocols.iter().map(|protocol| protocol.to_vec()).collect();
    config.resumption = Resumption::disabled();
    // An address is not sent, and the verifier does not look at it.
    let name =
        settings.server_name.as_ref().or(requested_host).and_then(|it| ServerName::try_from(it.to_string()).ok());
    let name = name.unwrap_or(Ipv4Addr::UNSPECIFIED.into());
    let mut stream = TlsConnector::from(Arc::new(config)).connect(name, pipe).await?;
    stream.get_mut().1.set_buffer_limit(Some(WRITE_LIMIT));
    let handshake = Handshake { own, ..Handshake::of(stream.get_ref().1, protocols) };
    Ok((TlsStream::from(stream).into(), handshake))
}
