//! HBONE's calling side: connections inside CONNECT streams, which share mutual TLS connections.

use std::{
    collections::BTreeMap,
    io,
    net::{IpAddr, SocketAddr},
    sync::{Arc, Mutex},
    time::Duration,
};

use ::http::{HeaderMap, Request};
use lateen_model::{ClientTls, HBONE_PORT, KeyPair, Pool, Text, Verification};

use super::{
    Link,
    http2::{Http2, MESH_PINGS, Seat},
};
use crate::{
    io::{Carried, Pipe},
    lock,
    tls::{self, Keyring},
    wire::alpn,
};

const IDLE_TIME: Duration = Duration::from_secs(300);
/// A stream that fails before its answer has carried nothing, so it can be tried on another connection.
const MAX_TRIES: usize = 3;

/// The other end of a tunnel.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Far {
    pub(crate) address: IpAddr,
    /// It must prove one of them.
    pub(crate) identities: Vec<Text>,
}

/// What is asked of a tunnel.
pub(crate) struct Passage<'a> {
    pub(crate) far: &'a Far,
    pub(crate) destination: SocketAddr,
    pub(crate) headers: HeaderMap,
    /// It changes with the caller's certificate or roots. Older connections then take no more streams.
    pub(crate) trust: u64,
}

type Berth = tokio::sync::Mutex<Vec<Arc<Http2>>>;

/// Those of one identity.
#[derive(Default)]
pub(crate) struct Tunnels(Mutex<BTreeMap<Far, Arc<Berth>>>);

impl Tunnels {
    pub(crate) async fn open<Dialled: Future<Output = io::Result<Pipe>>>(
        &self,
        passage: Passage<'_>,
        keys: impl Keyring,
        dial: impl Fn(SocketAddr) -> Dialled,
    ) -> io::Result<Pipe> {
        let mut tries = 1..MAX_TRIES;
        loop {
            let seat = self.seat(&passage, keys, &dial).await?;
            let mut head = Request::connect(passage.destination.to_string()).body(()).map_err(io::Error::other)?;
            head.headers_mut().clone_from(&passage.headers);
            match seat.open(head).await {
                Ok((response, send)) if response.status().is_success() => {
                    return Ok(Carried { send, receive: response.into_body(), _hold: Some(Box::new(seat)) }.into());
                }
                Ok((response, _)) => {
                    let message = format!("the tunnel's other end answers {}", response.status());
                    return Err(io::Error::new(io::ErrorKind::ConnectionRefused, message));
                }
                Err(_) if tries.next().is_some() => {}
                Err(_) => return Err(io::Error::new(io::ErrorKind::ConnectionReset, "the tunnel was closed")),
            }
        }
    }

    /// One caller at a time connects, and those behind it share the result.
    async fn seat<Dialled: Future<Output = io::Result<Pipe>>>(
        &self,
        &Passage { far, trust, .. }: &Passage<'_>,
        keys: impl Keyring,
        dial: impl Fn(SocketAddr) -> Dialled,
    ) -> io::Result<Seat> {
        let berth = lock(&self.0).entry(far.clone()).or_default().clone();
        let (mut connections, limits) = (berth.lock().await, Pool::default());
        connections.retain(|it| it.is_usable(&limits, trust));
        if let Some(seat) = connections.iter().find_map(|it| it.seat(&limits)) {
            return Ok(seat);
        }
        let settings = ClientTls {
            key_pair: Some(KeyPair::Mesh),
            verification: Some(Verification { names: far.identities.clone(), ..Verification::default() }),
            ..ClientTls::default()
        };
        let pipe = dial(SocketAddr::new(far.address, HBONE_PORT)).await?;
        let (pipe, handshake) = Box::pin(tls::connect(keys, pipe, &settings, None, &[alpn::HTTP2])).await?;
        let (connection, seat) =
            Box::pin(Http2::start(pipe, Link::new(None, Some(handshake), trust), Some(MESH_PINGS))).await?;
        connections.push(connection);
        Ok(seat)
    }

    pub(crate) fn sweep(&self) {
        lock(&self.0).retain(|_, berth| {
            let is_wanted = Arc::strong_count(berth) > 1;
            let Ok(mut connections) = berth.try_lock() else { return true };
            connections.retain(|it| it.is_usable(&Pool::default(), 0) && it.idle_time() < IDLE_TIME);
            is_wanted || !connections.is_empty()
        });
    }
}
