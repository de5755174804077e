//! What to capture.

use std::net::{IpAddr, Ipv4Addr};
use std::str::FromStr;

use ipnet::Ipv4Net;
use lateen_handoff::InvalidOption;
use lateen_handoff::capture::{Interface, PortRange, Range, Selection};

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
            _ => Err(InvalidOption::new(text, "REDIRECT or TPROXY")),
        }
    }
}

/// A number, or the id that a name has in the text of `/etc/passwd` or `/etc/group`.
pub fn account_id(name: &str, database: &str) -> Result<u32, InvalidOption> {
    let listed = || database.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')?.split(':').nth(1));
    name.parse()
        .ok()
        .or_else(|| listed()?.parse().ok())
        .ok_or_else(|| InvalidOption::new(name, "a known user or group"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accounts_are_numbers_or_names() {
        let database = "proxy2:x:7:\nproxy:x:1337:a,b";
        assert_eq!((account_id("5", database), account_id("proxy", database)), (Ok(5), Ok(1337)));
        assert!(account_id("prox", database).is_err());
    }
}
