//! Addresses for what has none yet.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};

use lateen_api::Meta;
use xxhash_rust::xxh3::xxh3_64;

/// A /16 that no network uses. An address follows from a name, so it moves only if an earlier name comes to share it.
pub(crate) struct Pool {
    prefix: [u8; 2],
    taken: BTreeSet<u16>,
}

impl Pool {
    pub(crate) fn for_pods() -> Self {
        Self::new([240, 241])
    }

    pub(crate) fn for_services() -> Self {
        Self::new([240, 242])
    }

    fn new(prefix: [u8; 2]) -> Self {
        Self { prefix, taken: [0, u16::MAX].into() }
    }

    /// `None` once all are taken.
    pub(crate) fn take(&mut self, of: &Meta) -> Option<IpAddr> {
        if self.taken.len() > usize::from(u16::MAX) {
            return None;
        }
        let hash = xxh3_64(format!("{}/{}", of.namespace, of.name).as_bytes());
        // An odd step visits every address, and differs by name, so that no long runs form.
        let (mut host, step) = (hash as u16, (hash >> 16) as u16 | 1);
        while !self.taken.insert(host) {
            host = host.wrapping_add(step);
        }
        let ([a, b], [c, d]) = (self.prefix, host.to_be_bytes());
        Some(Ipv4Addr::new(a, b, c, d).into())
    }
}
