//! A Unix socket of packets, which may carry descriptors.

use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;

use prost::Message;
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags, SendFlags, recvmsg, send};
use socket2::{Domain, SockAddr, Socket, Type};
use tokio::{io::Interest, net::UnixStream};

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

    /// Every request of ZDS has some bytes, so an empty packet is the end.
    pub(super) async fn receive<T: Message + Default>(&self) -> io::Result<(T, Option<OwnedFd>)> {
        let receive = || {
            let (mut bytes, mut space) =
                ([0; MAX_PACKET_BYTES], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
            let mut beside = RecvAncillaryBuffer::new(&mut space);
            let packet = recvmsg(&self.0, &mut [IoSliceMut::new(&mut bytes)], &mut beside, RecvFlags::CMSG_CLOEXEC)?;
            let descriptor = beside
                .drain()
                .find_map(|it| if let RecvAncillaryMessage::ScmRights(mut all) = it { all.next() } else { None });
            match packet.bytes {
                0 => Err(io::ErrorKind::UnexpectedEof.into()),
                _ if packet.flags.contains(ReturnFlags::TRUNC) => Err(io::Error::other("a message is too long")),
                length => Ok((T::decode(&bytes[..length])?, descriptor)),
            }
        };
        self.0.async_io(Interest::READABLE, receive).await
    }
}
