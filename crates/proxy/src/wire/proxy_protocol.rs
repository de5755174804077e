//! The PROXY protocol, versions 1 and 2.

use std::net::{IpAddr, SocketAddr};

use lateen_model::ProxyProtocol;

use super::Parsed;

const TEXT_START: &[u8] = b"PROXY ";
const MAX_TEXT_BYTES: usize = 107;
const SIGNATURE: &[u8] = b"\r\n\r\n\0\r\nQUIT\n";
const LOCAL: u8 = 0x20;
const PROXY: u8 = 0x21;
const TCP_V4: u8 = 0x11;
const TCP_V6: u8 = 0x21;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub length: usize,
    /// Absent for a load balancer's own connection, and for kinds of address other than TCP's.
    pub source: Option<SocketAddr>,
}

/// Gives `None` if the bytes do not start with a header.
pub fn parse(bytes: &[u8]) -> Parsed<Option<Header>> {
    if bytes.starts_with(SIGNATURE) {
        let Some(([command, family, high, low], rest)) = bytes[SIGNATURE.len()..].split_first_chunk() else {
            return Parsed::Partial;
        };
        let addresses = rest.get(..u16::from_be_bytes([*high, *low]).into());
        addresses.map_or(Parsed::Partial, |addresses| Parsed::Done(binary(*command, *family, addresses)))
    } else if bytes.starts_with(TEXT_START) {
        let window = &bytes[..bytes.len().min(MAX_TEXT_BYTES)];
        match window.windows(2).position(|pair| pair == b"\r\n") {
            Some(end) => Parsed::Done(text(&bytes[..end])),
            None if window.len() < MAX_TEXT_BYTES => Parsed::Partial,
            None => Parsed::Done(None),
        }
    } else if SIGNATURE.starts_with(bytes) || TEXT_START.starts_with(bytes) {
        Parsed::Partial
    } else {
        Parsed::Done(None)
    }
}

fn text(line: &[u8]) -> Option<Header> {
    let words: Vec<_> = str::from_utf8(line).ok()?.split(' ').collect();
    let source = match words[..] {
        [_, "UNKNOWN", ..] => None,
        [_, family @ ("TCP4" | "TCP6"), source, destination, source_port, destination_port] => {
            let address = |ip: &str, port: &str| {
                let ip = ip.parse::<IpAddr>().ok().filter(|ip| ip.is_ipv4() == (family == "TCP4"))?;
                Some(SocketAddr::new(ip, port.parse().ok()?))
            };
            address(destination, destination_port)?;
            Some(address(source, source_port)?)
        }
        _ => return None,
    };
    Some(Header { length: line.len() + 2, source })
}

fn binary(command: u8, family: u8, addresses: &[u8]) -> Option<Header> {
    fn source<const N: usize>(addresses: &[u8]) -> Option<SocketAddr>
    where
        IpAddr: From<[u8; N]>,
    {
        let ports = addresses.get(2 * N..2 * N + 4)?;
        Some(SocketAddr::new((*addresses.first_chunk::<N>()?).into(), u16::from_be_bytes(*ports.first_chunk()?)))
    }
    let source = match (command, family) {
        (PROXY, TCP_V4) => Some(source::<4>(addresses)?),
        (PROXY, TCP_V6) => Some(source::<16>(addresses)?),
        (LOCAL | PROXY, _) => None,
        _ => return None,
    };
    Some(Header { length: SIGNATURE.len() + 4 + addresses.len(), source })
}

pub fn write(version: ProxyProtocol, source: SocketAddr, destination: SocketAddr) -> Vec<u8> {
    let is_v4 = source.is_ipv4() && destination.is_ipv4();
    let ips = [source, destination].map(|address| match address.ip() {
        IpAddr::V4(ip) if !is_v4 => ip.to_ipv6_mapped().into(),
        ip => ip,
    });
    let ports = [source.port(), destination.port()];
    if version == ProxyProtocol::V1 {
        let family = if is_v4 { "TCP4" } else { "TCP6" };
        return format!("PROXY {family} {} {} {} {}\r\n", ips[0], ips[1], ports[0], ports[1]).into();
    }
    let octets = ips.map(|ip| match ip {
        IpAddr::V4(ip) => ip.octets().to_vec(),
        IpAddr::V6(ip) => ip.octets().to_vec(),
    });
    let addresses = [octets.concat(), ports.map(u16::to_be_bytes).concat()].concat();
    let family = if is_v4 { TCP_V4 } else { TCP_V6 };
    [SIGNATURE, &[PROXY, family], &(addresses.len() as u16).to_be_bytes(), &addresses].concat()
}
