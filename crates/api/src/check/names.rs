//! Names and addresses.

use std::net::{IpAddr, Ipv6Addr};

use super::{Flaw, Verdict, ensure};
use crate::istio::Protocol;

pub(crate) const UNIX_PREFIX: &str = "unix://";

/// The room in `sockaddr_un`, less its terminator.
const MAX_SOCKET_PATH: usize = 107;

/// Up to 63 letters and digits, with any of `inner` between them.
fn is_word(text: &str, inner: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.len() <= 63
        && [bytes.first(), bytes.last()].iter().all(|end| end.is_some_and(u8::is_ascii_alphanumeric))
        && bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || inner.contains(byte))
}

fn is_label(text: &str) -> bool {
    is_word(text, b"-")
}

fn is_lower_case(text: &str) -> bool {
    !text.bytes().any(|byte| byte.is_ascii_uppercase())
}

/// A DNS label in any case, as Istio takes it.
pub(crate) fn label(text: &str) -> Verdict {
    ensure(is_label(text), || Flaw::not(text, "a valid name").help("use up to 63 letters, digits and inner `-`"))
}

/// A DNS label as Kubernetes takes it.
pub(crate) fn kube_label(text: &str) -> Verdict {
    ensure(is_label(text) && is_lower_case(text), || {
        Flaw::not(text, "a valid name").help("use up to 63 lower-case letters, digits and inner `-`")
    })
}

/// A DNS subdomain as Kubernetes takes it: only the whole is limited in length.
pub(crate) fn subdomain(text: &str) -> Verdict {
    let is_part = |part: &str| {
        let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
        !part.is_empty() && !part.starts_with('-') && !part.ends_with('-') && part.bytes().all(is_allowed)
    };
    ensure(text.len() <= 253 && text.split('.').all(is_part), || {
        Flaw::not(text, "a valid name").help("use up to 253 lower-case letters, digits, and inner `-` and `.`")
    })
}

pub(crate) fn wildcard_subdomain(text: &str) -> Verdict {
    let is_valid = text.len() <= 253 && subdomain(text.strip_prefix("*.").unwrap_or(text)).is_ok();
    ensure(is_valid, || Flaw::not(text, "a host name").help("write it in lower case, like `a.example` or `*.example`"))
}

fn is_host(text: &str) -> bool {
    let last_is_number = text.rsplit('.').next().is_some_and(|last| last.parse::<u64>().is_ok());
    text.len() <= 255 && !last_is_number && text.strip_suffix('.').unwrap_or(text).split('.').all(is_label)
}

fn not_a_host(text: &str) -> Flaw {
    let flaw = Flaw::not(text, "a host name");
    match text {
        _ if text.contains([':', '/']) => flaw.help("leave out any scheme, port and path"),
        _ if text.contains('*') => flaw.help("a wildcard, where allowed, comes first: `*.example.com`"),
        _ => flaw.help("use letters, digits and inner `-`, with `.` between the parts"),
    }
}

pub(crate) fn host(text: &str) -> Verdict {
    ensure(is_host(text), || not_a_host(text))
}

/// A host name whose first label may start with `*`.
pub(crate) fn wildcard_host(text: &str) -> Verdict {
    let (first, rest) = text.split_once('.').map_or((text, None), |(first, rest)| (first, Some(rest)));
    let bare = first.strip_prefix("*-").or(first.strip_prefix('*')).unwrap_or(first);
    let is_valid = (first == "*" || is_label(bare)) && rest.is_none_or(|rest| rest.is_empty() || is_host(rest));
    // Without its final dot `*.` would be `*`, which not every field allows.
    ensure(is_valid && text != "*." && text.len() <= 255, || not_a_host(text))
}

/// Envoy's matching by server name knows no wildcard such as `*-a.example`.
pub(crate) fn whole_wildcard(text: &str) -> Verdict {
    ensure(!text.contains('*') || text == "*" || text.starts_with("*."), || {
        Flaw::new("a wildcard must stand for a whole label").help("write it like `*.example.com`")
    })
}

pub(crate) fn is_ip(text: &str) -> bool {
    text.parse::<IpAddr>().is_ok()
}

pub(crate) fn ip(text: &str) -> Verdict {
    ensure(is_ip(text), || Flaw::not(text, "an IP address").help("write it like `10.0.0.1` or `fd00::1`"))
}

/// The kernel refuses to bind to these IPv6 addresses, and Envoy then rejects the update.
pub(crate) fn listening_ip(text: &str) -> Verdict {
    ip(text)?;
    let is_unbindable = |ip: Ipv6Addr| ip.is_multicast() || ip.is_unicast_link_local() || ip.to_ipv4_mapped().is_some();
    ensure(!text.parse().is_ok_and(is_unbindable), || {
        Flaw::not(text, "an address to listen on").help("it cannot be multicast, link-local or IPv4 in IPv6's form")
    })
}

pub(crate) fn host_or_ip(text: &str) -> Verdict {
    if is_ip(text) { Ok(()) } else { host(text) }
}

pub(crate) fn subnet(text: &str) -> Verdict {
    let Some((address, bits)) = text.split_once('/') else { return ip(text) };
    let max = address.parse::<IpAddr>().map(|address| if address.is_ipv4() { 32 } else { 128 });
    let is_valid =
        matches!((max, bits.parse::<u8>()), (Ok(max), Ok(length)) if length <= max && length.to_string() == bits);
    ensure(is_valid, || Flaw::not(text, "a CIDR block").help("write it like `10.0.0.0/8` or `fd00::/64`"))
}

/// What follows `unix://`.
pub(crate) fn socket_path(path: &str) -> Verdict {
    let is_valid = path.starts_with(['/', '@']) && path.len() > 1 && !path.ends_with('/') && !path.contains('\0');
    ensure(is_valid, || Flaw::not(path, "a socket's path").help("write it like `unix:///run/a.sock` or `unix://@a`"))?;
    super::numbers::length(path, 1..=MAX_SOCKET_PATH)
}

pub(crate) fn protocol(text: &str) -> Verdict {
    ensure(Protocol::parse(text).is_some(), || {
        Flaw::not(text, "a known protocol").suggest(text, &Protocol::NAMES.map(|(name, _)| name))
    })
}

pub(crate) fn label_key(key: &str) -> Verdict {
    let (prefix, name) = key.split_once('/').unwrap_or(("a", key));
    ensure(prefix.len() <= 253 && prefix.split('.').all(is_label) && is_word(name, b"-_."), || {
        Flaw::not(key, "a label's key").help("write it like `app` or `example.com/app`")
    })
}

pub(crate) fn label_pair(key: &str, value: &str) -> Verdict {
    label_key(key)?;
    ensure(value.is_empty() || is_word(value, b"-_."), || {
        Flaw::not(value, "a label's value").help("use up to 63 letters, digits, and inner `-`, `_` and `.`")
    })
}

/// Whether `pattern`, which may start with `*`, matches every name that `host` matches.
pub(crate) fn covers(pattern: &str, host: &str) -> bool {
    pattern.strip_prefix('*').map_or(pattern == host, |suffix| host.trim_start_matches('*').ends_with(suffix))
}
