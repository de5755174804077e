//! A small HTTP client for URLs that others choose.

mod guard;
mod url;

use std::io;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::StatusCode;
use http::header::{ACCEPT, HOST, LOCATION, USER_AGENT};
use http_body_util::{BodyExt, Empty, LengthLimitError, Limited};
use hyper_util::rt::TokioIo;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, lookup_host};
use tokio::task::JoinSet;
use tokio::time::timeout;

pub(crate) use url::Url;

const MAX_BODY_BYTES: usize = 1 << 20;
const MAX_REDIRECTS: usize = 5;
/// For an address that is not a host's last, so that one without a route leaves time for the others.
const DIAL_TIMEOUT: Duration = Duration::from_secs(2);
/// Where Debian and Alpine, Red Hat, SUSE and the BSDs keep their roots.
const SYSTEM_ROOTS: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

/// It never quotes a response.
#[derive(Debug, thiserror::Error)]
pub enum HttpError {
    #[error("the URL is not http or https, or has credentials")]
    BadUrl,
    #[error("an https URL led to an http one")]
    Downgrade,
    #[error("{address} is refused, as a {kind} address")]
    Forbidden { address: IpAddr, kind: &'static str },
    #[error("there were over {MAX_REDIRECTS} redirects")]
    Redirects,
    #[error("the answer was {0}")]
    Status(StatusCode),
    #[error("the body has over {MAX_BODY_BYTES} bytes")]
    TooLarge,
    #[error("there was no answer in time")]
    Timeout,
    #[error("cannot read trusted roots from {}", .0.display())]
    NoRoots(PathBuf),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub(crate) struct Client {
    pub(crate) allow_loopback: bool,
    /// Takes the place of the system's roots.
    pub(crate) roots_file: Option<PathBuf>,
}

enum Answer {
    Body(Bytes),
    Redirect(Url),
}

impl Client {
    /// The body, and the URL that finally gave it. The caller limits the time.
    pub(crate) async fn get(&self, mut url: Url) -> Result<(Url, Bytes), HttpError> {
        for _ in 0..=MAX_REDIRECTS {
            let socket = self.dial(&url).await?;
            let answer = if url.secure {
                exchange(self.secure(socket, &url).await?, &url).await
            } else {
                exchange(socket, &url).await
            };
            match answer? {
                Answer::Body(body) => return Ok((url, body)),
                Answer::Redirect(next) => url = next,
            }
        }
        Err(HttpError::Redirects)
    }

    /// Dials the very address that it checked, so that a second look-up cannot change it.
    async fn dial(&self, url: &Url) -> Result<TcpStream, HttpError> {
        let mut addresses = lookup_host((url.host(), url.port())).await?.peekable();
        let mut failure = io::Error::from(io::ErrorKind::HostUnreachable).into();
        while let Some(address) = addresses.next() {
            if let Some(kind) = guard::forbidden(address.ip(), self.allow_loopback) {
                failure = HttpError::Forbidden { address: address.ip(), kind };
                continue;
            }
            let patience = if addresses.peek().is_some() { DIAL_TIMEOUT } else { Duration::MAX };
            match timeout(patience, TcpStream::connect(address)).await {
                Ok(Ok(socket)) => return Ok(socket),
                Ok(Err(error)) => failure = error.into(),
                Err(_) => failure = HttpError::Timeout,
            }
        }
        Err(failure)
    }

    /// Reads the roots anew, so that an update to them needs no restart.
    async fn secure(
        &self,
        socket: TcpStream,
        url: &Url,
    ) -> Result<tokio_rustls::client::TlsStream<TcpStream>, HttpError> {
        let file = self.roots_file.clone();
        let roots = tokio::task::spawn_blocking(|| read_roots(file)).await.map_err(io::Error::other)??;
        let config = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let name = ServerName::try_from(url.host().to_owned()).map_err(|_| HttpError::BadUrl)?;
        Ok(tokio_rustls::TlsConnector::from(Arc::new(config)).connect(name, socket).await?)
    }
}

fn read_roots(file: Option<PathBuf>) -> Result<RootCertStore, HttpError> {
    let system = || SYSTEM_ROOTS.into_iter().find(|path| Path::new(path).exists()).unwrap_or(SYSTEM_ROOTS[0]).into();
    let file = file.unwrap_or_else(system);
    let text = std::fs::read(&file).unwrap_or_default();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(&text).flatten());
    if roots.is_empty() { Err(HttpError::NoRoots(file)) } else { Ok(roots) }
}

async fn exchange(
    socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    url: &Url,
) -> Result<Answer, HttpError> {
    let request = http::Request::get(&url.target)
        .header(HOST, url.authority.as_str())
        .header(ACCEPT, "application/json, application/jwk-set+json")
        .header(USER_AGENT, "lateen")
        .body(Empty::<Bytes>::new())
        .map_err(|_| HttpError::BadUrl)?;
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(socket)).await.map_err(io::Error::other)?;
    // Dropping it closes the connection.
    let mut driver = JoinSet::new();
    driver.spawn(connection);
    let (head, body) = sender.send_request(request).await.map_err(io::Error::other)?.into_parts();
    match (head.status, head.headers.get(LOCATION).and_then(|value| value.to_str().ok())) {
        (StatusCode::OK, _) => match Limited::new(body, MAX_BODY_BYTES).collect().await {
            Ok(body) => Ok(Answer::Body(body.to_bytes())),
            Err(error) if error.is::<LengthLimitError>() => Err(HttpError::TooLarge),
            Err(error) => Err(io::Error::other(error).into()),
        },
        (status, Some(location)) if status.is_redirection() => url.follow(location).map(Answer::Redirect),
        (status, _) => Err(HttpError::Status(status)),
    }
}
