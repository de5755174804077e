//! What the agent knows of its pod.

use std::collections::BTreeMap;
use std::fs;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::path::Path;

use anyhow::{Context, Result};

use super::Environment;
use crate::agent::files;

pub(crate) struct Pod {
    pub(crate) name: String,
    pub(crate) namespace: String,
    pub(crate) account: String,
    pub(crate) ip: IpAddr,
    /// All of its addresses, `ip` first.
    pub(crate) ips: Vec<IpAddr>,
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) annotations: BTreeMap<String, String>,
}

impl Pod {
    pub(super) fn read(environment: &Environment) -> Result<Self> {
        let folder = environment.path("LATEEN_POD_INFO").unwrap_or_else(|| "./etc/istio/pod".into());
        let given = environment.read("INSTANCE_IP", "an IP address", |text| text.parse::<IpAddr>().ok())?;
        let mut ips = Vec::new();
        for ip in given.into_iter().chain(interface_addresses()) {
            if !ips.contains(&ip) {
                ips.push(ip);
            }
        }
        let host_name = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        Ok(Self {
            name: environment.text("POD_NAME", host_name.trim()),
            namespace: environment.get("POD_NAMESPACE").context("POD_NAMESPACE is not set")?.into(),
            account: environment.text("SERVICE_ACCOUNT", "default"),
            ip: *ips.first().context("INSTANCE_IP is not set, and no interface has an address")?,
            ips,
            labels: downward_file(&folder.join("labels"))?,
            annotations: downward_file(&folder.join("annotations"))?,
        })
    }

    pub(crate) fn loopback(&self) -> IpAddr {
        if self.ips.iter().any(IpAddr::is_ipv4) { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() }
    }
}

/// Those that other hosts can reach, IPv4 first.
fn interface_addresses() -> Vec<IpAddr> {
    let [v4, v6] = ["fib_trie", "if_inet6"].map(|name| fs::read_to_string(Path::new("/proc/net").join(name)));
    let (v4, v6) = (v4.unwrap_or_default(), v6.unwrap_or_default());
    let local = v4.lines().zip(v4.lines().skip(1)).filter(|(_, kind)| kind.trim() == "/32 host LOCAL");
    let v4 = local.filter_map(|(line, _)| line.split_whitespace().last()?.parse::<Ipv4Addr>().ok());
    let v6 = v6.lines().filter_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [address, _, _, "00", _, interface] if interface != "lo" => u128::from_str_radix(address, 16).ok(),
        _ => None,
    });
    let v4 = v4.filter(|ip| !ip.is_loopback() && !ip.is_link_local()).map(IpAddr::V4);
    v4.chain(v6.map(|bits| Ipv6Addr::from_bits(bits).into())).collect()
}

/// Reads lines of `key="value"`, as Kubernetes's downward API writes them.
fn downward_file(path: &Path) -> Result<BTreeMap<String, String>> {
    let text = files::read_optional(path)?.unwrap_or_default();
    let entry = |(line, number): (&str, usize)| {
        let entry = line.split_once('=').and_then(|(key, value)| Some((key.to_owned(), unquote(value)?)));
        entry.with_context(|| format!("line {number} of {} is not of the form key=\"value\"", path.display()))
    };
    text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()).map(entry).collect()
}

/// Undoes Go's quoting.
fn unquote(quoted: &str) -> Option<String> {
    let mut letters = quoted.strip_prefix('"')?.strip_suffix('"')?.chars();
    let mut text = String::new();
    while let Some(letter) = letters.next() {
        let escaped = if letter == '\\' { Some(letters.next()?) } else { None };
        let mut code = |digits| {
            let digits: String = letters.by_ref().take(digits).collect();
            char::from_u32(u32::from_str_radix(&digits, 16).ok()?)
        };
        text.push(match escaped {
            None => letter,
            Some('x') => code(2)?,
            Some('u') => code(4)?,
            Some('U') => code(8)?,
            Some(short) => "\x07\x08\x0c\n\r\t\x0b\\\"".chars().nth("abfnrtv\\\"".find(short)?)?,
        });
    }
    Some(text)
}

#[cfg(test)]
mod tests {
    use super::unquote;

    #[test]
    fn values_are_quoted_as_in_go() {
        assert_eq!(unquote(r#""a=\"b\"\n\\\x01\u00e9""#).unwrap(), "a=\"b\"\n\\\x01é");
        for text in ["a", "\"", r#""\""#, r#""\q""#, r#""\xzz""#] {
            assert_eq!(unquote(text), None, "{text}");
        }
    }
}
