//! The DNS proxy: it answers for the mesh's names, and forwards the rest.

mod forward;
mod message;
mod names;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use socket2::{Domain, Socket, Type};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::task::JoinSet;
use tokio::time::timeout;

pub(super) use names::{Found, Names, find};

use super::settings::Dns;
use super::{Agent, serve};
use forward::{forward, read_framed, write_framed};
use message::{Query, Transport};

const MAX_UDP_QUERY_BYTES: usize = 4096;
const TCP_IDLE: Duration = Duration::from_secs(10);

/// The pod that asks.
pub(super) trait Scope: Send + Sync + 'static {
    fn settings(&self) -> Option<&Dns>;
    fn find<'n>(&self, name: &'n str) -> Option<Found<'n>>;
    /// One that does not block, for asking a name server.
    fn socket(&self, domain: Domain, kind: Type) -> io::Result<Socket>;
}

impl Scope for Agent {
    fn settings(&self) -> Option<&Dns> {
        self.settings.dns.as_ref()
    }

    fn find<'n>(&self, name: &'n str) -> Option<Found<'n>> {
        self.names.borrow().as_ref()?.find(name)
    }

    fn socket(&self, domain: Domain, kind: Type) -> io::Result<Socket> {
        Socket::new(domain, kind.nonblocking(), None)
    }
}

pub(super) fn start(agent: &Arc<Agent>, services: &mut JoinSet<()>) -> Result<()> {
    for (index, address) in agent.settings.dns.iter().flat_map(|dns| &dns.addresses).enumerate() {
        match bind(*address) {
            Ok((udp, tcp)) => serve(agent.clone(), udp, tcp, services),
            Err(error) if index > 0 => tracing::debug!(%error, %address, "not serving DNS here"),
            Err(error) => return Err(error).with_context(|| format!("cannot serve DNS on {address}")),
        }
    }
    Ok(())
}

pub(super) fn serve(scope: Arc<dyn Scope>, udp: UdpSocket, tcp: TcpListener, tasks: &mut JoinSet<()>) {
    tasks.spawn(serve_udp(scope.clone(), Arc::new(udp)));
    let task = move |(stream, _)| serve_tcp(scope.clone(), stream);
    tasks.spawn(async move { serve::each(|| tcp.accept(), task).await });
}

fn bind(address: SocketAddr) -> io::Result<(UdpSocket, TcpListener)> {
    let udp = std::net::UdpSocket::bind(address)?;
    udp.set_nonblocking(true)?;
    Ok((UdpSocket::from_std(udp)?, serve::bind_tcp(address)?))
}

async fn serve_udp(scope: Arc<dyn Scope>, socket: Arc<UdpSocket>) {
    let receive = || async {
        let mut query = Vec::with_capacity(MAX_UDP_QUERY_BYTES);
        let (_, client) = socket.recv_buf_from(&mut query).await?;
        Ok((query, client))
    };
    let task = |(query, client): (Vec<u8>, SocketAddr)| {
        let (scope, socket) = (scope.clone(), socket.clone());
        async move {
            if let Some(response) = resolve(&*scope, &query, Transport::Udp).await {
                // A client that gets nothing asks again.
                let _ = socket.send_to(&response, client).await;
            }
        }
    };
    serve::each(receive, task).await;
}

async fn serve_tcp(scope: Arc<dyn Scope>, mut stream: TcpStream) {
    while let Ok(Ok(query)) = timeout(TCP_IDLE, read_framed(&mut stream)).await
        && let Some(response) = resolve(&*scope, &query, Transport::Tcp).await
        && let Ok(Ok(())) = timeout(TCP_IDLE, write_framed(&mut stream, &response)).await
    {}
}

async fn resolve(scope: &dyn Scope, message: &[u8], transport: Transport) -> Option<Vec<u8>> {
    let settings = scope.settings().filter(|_| message::is_query(message))?;
    let query = Query::parse(message);
    let local = query
        .as_ref()
        .filter(|query| query.asks_for_addresses())
        .and_then(|query| Some(query.answer(&scope.find(&query.name)?, transport)));
    match local {
        Some(answer) => Some(answer),
        None => forward(scope, settings, message, transport).await.or_else(|| Some(query?.failure())),
    }
}
