//! A Unix socket of packets, which may carry descriptors.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use prost::Message;
use rustix::net::{SendFlags, send};
use socket2::{Domain, SockAddr, Socket, Type};
use tokio::{io::Interest, net::UnixStream};

use crate::receive_packet;

/// A message has a few names of at most 253 bytes.
const MAX_PACKET_BYTES: usize = 4096;

/// The stream only says when the socket is ready.
pub(super) struct Packets(UnixStream);

impl Packets {
    pub(super) fn connect(path: &Path) -> io::Result<Self> {
        let socket = Socket::new(Domain::UNIX, Type::SEQPACKET.nonblocking(), None)?;
        socket.connect(&SockAddr::unix(path)?)?;
        UnixStream::from_std(OwnedFd::from(socket).into()).map(Self)
    }

    pub(super) async fn send(&self, message: &impl Message) -> io::Result<()> {
        let bytes = message.encode_to_vec();
        self.0.async_io(Interest::WRITABLE, || Ok(send(&self.0, &bytes, SendFlags::NOSIGNAL).map(drop)?)).await
    }

    pub(super) async fn receive<T: Message + Default>(&self) -> io::Result<(T, Option<OwnedFd>)> {
        let mut bytes = [0; MAX_PACKET_BYTES];
        let (length, descriptor) = self.0.async_io(Interest::READABLE, || receive_packet(&self.0, &mut bytes)).await?;
        Ok((T::decode(&bytes[..length])?, descriptor))
    }
}
