//! The DNS proxy: it answers for the mesh's names, and forwards the rest.

mod forward;
mod message;
mod names;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::task::JoinSet;
use tokio::time::timeout;

pub(super) use names::Names;

use super::{Agent, serve};
use forward::{forward, read_framed, write_framed};
use message::{Query, Transport};

const MAX_UDP_QUERY_BYTES: usize = 4096;
const TCP_IDLE: Duration = Duration::from_secs(10);

pub(super) fn start(agent: &Arc<Agent>, services: &mut JoinSet<()>) -> Result<()> {
    for (index, address) in agent.settings.dns.iter().flat_map(|dns| &dns.addresses).enumerate() {
        match bind(*address) {
            Ok((udp, tcp)) => {
                services.spawn(serve_udp(agent.clone(), Arc::new(udp)));
                let agent = agent.clone();
                let task = move |(stream, _)| serve_tcp(agent.clone(), stream);
                services.spawn(async move { serve::each(|| tcp.accept(), task).await });
            }
            Err(error) if index > 0 => tracing::debug!(%error, %address, "not serving DNS here"),
            Err(error) => return Err(error).with_context(|| format!("cannot serve DNS on {address}")),
        }
    }
    Ok(())
}

fn bind(address: SocketAddr) -> io::Result<(UdpSocket, TcpListener)> {
    let udp = std::net::UdpSocket::bind(address)?;
    udp.set_nonblocking(true)?;
    Ok((UdpSocket::from_std(udp)?, serve::bind_tcp(address)?))
}

async fn serve_udp(agent: Arc<Agent>, socket: Arc<UdpSocket>) {
    let receive = || async {
        let mut query = Vec::with_capacity(MAX_UDP_QUERY_BYTES);
        let (_, client) = socket.recv_buf_from(&mut query).await?;
        Ok((query, client))
    };
    let task = |(query, client): (Vec<u8>, SocketAddr)| {
        let (agent, socket) = (agent.clone(), socket.clone());
        async move {
            if let Some(response) = resolve(&agent, &query, Transport::Udp).await {
                // A client that gets nothing asks again.
                let _ = socket.send_to(&response, client).await;
            }
        }
    };
    serve::each(receive, task).await;
}

async fn serve_tcp(agent: Arc<Agent>, mut stream: TcpStream) {
    while let Ok(Ok(query)) = timeout(TCP_IDLE, read_framed(&mut stream)).await
        && let Some(response) = resolve(&agent, &query, Transport::Tcp).await
        && let Ok(Ok(())) = timeout(TCP_IDLE, write_framed(&mut stream, &response)).await
    {}
}

async fn resolve(agent: &Agent, message: &[u8], transport: Transport) -> Option<Vec<u8>> {
    let settings = agent.settings.dns.as_ref().filter(|_| message::is_query(message))?;
    let query = Query::parse(message);
    let local = query.as_ref().filter(|query| query.asks_for_addresses()).and_then(|query| {
        let names = agent.names.borrow();
        Some(query.answer(&names.as_ref()?.find(&query.name)?, transport))
    });
    match local {
        Some(answer) => Some(answer),
        None => forward(settings, message, transport).await.or_else(|| Some(query?.failure())),
    }
}
