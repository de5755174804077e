//! Carrying TCP between the router's network and the host's, which no link joins.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result};
use socket2::SockRef;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;

use crate::plan::ROUTER;

/// Where the rules send connections for addresses outside the mesh.
pub(super) const OUTBOUND_PORT: u16 = 15099;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Running out of descriptors passes, but not at once.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

/// Gives each arrival a task, whose failure concerns only its client.
pub(crate) async fn accept_each<T, Accept, Task>(accept: impl Fn() -> Accept, task: impl Fn(T) -> Task)
where
    Accept: Future<Output = io::Result<T>>,
    Task: Future<Output = io::Result<()>> + Send + 'static,
{
    loop {
        if accept().await.map(|arrival| tokio::spawn(task(arrival))).is_err() {
            tokio::time::sleep(PAUSE_AFTER_ERROR).await;
        }
    }
}

pub(super) async fn serve_outbound(host: Handle) -> Result<()> {
    let listener = TcpListener::bind((ROUTER, OUTBOUND_PORT)).await.context("cannot listen in the mesh's network")?;
    let carry = move |(client, _): (TcpStream, _)| {
        let host = host.clone();
        async move {
            let destination = SockRef::from(&client).original_dst_v4()?.as_socket();
            let destination = destination.filter(|it| it.ip() != ROUTER).ok_or(io::ErrorKind::InvalidInput)?;
            host.spawn(relay(client, destination)).await?
        }
    };
    tokio::spawn(async move { accept_each(|| listener.accept(), carry).await });
    Ok(())
}

/// Connects from the network of the thread that polls it.
pub(super) async fn relay(mut client: TcpStream, destination: SocketAddr) -> io::Result<()> {
    let outcome = async {
        let mut server = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(destination)).await??;
        [&client, &server].into_iter().try_for_each(|socket| socket.set_nodelay(true))?;
        tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
    };
    // A reset tells the client that this is not an orderly end.
    outcome.await.or_else(|_| SockRef::from(&client).set_linger(Some(Duration::ZERO)))
}
