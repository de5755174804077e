//! Single HTTP requests within the pod.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use http::{Method, Request, Response, header};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio_rustls::TlsConnector;

use crate::agent::identity::provider;

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_BODY_BYTES: usize = 16 << 20;

/// To `localhost`, in either family.
pub(super) async fn connect_within_pod(port: u16) -> std::io::Result<TcpStream> {
    let addresses: [SocketAddr; 2] = [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()];
    TcpStream::connect(&addresses[..]).await
}

/// The body of a successful answer. That of any other is the error.
pub(crate) async fn call_within_pod(port: u16, method: Method, path: &str) -> Result<String> {
    let exchange = async {
        let request = Request::builder().method(method).uri(path).header(header::HOST, "localhost").body(())?;
        let socket = connect_within_pod(port).await.with_context(|| format!("nothing listens on port {port}"))?;
        let (response, _connection) = send_request(socket, request).await?;
        let (head, body) = response.into_parts();
        let body = Limited::new(body, MAX_BODY_BYTES).collect().await.map_err(anyhow::Error::from_boxed)?.to_bytes();
        let body = String::from_utf8_lossy(&body);
        ensure!(head.status.is_success(), "the answer is {}: {}", head.status.as_u16(), body.trim());
        Ok(body.into_owned())
    };
    tokio::time::timeout(TIMEOUT, exchange).await.context("there is no answer")?
}

/// The body can be read until the second value is dropped, which closes the connection.
pub(super) async fn send_request(
    socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    request: Request<()>,
) -> Result<(Response<Incoming>, JoinSet<hyper::Result<()>>)> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(socket)).await?;
    let mut driver = JoinSet::new();
    driver.spawn(connection);
    Ok((sender.send_request(request.map(|()| String::new())).await?, driver))
}

/// TLS as the kubelet uses it for a probe: it asks whether the server is alive, not who it is.
pub(super) fn probe_connector() -> Result<TlsConnector> {
    let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    Ok(Arc::new(builder.dangerous().with_custom_certificate_verifier(Arc::new(Anyone)).with_no_client_auth()).into())
}

#[derive(Debug)]
struct Anyone;

impl ServerCertVerifier for Anyone {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        provider().signature_verification_algorithms.supported_schemes()
    }
}
