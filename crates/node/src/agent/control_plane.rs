//! Reaching the control plane, and proving to it who calls.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use http::HeaderMap;
use lateen_xds::grpc::{Channel, bearer};
use lateen_xds::{Code, Status};
use rustls::pki_types::ServerName;
use socket2::{SockRef, TcpKeepalive};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::identity::{Certificate, Roots, provider};
use super::{Agent, files};

const DEFAULT_NAME: &str = "istiod.istio-system.svc";
/// For connecting and getting a first answer.
const TIMEOUT: Duration = Duration::from_secs(10);
/// A control plane whose node has vanished says nothing, and a stream would wait for it for ever.
const KEEPALIVE: TcpKeepalive =
    TcpKeepalive::new().with_time(Duration::from_secs(30)).with_interval(Duration::from_secs(5));

pub(super) struct Target {
    address: String,
    name: ServerName<'static>,
    roots_file: PathBuf,
    pub(super) is_plaintext: bool,
}

impl Target {
    pub(super) fn new(address: &str, name: Option<&str>, roots_file: PathBuf) -> Result<Self> {
        let host = address.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map(|(host, _)| host);
        let host = host.with_context(|| format!("the control plane's address {address:?} has no port"))?;
        let is_named = host != "localhost" && matches!(ServerName::try_from(host), Ok(ServerName::DnsName(_)));
        let name = name.unwrap_or(if is_named { host } else { DEFAULT_NAME });
        let name = ServerName::try_from(name.to_owned()).with_context(|| format!("{name:?} is not a server's name"))?;
        Ok(Self { address: address.into(), name, roots_file, is_plaintext: false })
    }
}

/// Whom the agent takes for the control plane.
#[derive(Default)]
pub(super) struct ControlPlane {
    /// The latest trust bundle, and what the file of roots held when it came.
    bundle: Mutex<Option<(Roots, Option<Roots>)>>,
}

impl ControlPlane {
    pub(super) fn trust(&self, bundle: Roots, discovery: &Target) {
        let in_file = Roots::read(&discovery.roots_file).ok();
        *self.bundle.lock().unwrap_or_else(PoisonError::into_inner) = Some((bundle, in_file));
    }

    /// The bundle supersedes the file as it was then, unless the file is for another hierarchy than the mesh's.
    /// A file that has changed since may be newer: it is how an agent that missed a rotation gets back.
    fn roots(&self, target: &Target, mesh: Option<&Roots>) -> Result<Roots> {
        let in_file = Roots::read(&target.roots_file);
        let latest = self.bundle.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let Some((bundle, superseded)) = latest else { return in_file };
        Ok(match in_file {
            Ok(file) if Some(&file) == superseded.as_ref() && mesh.is_some_and(|mesh| mesh.overlaps(&file)) => bundle,
            Ok(file) => bundle.union(&file),
            Err(_) => bundle,
        })
    }
}

/// Connects and makes a call. With both a token and a certificate, it also tries each alone, since one may have
/// lost its worth: the token by expiring, the certificate with its root.
pub(super) async fn call<T, Call: Future<Output = Result<T, Status>>>(
    agent: &Agent,
    target: &Target,
    call: impl Fn(Channel, HeaderMap) -> Call,
) -> Result<T, Status> {
    let mut anonymous = HeaderMap::new();
    anonymous.extend(agent.settings.cluster_id.parse().ok().map(|id| (http::HeaderName::from_static("clusterid"), id)));
    let attempts = async {
        if target.is_plaintext {
            return call(Channel::connect(dial(target).await?).await?, anonymous.clone()).await;
        }
        let roots = agent.control_plane.roots(target, agent.store.first_roots()).map_err(unavailable)?;
        let token = files::read_optional(&agent.settings.token_file).map_err(unavailable)?;
        let token = token.filter(|token| !token.trim().is_empty()).map(|token| bearer(&token)).transpose()?;
        let certificate = valid_certificate(agent);
        let attempt = async |socket, token: Option<&HeaderMap>, certificate: Option<&Arc<Certificate>>| {
            let connector = connector(&roots, certificate).map_err(unavailable)?;
            let channel = Channel::connect(connector.connect(target.name.clone(), socket).await?).await?;
            let mut headers = anonymous.clone();
            headers.extend(token.cloned().unwrap_or_default());
            call(channel, headers).await
        };
        let outcome = attempt(dial(target).await?, token.as_ref(), certificate.as_ref()).await;
        match outcome.as_ref().map_err(|status| status.code).err() {
            _ if token.is_none() || certificate.is_none() => outcome,
            Some(Code::Unavailable) => attempt(dial(target).await?, token.as_ref(), None).await,
            Some(Code::Unauthenticated) => attempt(dial(target).await?, None, certificate.as_ref()).await,
            _ => outcome,
        }
    };
    let outcome = tokio::time::timeout(TIMEOUT, attempts).await;
    let outcome = outcome.unwrap_or_else(|_| Err(Status::new(Code::DeadlineExceeded, "no answer")));
    outcome.map_err(|status| Status::new(status.code, format!("{}: {}", target.address, status.message)))
}

fn valid_certificate(agent: &Agent) -> Option<Arc<Certificate>> {
    let is_valid = |certificate: &Arc<Certificate>| !certificate.remaining().is_zero();
    let provisioned = || {
        let read = Certificate::read(agent.settings.certificates.provisioned.as_ref()?);
        read.inspect_err(|error| tracing::debug!("no provisioned certificate: {error:#}")).ok().map(Arc::new)
    };
    agent.store.current().map(|held| held.certificate.clone()).filter(is_valid).or_else(provisioned).filter(is_valid)
}

async fn dial(target: &Target) -> Result<TcpStream, Status> {
    let socket = TcpStream::connect(&target.address).await?;
    socket.set_nodelay(true)?;
    SockRef::from(&socket).set_tcp_keepalive(&KEEPALIVE)?;
    Ok(socket)
}

fn connector(roots: &Roots, certificate: Option<&Arc<Certificate>>) -> Result<TlsConnector> {
    let builder = rustls::ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    let builder = builder.with_root_certificates(roots.store());
    let mut config = match certificate {
        Some(certificate) => builder.with_client_auth_cert(certificate.chain.clone(), certificate.key.clone_key())?,
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"h2".to_vec()];
    Ok(Arc::new(config).into())
}

fn unavailable(error: anyhow::Error) -> Status {
    Status::new(Code::Unavailable, format!("{error:#}"))
}
