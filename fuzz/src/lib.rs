//! What must hold for any input. `cargo xtask fuzz` searches for one that breaks it, and a test tries mutated samples.

use std::{fmt::Debug, net::SocketAddr};

use lateen_model::{Inspection, PathNormalization, ProxyProtocol};
use lateen_proxy::wire::{self, Parsed};

/// However the bytes are split into packets, the outcome is the same.
fn settles_once<T: Debug + PartialEq>(bytes: &[u8], parse: impl Fn(&[u8]) -> Parsed<T>) -> Parsed<T> {
    let whole = parse(bytes);
    for length in (0..bytes.len()).step_by(bytes.len() / 64 + 1) {
        let early = parse(&bytes[..length]);
        assert!(early == Parsed::Partial || early == whole, "{early:?} after {length} bytes, but {whole:?} in the end");
    }
    whole
}

pub fn sniff(bytes: &[u8]) {
    for (tls, http) in [(true, true), (true, false), (false, true)] {
        let outcome = settles_once(bytes, |bytes| wire::sniff::sniff(bytes, Inspection { tls, http }));
        assert!(outcome != Parsed::Partial || bytes.len() < wire::sniff::MAX_BYTES);
    }
}

pub fn proxy_protocol(bytes: &[u8]) {
    use wire::proxy_protocol::{Header, parse, write};
    let Parsed::Done(Some(Header { length, source })) = settles_once(bytes, parse) else { return };
    assert_eq!(parse(&bytes[..length]), Parsed::Done(Some(Header { length, source })));
    for (source, version) in source.iter().flat_map(|it| [(*it, ProxyProtocol::V1), (*it, ProxyProtocol::V2)]) {
        let written = write(version, source, SocketAddr::new(source.ip(), 80));
        assert_eq!(parse(&written), Parsed::Done(Some(Header { length: written.len(), source: Some(source) })));
    }
}

/// Two proxies in a row normalise a path, and the policy of each must see what the application will.
pub fn path(bytes: &[u8]) {
    let target = format!("/{}", String::from_utf8_lossy(bytes));
    for mode in [PathNormalization::Base, PathNormalization::MergeSlashes, PathNormalization::DecodeAndMergeSlashes] {
        let normal = mode.apply(&target);
        assert!(!mode.leaves(&target) || normal == target, "{target:?} was taken for normal");
        assert_eq!(mode.apply(&normal), normal, "from {target:?}");
        assert_eq!(normal.split_once('?').map(|it| it.1), target.split_once('?').map(|it| it.1));
        let path = normal.split('?').next().unwrap_or_default();
        assert!(path.starts_with('/') && !path.contains('\\') && !path.split('/').any(|it| it == "." || it == ".."));
        assert!(mode == PathNormalization::Base || !path.contains("//"));
    }
}

#[cfg(test)]
mod tests {
    fn mutations(samples: &[&[u8]], check: fn(&[u8])) {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let mut bytes = random.choice(samples).unwrap().to_vec();
            for _ in 0..random.usize(..4) {
                let (donor, at) = (random.choice(samples).unwrap(), random.usize(..=bytes.len()));
                let (start, end) = (random.usize(..donor.len()), (at + random.usize(..3)).min(bytes.len()));
                let graft =
                    if random.bool() { vec![random.u8(..)] } else { donor[start..].iter().copied().take(4).collect() };
                bytes.splice(at..end, graft);
            }
            check(&bytes);
        }
    }

    #[test]
    fn sniffing() {
        let extensions = b"\0\x16\0\0\0\x06\0\x04\0\0\x01a\0\x10\0\x08\0\x06\x05istio";
        let hello = [&b"\x16\x03\x01\0\x42\x01\0\0\x3e"[..], &[3; 34], &[0; 4], extensions].concat();
        mutations(&[&hello, b"GET /a HTTP/1.1\r\n", b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"], super::sniff);
    }

    #[test]
    fn proxy_headers() {
        let binary = b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c\x01\x02\x03\x04\x05\x06\x07\x08\0\x01\0\x02";
        mutations(
            &[binary, b"PROXY TCP4 1.2.3.4 5.6.7.8 1 2\r\n", b"PROXY TCP6 ::1 ::2 1 2\r\nx"],
            super::proxy_protocol,
        );
    }

    #[test]
    fn paths() {
        mutations(&[b"a/../b/./c//d?e/../", b"%2e%2E/%2f%5c\\", b"%%32%65%25%4"], super::path);
    }
}
