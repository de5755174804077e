//! The rules, as text for `nft -f`.

use std::fmt::Display;

use ipnet::IpNet;

use super::{Interface, Mode, Options, Range, Selection};

const TABLE: &str = "inet lateen";
pub(super) const TCP: &str = "meta l4proto tcp";
pub(super) const OPENING: &str = "tcp flags & (syn | ack) == syn";
const ON_LOOPBACK: &str = "oifname \"lo\"";
const DNS_PORT: u16 = 53;

/// Removes the rules, whether or not they are there.
pub fn removal() -> String {
    removal_of(TABLE)
}

pub(super) fn removal_of(table: &str) -> String {
    format!("add table {table}\ndelete table {table}\n")
}

/// Replaces the rules. nft applies it whole or not at all.
pub fn ruleset(options: &Options) -> String {
    let mut chains = vec![
        outbound(options, "outbound", Stage::Redirect),
        outbound(options, "outbound_missed", Stage::Guard),
        inbound(options, "inbound", Stage::Redirect),
        inbound(options, "inbound_missed", Stage::Guard),
    ];
    chains.extend(hooks(options));
    if options.mode == Mode::Tproxy {
        chains.extend(tproxy(options));
    }
    replacement(TABLE, &chains)
}

pub(super) fn replacement(table: &str, chains: &[Chain]) -> String {
    let body: String = chains.iter().map(Chain::render).collect();
    format!("{}table {table} {{\n{body}}}\n", removal_of(table))
}

/// The kernel asks the NAT rules only about a connection that it does not track yet. One that reuses the ports of
/// a closed, uncaptured one would inherit its verdict. So each decision is made twice: once to redirect, and once
/// to hold back an opening packet that was missed, until the old entry expires and a retransmission is captured.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Redirect,
    Guard,
}

impl Stage {
    pub(super) fn capture(self, port: u16) -> String {
        match self {
            Self::Redirect => format!("redirect to :{port}"),
            Self::Guard => "drop".into(),
        }
    }
}

fn hooks(options: &Options) -> Vec<Chain> {
    let mut leaving = Chain::leaving(options, "output", "nat hook output priority -100");
    leaving.add("jump outbound");
    let mut arriving = Chain::arriving(options, "prerouting", "nat hook prerouting priority -100");
    arriving.add(format!("{TCP} jump inbound"));
    let mut leaving_guard = Chain::leaving(options, "output_guard", "filter hook output priority -90");
    let mut arriving_guard = Chain::arriving(options, "prerouting_guard", "filter hook prerouting priority -90");
    arriving_guard.add("iifname \"lo\" return");
    for (guard, decision) in [(&mut leaving_guard, "outbound_missed"), (&mut arriving_guard, "inbound_missed")] {
        guard.add("ct status dnat return");
        guard.add(format!("{OPENING} jump {decision}"));
    }
    let mut chains = vec![leaving, arriving, leaving_guard, arriving_guard];
    if options.dns.is_some() {
        // The agent's query and the application's may have the same ports, and must not share an entry.
        let mut zone = Chain::leaving(options, "dns_zone", "filter hook output priority -300");
        zone.each(proxy_owners(options), &format!("udp dport {DNS_PORT} ct original zone set 1"));
        chains.push(zone);
    }
    if options.drop_invalid {
        // A packet outside the window is not translated back, and would make the kernel reset the connection.
        let mut invalid = Chain::arriving(options, "invalid", "filter hook prerouting priority -160");
        invalid.add("ct state invalid drop");
        chains.push(invalid);
    }
    chains
}

fn outbound(options: &Options, name: &'static str, stage: Stage) -> Chain {
    let capture = format!("{TCP} {}", stage.capture(options.outbound_port));
    let mut chain = Chain::new(name);
    chain.each(among("meta l4proto { tcp, udp } th dport", &options.excluded_outbound_ports), "return");
    // The proxy on its way to the application.
    chain.each(["ip saddr 127.0.0.6", "ip6 saddr ::6"], &format!("{ON_LOOPBACK} return"));
    if options.mode == Mode::Tproxy {
        chain.add(format!("meta mark {} return", options.tproxy_mark));
    }
    // The proxy on its way to its own pod, as one of a service's endpoints.
    let spared: Vec<_> = [options.tunnel_port].into_iter().chain(options.dns.as_ref().map(|_| DNS_PORT)).collect();
    for owner in proxy_owners(options) {
        for ports in among("tcp dport !=", &spared).iter() {
            let to_pod = [format!("ip daddr != {}", options.loopback.trunc()), "ip6 daddr != ::1".into()];
            chain.each(to_pod, &format!("{ON_LOOPBACK} {owner} {ports} {}", stage.capture(options.inbound_port)));
        }
    }
    chain.each(proxy_owners(options), "return");
    match &options.owner_groups {
        Selection::All => chain.each(among("meta skgid", &options.excluded_owner_groups), "return"),
        Selection::Only(groups) => chain.each([among("meta skgid !=", groups).unwrap_or_default()], "return"),
    }
    if let Some(dns) = &options.dns {
        let query = format!("meta l4proto {{ tcp, udp }} th dport {DNS_PORT} {}", stage.capture(dns.agent_port));
        match &dns.servers {
            Selection::All => chain.add(query),
            Selection::Only(servers) => chain.each(towards(servers.iter().map(|ip| Range((*ip).into()))), &query),
        }
    }
    let names_loopback = |ranges: &[Range]| ranges.iter().any(|range| range.0.addr().is_loopback());
    if !matches!(&options.outbound_ranges, Selection::Only(ranges) if names_loopback(ranges)) {
        chain.add(format!("{ON_LOOPBACK} return"));
    }
    chain.each([format!("ip daddr {}", options.loopback.trunc()), "ip6 daddr ::1".into()], "return");
    chain.each(towards(options.excluded_outbound_ranges.iter().copied()), "return");
    chain.each(among("tcp dport", &options.outbound_ports), &capture);
    chain.each(included_ranges(options), &capture);
    chain
}

fn inbound(options: &Options, name: &'static str, stage: Stage) -> Chain {
    let mut chain = Chain::new(name);
    for guest in interfaces("iifname", &options.virtual_interfaces) {
        chain.each(included_ranges(options), &format!("{guest} {TCP} {}", stage.capture(options.outbound_port)));
        chain.add(format!("{guest} return"));
    }
    if options.mode == Mode::Redirect {
        chain.inbound_ports(options, &stage.capture(options.inbound_port));
    }
    chain
}

fn tproxy(options: &Options) -> [Chain; 4] {
    let mark = options.tproxy_mark;
    let mut divert = Chain::new("divert");
    divert.add(format!("{TCP} tproxy to :{} meta mark set {mark} accept", options.inbound_port));
    // With no proxy listening, the application must not answer in its place.
    divert.add(format!("{OPENING} drop"));

    let mut decision = Chain::new("inbound_tproxy");
    decision.inbound_ports(options, "goto divert");

    let mut arriving = Chain::arriving(options, "prerouting_tproxy", "filter hook prerouting priority -150");
    arriving.add("iifname \"lo\" return");
    arriving.each(interfaces("iifname", &options.virtual_interfaces), "return");
    // An opening packet is diverted whatever connection the kernel takes it for.
    arriving.each([OPENING, "ct direction original"], "goto inbound_tproxy");

    // The proxy marks what it sends from a client's address. The answers get the mark too, and so come back to it.
    let mut leaving = Chain::leaving(options, "output_tproxy", "route hook output priority -150");
    leaving.add(format!("{TCP} meta mark {mark} ct mark set {mark} return"));
    leaving.add(format!("{TCP} ct mark {mark} meta mark set {mark}"));
    [divert, decision, arriving, leaving]
}

fn proxy_owners(options: &Options) -> impl Iterator<Item = String> {
    let accounts = [among("meta skuid", &options.proxy_users), among("meta skgid", &options.proxy_groups)];
    accounts.into_iter().flatten().chain(options.proxy_mark.map(|mark| format!("meta mark {mark}")))
}

fn included_ranges(options: &Options) -> Vec<String> {
    match &options.outbound_ranges {
        Selection::All => vec![String::new()],
        Selection::Only(ranges) => towards(ranges.iter().copied()),
    }
}

/// A condition for each family that has a range.
fn towards(ranges: impl Iterator<Item = Range>) -> Vec<String> {
    let merged = IpNet::aggregate(&ranges.map(|range| range.0).collect());
    let (v4, v6): (Vec<_>, Vec<_>) = merged.into_iter().partition(|range| range.addr().is_ipv4());
    among("ip daddr", &v4).into_iter().chain(among("ip6 daddr", &v6)).collect()
}

/// One by one, since older kernels have no wildcards in a set.
pub(super) fn interfaces(key: &str, names: &[Interface]) -> Vec<String> {
    names.iter().map(|name| format!("{key} \"{}\"", name.to_string().replace('+', "*"))).collect()
}

/// Nothing for an empty list, which nft cannot spell.
pub(super) fn among(key: &str, values: &[impl Display]) -> Option<String> {
    let values: Vec<_> = values.iter().map(ToString::to_string).collect();
    (!values.is_empty()).then(|| format!("{key} {{ {} }}", values.join(", ")))
}

pub(super) struct Chain {
    name: &'static str,
    lines: Vec<String>,
}

impl Chain {
    fn new(name: &'static str) -> Self {
        Self { name, lines: Vec::new() }
    }

    pub(super) fn on(name: &'static str, hook: &str) -> Self {
        Self { name, lines: vec![format!("type {hook}; policy accept;")] }
    }

    fn arriving(options: &Options, name: &'static str, hook: &str) -> Self {
        Self::hooked(options, name, hook, "iifname")
    }

    fn leaving(options: &Options, name: &'static str, hook: &str) -> Self {
        Self::hooked(options, name, hook, "oifname")
    }

    fn hooked(options: &Options, name: &'static str, hook: &str, interface_key: &str) -> Self {
        let mut chain = Self::on(name, hook);
        chain.each((!options.ipv6).then_some("meta nfproto ipv6"), "return");
        chain.each(interfaces(interface_key, &options.excluded_interfaces), "return");
        chain
    }

    pub(super) fn add(&mut self, rule: impl Into<String>) {
        self.lines.push(rule.into());
    }

    /// A rule for each condition.
    pub(super) fn each(&mut self, conditions: impl IntoIterator<Item = impl Display>, rest: &str) {
        self.lines.extend(conditions.into_iter().map(|condition| format!("{condition} {rest}").trim().to_owned()));
    }

    fn inbound_ports(&mut self, options: &Options, verdict: &str) {
        self.add(format!("tcp dport {} return", options.tunnel_port));
        match &options.inbound_ports {
            Selection::All => {
                self.each(among("tcp dport", &options.excluded_inbound_ports), "return");
                self.add(format!("{TCP} {verdict}"));
            }
            Selection::Only(ports) => self.each(among("tcp dport", ports), verdict),
        }
    }

    fn render(&self) -> String {
        let lines: String = self.lines.iter().map(|line| format!("    {line}\n")).collect();
        format!("  chain {} {{\n{lines}  }}\n", self.name)
    }
}
