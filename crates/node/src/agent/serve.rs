//! Listening, for all of the agent's servers.

use std::net::SocketAddr;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use h2::server::SendResponse;
use lateen_xds::grpc::{self, Frame, Reader};
use lateen_xds::{Code, Status};
use tokio::net::{TcpListener, UnixListener, UnixStream};
use tokio::task::JoinSet;

use super::authority;

pub(super) const OWNER_ONLY: u32 = 0o600;
pub(super) const EVERYONE: u32 = 0o666;
/// For each socket. More wait in the kernel's queue.
const MAX_TASKS: usize = 1024;
/// Envoy opens a stream for each secret.
const MAX_STREAMS: u32 = 10_000;
const MAX_REQUEST_BYTES: usize = 32 << 20;
const MENDED_BYTES: usize = 32 << 10;
/// Accepting fails while the process is out of descriptors, and would at once fail again.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub(super) fn bind_unix(path: &Path, mode: u32) -> Result<UnixListener> {
    let bind = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        if fs::symlink_metadata(path).is_ok_and(|found| found.file_type().is_socket()) {
            ensure!(std::os::unix::net::UnixStream::connect(path).is_err(), "another process serves it");
            fs::remove_file(path)?;
        }
        let listener = UnixListener::bind(path)?;
        fs::set_permissions(path, fs::Permissions::from_mode(mode))?;
        Ok(listener)
    };
    bind().with_context(|| format!("cannot listen on {}", path.display()))
}

pub(super) fn bind_tcp(address: SocketAddr) -> io::Result<TcpListener> {
    let listener = std::net::TcpListener::bind(address)?;
    listener.set_nonblocking(true)?;
    TcpListener::from_std(listener)
}

/// Runs a task for whatever `accept` yields, for ever. The tasks end when this is dropped.
pub(super) async fn each<T, Accepted, Task>(accept: impl Fn() -> Accepted, task: impl Fn(T) -> Task)
where
    Accepted: Future<Output = io::Result<T>>,
    Task: Future<Output = ()> + Send + 'static,
{
    let mut tasks = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = tasks.join_next() => {}
            accepted = accept(), if tasks.len() < MAX_TASKS => match accepted {
                Ok(accepted) => drop(tasks.spawn(task(accepted))),
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a client");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            },
        }
    }
}

/// A gRPC stream, as its server has it.
pub(super) struct Stream {
    pub(super) method: String,
    pub(super) requests: Reader,
    pub(super) responses: h2::SendStream<Frame>,
}

impl Stream {
    pub(super) fn end(mut self, outcome: Result<(), Status>) {
        let status = outcome.err().unwrap_or_else(|| Status::new(Code::Ok, ""));
        // This fails only if the caller has already gone.
        let _ = self.responses.send_trailers(status.to_trailers());
    }
}

/// Serves the streaming gRPC calls of a Unix socket.
pub(super) async fn streams<Task>(listener: UnixListener, task: impl Fn(Stream) -> Task + Clone + Send + 'static)
where
    Task: Future<Output = ()> + Send + 'static,
{
    each(|| listener.accept(), move |(socket, _)| connection(socket, task.clone())).await;
}

async fn connection<Task>(socket: UnixStream, task: impl Fn(Stream) -> Task)
where
    Task: Future<Output = ()> + Send + 'static,
{
    let ((incoming, outgoing), (mended, mending)) = (socket.into_split(), tokio::io::duplex(MENDED_BYTES));
    let mut tasks = JoinSet::new();
    // However it ends, the connection sees its input close.
    tasks.spawn(async { authority::copy_mended(incoming, mending).await.unwrap_or_default() });
    let socket = tokio::io::join(mended, outgoing);
    let handshake = h2::server::Builder::new().max_concurrent_streams(MAX_STREAMS).handshake(socket);
    let Ok(mut connection) = handshake.await else { return };
    while let Some(Ok((request, respond))) = connection.accept().await {
        while tasks.try_join_next().is_some() {}
        if let Some(stream) = open(request, respond) {
            tasks.spawn(task(stream));
        }
    }
}

fn open(request: http::Request<h2::RecvStream>, mut respond: SendResponse<Frame>) -> Option<Stream> {
    let responses = respond.send_response(grpc::response_head(), false).ok()?;
    let method = request.uri().path().to_owned();
    Some(Stream { method, requests: Reader::new(request.into_body(), MAX_REQUEST_BYTES), responses })
}
