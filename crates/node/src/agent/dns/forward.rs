//! Asking the pod's name servers.

use std::io;
use std::net::{IpAddr, SocketAddr};

use socket2::{Domain, Socket, Type};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream, UdpSocket};
use tokio::task::JoinSet;

use super::Scope;
use super::message::{self, Transport};
use crate::agent::settings::Dns;

const PORT: u16 = 53;

/// The first useful response, or else the last that came. A truncated one makes the client ask again over TCP.
pub(super) async fn forward(scope: &dyn Scope, settings: &Dns, query: &[u8], transport: Transport) -> Option<Vec<u8>> {
    let servers = &settings.resolver.servers;
    let mut last = None;
    for batch in servers.chunks(if settings.asks_in_parallel { servers.len().max(1) } else { 1 }) {
        let ask = |ip: &IpAddr| {
            let (server, kind) =
                ((*ip, PORT).into(), if transport == Transport::Tcp { Type::STREAM } else { Type::DGRAM });
            // A socket for each query gives it a port that is hard to guess.
            let socket = scope.socket(Domain::for_address(server), kind);
            tokio::time::timeout(settings.timeout, ask(socket, server, query.into(), transport))
        };
        let mut pending: JoinSet<_> = batch.iter().map(ask).collect();
        while let Some(outcome) = pending.join_next().await {
            match outcome {
                Ok(Ok(Ok(response))) if !message::is_failure(&response) => return Some(response),
                Ok(Ok(Ok(response))) => last = Some(response),
                failure => tracing::debug!(?failure, "a name server has not answered"),
            }
        }
    }
    last
}

async fn ask(
    socket: io::Result<Socket>,
    server: SocketAddr,
    query: Vec<u8>,
    transport: Transport,
) -> io::Result<Vec<u8>> {
    if transport == Transport::Tcp {
        let mut stream = TcpSocket::from_std_stream(socket?.into()).connect(server).await?;
        write_framed(&mut stream, &query).await?;
        return read_framed(&mut stream).await;
    }
    let socket = UdpSocket::from_std(socket?.into())?;
    socket.connect(server).await?;
    socket.send(&query).await?;
    let mut response = Vec::with_capacity(u16::MAX.into());
    while !message::responds_to(&response, &query) {
        response.clear();
        socket.recv_buf(&mut response).await?;
    }
    Ok(response)
}

pub(super) async fn read_framed(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut message = vec![0; stream.read_u16().await?.into()];
    stream.read_exact(&mut message).await?;
    Ok(message)
}

pub(super) async fn write_framed(stream: &mut TcpStream, message: &[u8]) -> io::Result<()> {
    let length = u16::try_from(message.len()).map_err(io::Error::other)?;
    stream.write_all(&[&length.to_be_bytes(), message].concat()).await
}
