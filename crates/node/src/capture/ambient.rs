//! The rules of a pod whose proxy is the node's, and those of that node. Ports and marks are the ones that ztunnel uses.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::Interface;
use super::rules::{Chain, OPENING, Stage, TCP, among, interfaces, replacement};

pub(super) const POD_TABLE: &str = "inet lateen_ambient";
pub(super) const NODE_TABLE: &str = "inet lateen_node";
/// What an application answers to a client whose address the proxy has taken goes back to the proxy.
pub(super) const RETURN_RULE: &str = "fwmark 0x111/0xfff lookup 100";
pub(super) const RETURN_ROUTE: &str = "local default dev lo table 100";

const FROM_PROXY: &str = "meta mark & 0xfff == 0x539";
/// The addresses from which a pod sees its own node call.
const NODE_V4: Ipv4Addr = Ipv4Addr::new(169, 254, 7, 127);
const NODE_V6: Ipv6Addr = Ipv6Addr::new(0xfd16, 0x9254, 0x7127, 0x1337, 0xffff, 0xffff, 0xffff, 0xffff);
const OUTBOUND_PORT: u16 = 15001;
const INBOUND_PORT: u16 = 15006;
const TUNNEL_PORT: u16 = 15008;
const DNS_PORT: u16 = 15053;

/// What is captured besides outbound TCP.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ambient {
    pub inbound: bool,
    pub dns: bool,
    /// What arrives on these comes from a guest of the pod, and counts as outbound.
    pub virtual_interfaces: Vec<Interface>,
}

impl Ambient {
    pub(super) fn ruleset(&self) -> String {
        let mut marking = Chain::on("prerouting_mark", "filter hook prerouting priority -150");
        marking.add(format!("{FROM_PROXY} ct mark set 0x111"));
        let mut returning = Chain::on("output_mark", "route hook output priority -150");
        returning.add("ct mark & 0xfff == 0x111 meta mark set ct mark");
        // The proxy's query and the application's may have the same ports, and must not share an entry.
        let mut zone = Chain::on("dns_zone", "filter hook output priority -300");
        zone.add(format!("{FROM_PROXY} udp dport 53 ct original zone set 1"));
        let chains = [
            self.outbound(Chain::on("output", "nat hook output priority -100"), Stage::Redirect),
            self.outbound(guard("output_guard", "filter hook output priority -90"), Stage::Guard),
            self.inbound(Chain::on("prerouting", "nat hook prerouting priority -100"), Stage::Redirect),
            self.inbound(guard("prerouting_guard", "filter hook prerouting priority -90"), Stage::Guard),
            marking,
            returning,
            zone,
        ];
        replacement(POD_TABLE, &chains)
    }

    fn outbound(&self, mut chain: Chain, stage: Stage) -> Chain {
        chain.each([FROM_PROXY, "oifname \"lo\""], "return");
        chain.each([format!("ip daddr {NODE_V4}"), format!("ip6 daddr {NODE_V6}")], "return");
        if self.dns {
            let protocols = if stage == Stage::Guard { OPENING } else { "meta l4proto { tcp, udp }" };
            chain.add(format!("{protocols} th dport 53 {}", stage.capture(DNS_PORT)));
        }
        chain.add(format!("{} {}", stage.subject(), stage.capture(OUTBOUND_PORT)));
        chain
    }

    fn inbound(&self, mut chain: Chain, stage: Stage) -> Chain {
        chain.add("iifname \"lo\" return");
        let guests = interfaces("iifname", &self.virtual_interfaces);
        chain.each(guests, &format!("{} {}", stage.subject(), stage.capture(OUTBOUND_PORT)));
        if self.inbound {
            chain.each([format!("ip saddr {NODE_V4}"), format!("ip6 saddr {NODE_V6}")], "return");
            chain.add(format!("tcp dport {TUNNEL_PORT} return"));
            chain.add(format!("{} {}", stage.subject(), stage.capture(INBOUND_PORT)));
        }
        chain
    }
}

impl Stage {
    fn subject(self) -> &'static str {
        if self == Self::Guard { OPENING } else { TCP }
    }
}

fn guard(name: &'static str, hook: &str) -> Chain {
    let mut chain = Chain::on(name, hook);
    chain.add("ct status dnat return");
    chain
}

/// Gives what the node's own processes send to these pods a source that the pods' rules let pass.
pub(super) fn node_ruleset(pods: &BTreeSet<IpAddr>) -> String {
    let (v4, v6): (Vec<&IpAddr>, Vec<_>) = pods.iter().partition(|address| address.is_ipv4());
    // It comes before kube-proxy's masquerading. A forwarded packet has no socket, and so no user.
    let mut chain = Chain::on("probes", "nat hook postrouting priority 99");
    chain.each(among("ip daddr", &v4), &format!("{TCP} meta skuid >= 0 snat ip to {NODE_V4}"));
    chain.each(among("ip6 daddr", &v6), &format!("{TCP} meta skuid >= 0 snat ip6 to {NODE_V6}"));
    replacement(NODE_TABLE, &[chain])
}
