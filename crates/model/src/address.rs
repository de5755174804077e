//! Where a socket is.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
};

use serde::{Deserialize, Serialize};

use crate::{Host, Text};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Address {
    Ip(IpAddr),
    /// A name for the proxy to resolve.
    Name(Host),
    /// A path, or `@name` in the abstract namespace.
    Unix(Text),
}

impl Address {
    /// Reads an IP address, `unix://PATH` or a host name.
    pub fn parse(text: &str) -> Self {
        match (text.parse(), text.strip_prefix("unix://")) {
            (Ok(ip), _) => Self::Ip(ip),
            (_, Some(path)) => Self::Unix(path.into()),
            _ => Self::Name(Host::new(text)),
        }
    }

    pub fn ip(&self) -> Option<IpAddr> {
        match self {
            Self::Ip(ip) => Some(*ip),
            _ => None,
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ip(ip) => ip.fmt(f),
            Self::Name(host) => host.fmt(f),
            Self::Unix(path) => write!(f, "unix://{path}"),
        }
    }
}

/// The IP versions that a proxy has addresses of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Families {
    #[default]
    V4,
    V6,
    Both,
}

impl Families {
    /// Link-local IPv6 addresses don't count: every interface has one, and none reaches another pod.
    pub fn of(addresses: &[IpAddr]) -> Self {
        let v4 = addresses.iter().any(IpAddr::is_ipv4);
        let v6 = addresses.iter().any(|ip| matches!(ip, IpAddr::V6(ip) if !ip.is_unicast_link_local()));
        match (v4, v6) {
            (true, true) => Self::Both,
            (false, true) => Self::V6,
            _ => Self::V4,
        }
    }

    pub fn reach(self, ip: IpAddr) -> bool {
        self == Self::Both || ip.is_ipv4() == (self == Self::V4)
    }

    /// The addresses that stand for "any", the main one first.
    pub fn wildcards(self) -> Vec<IpAddr> {
        self.select(Ipv4Addr::UNSPECIFIED, Ipv6Addr::UNSPECIFIED)
    }

    pub fn loopbacks(self) -> Vec<IpAddr> {
        self.select(Ipv4Addr::LOCALHOST, Ipv6Addr::LOCALHOST)
    }

    /// The source addresses by which capture rules recognise a sidecar's connections to its own application.
    pub fn inbound_sources(self) -> Vec<IpAddr> {
        self.select(Ipv4Addr::new(127, 0, 0, 6), Ipv6Addr::from_bits(6))
    }

    fn select(self, v4: Ipv4Addr, v6: Ipv6Addr) -> Vec<IpAddr> {
        [IpAddr::from(v4), v6.into()].into_iter().filter(|ip| self.reach(*ip)).collect()
    }
}
