//! Addresses for ServiceEntries that have none, so that DNS can answer and a connection can be told from others.
//!
//! An address follows from the host's name, so every replica gives the same one without storing anything. Of hosts
//! whose names hash alike, the oldest is in `240.240.0.0/16`, the next in `240.241.0.0/16`, and so on.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use lateen_api::ResourceId;
use lateen_model::ServiceKey;

use super::definitions;
use crate::{Cx, store::Age};

/// The last two bytes of an address, of which the second is never 0 or 255.
fn place(key: &ServiceKey) -> [u8; 2] {
    let hash = xxhash_rust::xxh3::xxh3_64(format!("{}/{}", key.namespace, key.host).as_bytes());
    [(hash >> 32) as u8, (hash % 254) as u8 + 1]
}

pub(super) fn by_place(cx: &Cx, id: &ResourceId) -> Vec<([u8; 2], (Age, ServiceKey))> {
    let definitions = cx.get(definitions, id);
    let wanting = definitions.values().filter(|service| service.wants_address);
    wanting.map(|service| (place(&service.key), (service.age.clone(), service.key.clone()))).collect()
}

pub(super) fn allocated(cx: &Cx, key: &ServiceKey) -> Vec<IpNet> {
    let [high, low] = place(key);
    let position = cx.lookup(by_place, &[high, low]).iter().position(|(_, other)| other == key);
    let Some(block) = position.and_then(|position| u8::try_from(240 + position).ok()) else { return Vec::new() };
    let v6 = Ipv6Addr::new(0x2001, 2, 0, 0, 0, 0, u16::from_be_bytes([240, block]), u16::from_be_bytes([high, low]));
    [IpAddr::from(Ipv4Addr::new(240, block, high, low)), v6.into()].map(IpNet::from).into()
}
