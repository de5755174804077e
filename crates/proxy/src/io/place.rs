//! Where a socket can be bound or connected.

use std::{fmt, io, net::SocketAddr};

use lateen_model::{Address, Text};
use socket2::SockAddr;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Place {
    Ip(SocketAddr),
    /// A path, or `@name` in the abstract namespace.
    Unix(Text),
}

impl Place {
    /// A name is no place until it is resolved.
    pub(crate) fn new(address: &Address, port: u16) -> Option<Self> {
        match address {
            Address::Ip(ip) => Some(Self::Ip(SocketAddr::new(*ip, port))),
            Address::Unix(path) => Some(Self::Unix(path.clone())),
            Address::Name(_) => None,
        }
    }

    pub(crate) fn to_system(&self) -> io::Result<SockAddr> {
        match self {
            Self::Ip(address) => Ok((*address).into()),
            Self::Unix(_) => SockAddr::unix(self.unix_path()),
        }
    }

    /// As the kernel takes it.
    pub(crate) fn unix_path(&self) -> String {
        let path = self.to_string();
        path.strip_prefix('@').map(|name| format!("\0{name}")).unwrap_or(path)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ip(address) => address.fmt(f),
            Self::Unix(path) => path.fmt(f),
        }
    }
}
