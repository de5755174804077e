//! What to capture. Every value is parsed into a type whose printed form is safe inside a rule.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};
use std::str::FromStr;

use ipnet::{IpNet, Ipv4Net};

#[derive(Clone, Debug)]
pub struct Options {
    pub mode: Mode,
    /// Whether IPv6 is captured as well as IPv4.
    pub ipv6: bool,
    pub outbound_port: u16,
    pub inbound_port: u16,
    /// HBONE's port, where the proxy listens itself.
    pub tunnel_port: u16,
    pub proxy_users: Vec<u32>,
    pub proxy_groups: Vec<u32>,
    /// The mark on the proxy's sockets, where it has no user of its own.
    pub proxy_mark: Option<u32>,
    pub inbound_ports: Selection<PortRange>,
    pub excluded_inbound_ports: Vec<PortRange>,
    pub outbound_ranges: Selection<Range>,
    pub excluded_outbound_ranges: Vec<Range>,
    /// Captured even outside `outbound_ranges`.
    pub outbound_ports: Vec<PortRange>,
    pub excluded_outbound_ports: Vec<PortRange>,
    pub owner_groups: Selection<u32>,
    pub excluded_owner_groups: Vec<u32>,
    pub excluded_interfaces: Vec<Interface>,
    /// What arrives on these comes from a guest of the pod, and counts as outbound.
    pub virtual_interfaces: Vec<Interface>,
    pub loopback: Ipv4Net,
    /// The name servers whose queries go to the agent.
    pub dns: Option<Dns>,
    pub drop_invalid: bool,
    pub tproxy_mark: u32,
    pub tproxy_table: u32,
}

#[derive(Clone, Debug)]
pub struct Dns {
    pub servers: Selection<IpAddr>,
    pub agent_port: u16,
}

impl Default for Options {
    /// Istio's defaults, which capture nothing.
    fn default() -> Self {
        Self {
            mode: Mode::Redirect,
            ipv6: false,
            outbound_port: 15001,
            inbound_port: 15006,
            tunnel_port: 15008,
            proxy_users: vec![1337],
            proxy_groups: vec![1337],
            proxy_mark: None,
            inbound_ports: Selection::Only(Vec::new()),
            excluded_inbound_ports: Vec::new(),
            outbound_ranges: Selection::Only(Vec::new()),
            excluded_outbound_ranges: Vec::new(),
            outbound_ports: Vec::new(),
            excluded_outbound_ports: Vec::new(),
            owner_groups: Selection::All,
            excluded_owner_groups: Vec::new(),
            excluded_interfaces: Vec::new(),
            virtual_interfaces: Vec::new(),
            loopback: Ipv4Addr::LOCALHOST.into(),
            dns: None,
            drop_invalid: false,
            tproxy_mark: 1337,
            tproxy_table: 133,
        }
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not {expected}")]
pub struct InvalidOption {
    text: String,
    expected: &'static str,
}

fn invalid(text: &str, expected: &'static str) -> InvalidOption {
    InvalidOption { text: text.into(), expected }
}

/// How inbound connections reach the proxy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Redirect,
    /// Keeps the client's address, so that the proxy can connect to the application from it.
    Tproxy,
}

impl FromStr for Mode {
    type Err = InvalidOption;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "" | "REDIRECT" => Ok(Self::Redirect),
            "TPROXY" => Ok(Self::Tproxy),
            _ => Err(invalid(text, "REDIRECT or TPROXY")),
        }
    }
}

/// Values between commas, or none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct List<T>(pub Vec<T>);

impl<T: FromStr> FromStr for List<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
        items.map(str::parse).collect::<Result<_, _>>().map(Self)
    }
}

/// `*`, or a list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selection<T> {
    All,
    Only(Vec<T>),
}

impl<T: FromStr> FromStr for Selection<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.trim() == "*" { Ok(Self::All) } else { text.parse().map(|List(items)| Self::Only(items)) }
    }
}

/// `80`, `8000-8010` or, as iptables writes it, `8000:8010`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortRange {
    first: u16,
    last: u16,
}

impl FromStr for PortRange {
    type Err = InvalidOption;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (first, last) = text.split_once(['-', ':']).unwrap_or((text, text));
        match (first.parse(), last.parse()) {
            (Ok(first), Ok(last)) if first <= last => Ok(Self { first, last }),
            _ => Err(invalid(text, "a port or a range of ports")),
        }
    }
}

impl fmt::Display for PortRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.first == self.last { write!(f, "{}", self.first) } else { write!(f, "{}-{}", self.first, self.last) }
    }
}

/// A range in CIDR form, or one address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range(pub(super) IpNet);

impl FromStr for Range {
    type Err = InvalidOption;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let range = text.parse::<IpNet>().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from));
        range.map(|range| Self(range.trunc())).ok_or_else(|| invalid(text, "an address range"))
    }
}

/// An interface's name. With a final `+`, as in iptables, every name that starts so.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interface(String);

impl FromStr for Interface {
    type Err = InvalidOption;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const MAX_LENGTH: usize = 15;
        let stem = text.strip_suffix('+').unwrap_or(text);
        let is_plain = stem.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
        if is_plain && !stem.is_empty() && text.len() <= MAX_LENGTH {
            Ok(Self(text.replace('+', "*")))
        } else {
            Err(invalid(text, "an interface's name"))
        }
    }
}

impl fmt::Display for Interface {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.0)
    }
}

/// A number, or the id that a name has in the text of `/etc/passwd` or `/etc/group`.
pub fn account_id(name: &str, database: &str) -> Result<u32, InvalidOption> {
    let listed = || database.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')?.split(':').nth(1));
    name.parse().ok().or_else(|| listed()?.parse().ok()).ok_or_else(|| invalid(name, "a known user or group"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_that_could_alter_a_rule_is_refused() {
        for text in ["a\" accept", "a;b", "a\nb", "a b", "$x", "*", "+", "a+b", "a}", "sixteen-letters0"] {
            assert!(text.parse::<Interface>().is_err(), "{text}");
        }
        for text in ["80 accept", "65536", "9-1", "-1", "http", "80,*"] {
            assert!(text.parse::<Selection<PortRange>>().is_err(), "{text}");
        }
        assert!("10.0.0.0/33".parse::<Range>().is_err());
    }

    #[test]
    fn accounts_are_numbers_or_names() {
        let database = "proxy2:x:7:\nproxy:x:1337:a,b";
        assert_eq!((account_id("5", database), account_id("proxy", database)), (Ok(5), Ok(1337)));
        assert!(account_id("prox", database).is_err());
    }
}
