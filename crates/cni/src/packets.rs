//! Unix sockets that keep messages apart, each of which may carry a descriptor.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use rustix::io::{Errno, retry_on_intr};
use rustix::net::{self, RecvFlags};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use socket2::{Domain, SockAddr, Socket, Type};

const MAX_PACKET: usize = 64 << 10;

pub(crate) struct Listener(Socket);

impl Listener {
    /// Takes the place of an earlier one. Only this user may connect.
    pub(crate) fn bind(path: &Path) -> io::Result<Self> {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let _ = fs::remove_file(path);
        let socket = Socket::new(Domain::UNIX, Type::SEQPACKET, None)?;
        socket.bind(&SockAddr::unix(path)?)?;
        fs::set_permissions(path, Permissions::from_mode(0o600))?;
        socket.listen(256)?;
        Ok(Self(socket))
    }

    pub(crate) fn accept(&self, patience: Duration) -> io::Result<Link> {
        Link::new(self.0.accept()?.0, patience)
    }
}

pub(crate) struct Link(Socket);

impl Link {
    /// No call on it waits for longer than `patience`.
    fn new(socket: Socket, patience: Duration) -> io::Result<Self> {
        socket.set_read_timeout(Some(patience))?;
        socket.set_write_timeout(Some(patience))?;
        Ok(Self(socket))
    }

    pub(crate) fn connect(path: &Path, patience: Duration) -> io::Result<Self> {
        let link = Self::new(Socket::new(Domain::UNIX, Type::SEQPACKET, None)?, patience)?;
        link.0.connect(&SockAddr::unix(path)?)?;
        Ok(link)
    }

    pub(crate) fn send(&self, packet: &[u8], descriptor: Option<BorrowedFd<'_>>) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if descriptor.is_some() {
            control.push(SendAncillaryMessage::ScmRights(descriptor.as_slice()));
        }
        retry_on_intr(|| net::sendmsg(&self.0, &[IoSlice::new(packet)], &mut control, SendFlags::NOSIGNAL))?;
        Ok(())
    }

    pub(crate) fn receive(&self) -> io::Result<(Vec<u8>, Option<OwnedFd>)> {
        let mut packet = vec![0; MAX_PACKET];
        let (length, descriptor) = match lateen_node::receive_packet(&self.0, &mut packet) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Err(ErrorKind::TimedOut.into()),
            outcome => outcome?,
        };
        packet.truncate(length);
        Ok((packet, descriptor))
    }

    /// Whether it is open, with nothing to read.
    pub(crate) fn is_idle(&self) -> bool {
        matches!(net::recv(&self.0, &mut [0_u8; 1], RecvFlags::PEEK | RecvFlags::DONTWAIT), Err(Errno::AGAIN))
    }
}
