//! Making a connection to a member.

use std::{
    io,
    net::{IpAddr, SocketAddr},
    sync::atomic::{AtomicU64, Ordering},
    time::{Duration, Instant},
};

use ::http::HeaderMap;
use lateen_model::{ClientTls, Discovery, Hbone, Keepalive, Pool, Text, Upstream, UpstreamTls};
use socket2::{SockRef, TcpKeepalive};
use tokio::{
    io::AsyncWriteExt,
    net::{TcpSocket, TcpStream, UnixStream},
};

use super::{Far, Member, Passage, Wish};
use crate::{
    Shared,
    io::{Pipe, Place, system},
    telemetry::{Acquaintance, Introduction, Spelling},
    tls::{self, Handshake},
    wire::{alpn, proxy_protocol},
};

/// What capture rules look for on a transparent connection, so that its replies come back through the proxy.
const TRANSPARENT_MARK: u32 = 1337;
/// How long an address is tried while the member has another.
const ALTERNATE_DELAY: Duration = Duration::from_millis(300);

/// What is known of a connection.
pub(crate) struct Link {
    pub(crate) id: u64,
    pub(crate) local: Option<SocketAddr>,
    pub(crate) handshake: Option<Handshake>,
    pub(super) acquaintance: Acquaintance,
    opened: Instant,
    trust: u64,
}

impl Link {
    pub(super) fn new(local: Option<SocketAddr>, handshake: Option<Handshake>, trust: u64) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Self { id, local, handshake, acquaintance: Acquaintance::default(), opened: Instant::now(), trust }
    }

    pub(super) fn protocol(&self) -> Option<&'static [u8]> {
        self.handshake.as_ref()?.protocol
    }

    /// Whether it may be given more work after `requests`. A change of certificates calls for a new handshake.
    pub(super) fn is_fit(&self, pool: &Pool, requests: u32, trust: u64) -> bool {
        (self.handshake.is_none() || self.trust >= trust)
            && pool.max_requests_per_connection.is_none_or(|limit| limit == 0 || requests < limit)
            && pool.max_connection_age.is_none_or(|limit| limit.is_zero() || self.opened.elapsed() < limit)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Http1,
    Http2,
    /// HTTP/1 on a connection of its own.
    Upgrade,
    Stream,
}

/// Everything that makes one connection to a member differ from another.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Manner {
    pub(super) purpose: Purpose,
    requested_host: Option<Text>,
    transparent_source: Option<IpAddr>,
    /// For a PROXY header.
    caller: Option<(SocketAddr, SocketAddr)>,
}

pub(super) struct Dial<'a> {
    pub(super) shared: &'a Shared,
    pub(super) spec: &'a Upstream,
    pub(super) member: &'a Member,
    pub(super) manner: Manner,
    introduction: Option<&'a Introduction>,
}

fn tls_settings<'a>(spec: &'a Upstream, member: &Member) -> Option<&'a ClientTls> {
    spec.tls.toward(member.mutual_tls).filter(|_| member.hbone.is_none() || !spec.tls.is_mesh())
}

impl<'a> Dial<'a> {
    pub(super) fn new(spec: &'a Upstream, member: &'a Member, wish: &'a Wish, purpose: Purpose) -> Self {
        let caller = wish.caller;
        let by_host = tls_settings(spec, member).is_some_and(|tls| tls.server_name.is_none());
        let manner = Manner {
            purpose,
            requested_host: wish.host.as_ref().filter(|_| by_host && purpose != Purpose::Stream).cloned(),
            transparent_source: (wish.is_transparent && matches!(spec.discovery, Discovery::Dialled { .. }))
                .then_some(caller.source.ip()),
            caller: spec.proxy_protocol.map(|_| (caller.remote, caller.destination)),
        };
        Self { shared: wish.shared, spec, member, manner, introduction: wish.introduction }
    }

    pub(super) fn is_in_mesh(&self) -> bool {
        tls_settings(self.spec, self.member).is_some() && !matches!(self.spec.tls, UpstreamTls::Originate(_))
    }

    pub(super) fn reaches_proxy(&self) -> bool {
        self.member.mutual_tls && self.member.hbone.is_none() || self.is_in_mesh()
    }

    /// Whether the connection may turn out to be one that calls can share.
    pub(super) fn may_share(&self) -> bool {
        match self.manner.purpose {
            Purpose::Http2 => true,
            Purpose::Upgrade => false,
            Purpose::Http1 if self.spec.preserve_header_case => false,
            Purpose::Http1 | Purpose::Stream => self.is_in_mesh() && self.manner.caller.is_none(),
        }
    }

    fn protocols(&self) -> &'static [&'static [u8]] {
        let ours = usize::from(!self.may_share());
        match self.manner.purpose {
            Purpose::Http2 if self.is_in_mesh() => &[alpn::MESH_HTTP2, alpn::MESH, alpn::HTTP2],
            Purpose::Http2 => &[alpn::HTTP2],
            _ if !self.is_in_mesh() => &[],
            Purpose::Stream => &[alpn::TUNNEL, alpn::PEER_EXCHANGE, alpn::MESH][ours..],
            Purpose::Http1 | Purpose::Upgrade => {
                &[alpn::SHARED_HTTP1, alpn::MESH_HTTP1, alpn::MESH, alpn::HTTP1][ours..]
            }
        }
    }

    pub(super) async fn connect(&self) -> io::Result<(Pipe, Link)> {
        let trust = self.shared.config.borrow().trust;
        let mut pipe = self.reach_any().await?;
        let local = pipe.plain_socket().and_then(|socket| socket.local_addr().ok());
        if let Some((version, (source, destination))) = self.spec.proxy_protocol.zip(self.manner.caller) {
            pipe.write_all(&proxy_protocol::write(version, source, destination)).await?;
        }
        let mut handshake = None;
        if let Some(settings) = tls_settings(self.spec, self.member) {
            let host = self.manner.requested_host.as_ref();
            let secured = tls::connect(self.shared, pipe, settings, host, self.protocols()).await?;
            (pipe, handshake) = (secured.0, Some(secured.1));
        }
        Ok((pipe, Link::new(local, handshake, trust)))
    }

    /// The member's other addresses are tried when the first fails or is slow.
    async fn reach_any(&self) -> io::Result<Pipe> {
        if self.member.alternates.is_empty() {
            return self.reach(&self.member.place).await;
        }
        let mut first = std::pin::pin!(self.reach(&self.member.place));
        let others = async {
            for place in &self.member.alternates {
                if let Ok(pipe) = self.reach(place).await {
                    return Some(pipe);
                }
            }
            None
        };
        match tokio::time::timeout(ALTERNATE_DELAY, &mut first).await {
            Ok(Ok(pipe)) => Ok(pipe),
            Ok(Err(error)) => others.await.ok_or(error),
            Err(_) => tokio::select! {
                Ok(pipe) = first => Ok(pipe),
                Some(pipe) = others => Ok(pipe),
                else => Err(io::ErrorKind::HostUnreachable.into()),
            },
        }
    }

    async fn reach(&self, place: &Place) -> io::Result<Pipe> {
        match (place, &self.member.hbone) {
            (Place::Ip(address), Some(hbone)) => Box::pin(self.tunnel(*address, hbone)).await,
            (Place::Ip(address), None) => self.reach_ip(*address).await.map(Pipe::from),
            (Place::Unix(_), _) => UnixStream::connect(place.unix_path()).await.map(Pipe::from),
        }
    }

    async fn tunnel(&self, address: SocketAddr, Hbone { identity, destination }: &Hbone) -> io::Result<Pipe> {
        let (mut headers, trust) = (HeaderMap::new(), self.shared.config.borrow().trust);
        self.introduction.inspect(|it| it.add_to(&mut headers, Spelling::Baggage));
        let far = &Far { address: address.ip(), identities: vec![identity.clone()] };
        let passage = Passage { far, destination: destination.unwrap_or(address), headers, trust };
        self.shared
            .tunnels
            .open(passage, self.shared, |far| async move { self.reach_ip(far).await.map(Pipe::from) })
            .await
    }

    async fn reach_ip(&self, address: SocketAddr) -> io::Result<TcpStream> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_nodelay(true)?;
        let fits = |ip: &IpAddr| ip.is_ipv4() == address.is_ipv4();
        let foreign = self.manner.transparent_source.filter(fits);
        if foreign.is_some() {
            system::make_transparent(&socket)?;
        }
        if let Some(mark) = foreign.map(|_| TRANSPARENT_MARK).or(self.shared.options.socket_mark) {
            SockRef::from(&socket).set_mark(mark)?;
        }
        if let Some(source) = foreign.or(self.spec.sources.iter().copied().find(fits)) {
            system::defer_port_choice(&socket)?;
            socket.bind(SocketAddr::new(source, 0))?;
        }
        if let Some(Keepalive { probes, idle, interval }) = self.spec.pool.keepalive {
            let whole = |time: Option<Duration>| time.filter(|time| time.as_secs() > 0);
            let keepalive = TcpKeepalive::new();
            let keepalive = whole(idle).into_iter().fold(keepalive, TcpKeepalive::with_time);
            let keepalive = whole(interval).into_iter().fold(keepalive, TcpKeepalive::with_interval);
            let keepalive = probes.filter(|count| *count > 0).into_iter().fold(keepalive, TcpKeepalive::with_retries);
            SockRef::from(&socket).set_tcp_keepalive(&keepalive)?;
        }
        socket.connect(address).await
    }
}
