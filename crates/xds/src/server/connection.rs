//! One HTTP/2 connection.

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use h2::server::Connection;
use rustls::ServerConfig;
use rustls::pki_types::CertificateDer;
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::Server;
use super::metrics::Counted;
use crate::grpc::{self, Code, Frame, Status};

trait Socket: tokio::io::AsyncRead + tokio::io::AsyncWrite + Send + Unpin {}

impl<T: tokio::io::AsyncRead + tokio::io::AsyncWrite + Send + Unpin> Socket for T {}

type Cork = lateen_cork::Cork<Box<dyn Socket>>;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const PING_INTERVAL: Duration = Duration::from_secs(30);
/// Envoy answers pings on the thread that applies configuration, which a large update can occupy for long.
const PING_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_STREAMS: u32 = 128;
/// A call may be at work for a while after its stream was reset, so the limit on streams does not bound them.
const MAX_CALLS: usize = 2 * MAX_STREAMS as usize;
const MAX_HEADER_BYTES: u32 = 64 * 1024;
/// Lets a long list of names arrive in one go, so that its first part does not sit in memory for a round trip.
const WINDOW: u32 = 1 << 20;

/// Its sender is dropped at shutdown.
pub(super) type Stopping = watch::Receiver<()>;

/// Who is at the other end.
#[derive(Clone)]
pub(super) struct Caller {
    pub(super) address: SocketAddr,
    /// `None` on a plaintext port.
    pub(super) certificates: Option<Certificates>,
}

type Certificates = Arc<[CertificateDer<'static>]>;

pub(super) async fn serve(
    server: Server,
    socket: TcpStream,
    address: SocketAddr,
    tls: Option<Arc<ServerConfig>>,
    mut stopping: Stopping,
) {
    let _counted = Counted::new(&server.shared.metrics.connections);
    // Boxed, so that the task does not keep the handshake's size for life.
    let opened = tokio::select! {
        opened = Box::pin(timeout(HANDSHAKE_TIMEOUT, handshake(socket, tls))) => opened,
        _ = stopping.changed() => return,
    };
    let (mut connection, cork, certificates) = match opened {
        Ok(Ok(opened)) => opened,
        Ok(Err(error)) => return tracing::debug!(%address, %error, "an xDS handshake failed"),
        Err(_) => return tracing::debug!(%address, "an xDS handshake timed out"),
    };
    let caller = Caller { address, certificates };
    let mut calls = JoinSet::new();
    let outcome = cork.drive(accept_calls(&server, &mut connection, &caller, &mut calls, stopping)).await;
    if let Err(error) = outcome.map_err(Status::from).flatten() {
        tracing::debug!(%address, %error, "an xDS connection broke");
    }
    calls.shutdown().await;
}

async fn handshake(
    socket: TcpStream,
    tls: Option<Arc<ServerConfig>>,
) -> Result<(Connection<Cork, Frame>, Cork, Option<Certificates>), Status> {
    socket.set_nodelay(true)?;
    let (socket, certificates): (Box<dyn Socket>, _) = match tls {
        None => (Box::new(socket), None),
        Some(config) => {
            let socket = tokio_rustls::TlsAcceptor::from(config).accept(socket).await?;
            let certificates = socket.get_ref().1.peer_certificates().unwrap_or_default().into();
            (Box::new(socket), Some(certificates))
        }
    };
    let cork = Cork::new(socket);
    let handshake = h2::server::Builder::new()
        .initial_window_size(WINDOW)
        .initial_connection_window_size(WINDOW)
        .max_concurrent_streams(MAX_STREAMS)
        .max_header_list_size(MAX_HEADER_BYTES)
        .handshake(cork.clone());
    Ok((cork.drive(handshake).await??, cork, certificates))
}

async fn accept_calls(
    server: &Server,
    connection: &mut Connection<Cork, Frame>,
    caller: &Caller,
    calls: &mut JoinSet<()>,
    stopping: Stopping,
) -> Result<(), Status> {
    let mut silence = pin!(keep_alive(connection.ping_pong()));
    let mut own_stopping = stopping.clone();
    let mut stop = pin!(own_stopping.changed());
    let mut stopped = false;
    loop {
        // The connection comes last, to send at once whatever the other branches have queued.
        tokio::select! {
            biased;
            status = &mut silence => return Err(status),
            _ = &mut stop, if !stopped => {
                stopped = true;
                connection.graceful_shutdown();
            }
            Some(_) = calls.join_next() => {}
            call = connection.accept() => {
                let Some((request, mut respond)) = call.transpose()? else { return Ok(()) };
                if calls.len() < MAX_CALLS {
                    calls.spawn(super::calls::serve(server.clone(), request, respond, caller.clone(), stopping.clone()));
                } else {
                    grpc::refuse(&mut respond, &Status::new(Code::ResourceExhausted, "too many calls at once"));
                }
            }
        }
    }
}

/// Returns when the peer no longer answers.
async fn keep_alive(pings: Option<h2::PingPong>) -> Status {
    let Some(mut pings) = pings else { return std::future::pending().await };
    loop {
        sleep(PING_INTERVAL).await;
        if !matches!(timeout(PING_TIMEOUT, pings.ping(h2::Ping::opaque())).await, Ok(Ok(_))) {
            return Status::new(Code::Unavailable, "the peer does not answer pings");
        }
    }
}
