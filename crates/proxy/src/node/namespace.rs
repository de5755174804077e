//! Sockets in a pod's network namespace.

use std::{
    fs::File,
    io,
    net::{IpAddr, SocketAddr},
    os::{
        fd::{AsFd, OwnedFd},
        unix::fs::MetadataExt,
    },
    sync::Arc,
    time::Duration,
};

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use socket2::{Domain, Socket, TcpKeepalive, Type};
use tokio::net::TcpSocket;

use crate::io::{Pipe, system};

/// The proxy cannot tell an idle connection from one whose peer has vanished, and has no idle limit.
const KEEPALIVE: TcpKeepalive =
    TcpKeepalive::new().with_time(Duration::from_secs(180)).with_interval(Duration::from_secs(20));

#[derive(Clone)]
pub struct Namespace {
    pod: Arc<File>,
    home: Arc<File>,
    mark: u32,
}

impl Namespace {
    pub(super) fn new(pod: OwnedFd, mark: u32) -> io::Result<Self> {
        Ok(Self { pod: Arc::new(pod.into()), home: Arc::new(File::open("/proc/thread-self/ns/net")?), mark })
    }

    pub fn is(&self, other: &OwnedFd) -> bool {
        let (own, other) = (self.pod.metadata(), rustix::fs::fstat(other));
        own.is_ok_and(|own| other.is_ok_and(|other| (own.dev(), own.ino()) == (other.st_dev, other.st_ino)))
    }

    /// It does not block, and the pod's capture rules let it through.
    pub fn socket(&self, domain: Domain, kind: Type) -> io::Result<Socket> {
        let enter = |namespace: &File| move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network));
        // A socket stays in the namespace that its thread was in as it made it.
        enter(&self.pod)?;
        let socket = Socket::new(domain, kind.nonblocking(), None);
        if let Err(error) = enter(&self.home) {
            tracing::error!(%error, "a thread cannot leave a pod's namespace, and would make others' sockets there");
            std::process::abort();
        }
        socket.and_then(|socket| socket.set_mark(self.mark).map(|()| socket))
    }

    /// A proxy that takes this one's place can listen beside it.
    pub fn bind(&self, address: SocketAddr, kind: Type) -> io::Result<Socket> {
        let socket = self.socket(Domain::for_address(address), kind)?;
        socket.set_reuse_address(true)?;
        socket.set_reuse_port(true)?;
        if address.is_ipv6() {
            socket.set_only_v6(true)?;
        }
        socket.bind(&address.into())?;
        if kind == Type::STREAM {
            // Accepted sockets inherit these.
            tune(&socket)?;
            socket.listen(crate::listen::BACKLOG)?;
        }
        Ok(socket)
    }

    /// With a `source`, the connection seems to come from that address.
    pub(super) async fn connect(&self, destination: SocketAddr, source: Option<IpAddr>) -> io::Result<Pipe> {
        let socket = self.socket(Domain::for_address(destination), Type::STREAM)?;
        tune(&socket)?;
        if let Some(source) = source.filter(|it| it.is_ipv4() == destination.is_ipv4()) {
            system::make_transparent(&socket)?;
            system::defer_port_choice(&socket)?;
            socket.bind(&SocketAddr::new(source, 0).into())?;
        }
        TcpSocket::from_std_stream(socket.into()).connect(destination).await.map(Pipe::from)
    }
}

fn tune(socket: &Socket) -> io::Result<()> {
    socket.set_tcp_nodelay(true)?;
    socket.set_tcp_keepalive(&KEEPALIVE)
}
