//! Where a URL from a user's resource may not lead: to the control plane's own host, or to its cloud's credentials.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// Metadata services outside the link-local range: Alibaba's, Azure's and Oracle's.
const METADATA_V4: [Ipv4Addr; 3] =
    [Ipv4Addr::new(100, 100, 100, 200), Ipv4Addr::new(168, 63, 129, 16), Ipv4Addr::new(192, 0, 0, 192)];

/// What kind of address this is, if it may not be dialled.
pub(crate) fn forbidden(address: IpAddr, allow_loopback: bool) -> Option<&'static str> {
    match address.to_canonical() {
        local if local.is_loopback() => (!allow_loopback).then_some("loopback"),
        group if group.is_multicast() => Some("multicast"),
        IpAddr::V4(v4) if v4.octets()[0] == 0 => Some("unspecified"),
        IpAddr::V4(v4) if v4.is_broadcast() => Some("broadcast"),
        IpAddr::V4(v4) if v4.is_link_local() => Some("link-local"),
        IpAddr::V4(v4) => METADATA_V4.contains(&v4).then_some("metadata"),
        IpAddr::V6(v6) if v6.is_unicast_link_local() => Some("link-local"),
        // Amazon's and Google's.
        IpAddr::V6(v6) if matches!(v6.segments(), [0xfd00, 0xec2, ..] | [0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254]) => {
            Some("metadata")
        }
        IpAddr::V6(v6) => forbidden(embedded(v6)?.into(), false),
    }
}

/// The IPv4 address that a compatible, NAT64 or 6to4 address stands for.
fn embedded(address: Ipv6Addr) -> Option<Ipv4Addr> {
    match address.segments() {
        [0, 0, 0, 0, 0, 0, high, low] | [0x64, 0xff9b, .., high, low] | [0x2002, high, low, ..] => {
            Some(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::forbidden;

    #[test]
    fn local_and_metadata_addresses_are_forbidden_in_every_spelling() {
        let cases = [
            (Some("loopback"), "127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1"),
            (Some("unspecified"), "0.0.0.0 0.1.2.3 :: ::ffff:0.0.0.0"),
            (Some("link-local"), "169.254.169.254 fe80::1 ::ffff:169.254.0.1 64:ff9b::a9fe:a9fe 2002:a9fe:a9fe::"),
            (Some("metadata"), "100.100.100.200 168.63.129.16 192.0.0.192 fd00:ec2::254 fd20:ce::254"),
            (Some("multicast"), "224.0.0.1 ff02::1"),
            (None, "10.0.0.1 192.168.1.1 203.0.113.7 fd00::1 2001:db8::1 64:ff9b::cb00:7107"),
        ];
        for (kind, addresses) in cases {
            for address in addresses.split(' ') {
                let verdicts = [false, true].map(|allow_loopback| forbidden(address.parse().unwrap(), allow_loopback));
                assert_eq!(verdicts, [kind, kind.filter(|kind| *kind != "loopback")], "{address}");
            }
        }
    }
}
