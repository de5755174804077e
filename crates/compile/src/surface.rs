//! Listeners with the route tables that they name, and the means to build them without conflicts.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use ipnet::IpNet;
use lateen_model::{Address, Application, Binding, Chain, ChainMatch, Direction, Host, Listener, Text};
use lateen_reactive::Hashed;
use smol_str::format_smolstr;

use crate::{Cx, Page, pages::paginate, proxy::Options, routing::HostPlan};

/// The proxy's own: administration, the agent, health, metrics.
pub(crate) const RESERVED_PORTS: [u16; 4] = [15000, 15020, 15021, 15090];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Surface {
    pub listeners: Vec<Page<Hashed<Listener>>>,
    pub tables: Vec<Page<Hashed<RouteTable>>>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct RouteTable {
    pub name: Text,
    /// A request's host is matched without its port.
    pub ignore_port: bool,
    /// No two have a domain in common.
    pub hosts: Vec<Page<Hashed<HostPlan>>>,
}

impl Surface {
    pub(crate) fn new(
        cx: &Cx,
        listeners: impl Iterator<Item = Listener>,
        tables: impl Iterator<Item = RouteTable>,
    ) -> Self {
        Self {
            listeners: paginate(cx, listeners.map(|listener| ((), Hashed::new(listener))), |it| it.name.clone()),
            tables: paginate(cx, tables.map(|table| ((), Hashed::new(table))), |it| it.name.clone()),
        }
    }

    pub fn all_listeners(&self) -> impl Iterator<Item = &Hashed<Listener>> {
        self.listeners.iter().flat_map(|page| page.iter())
    }

    pub fn all_tables(&self) -> impl Iterator<Item = &Hashed<RouteTable>> {
        self.tables.iter().flat_map(|page| page.iter())
    }
}

impl RouteTable {
    /// Each host comes with the namespace that it is paged by.
    pub(crate) fn new(cx: &Cx, name: Text, hosts: impl IntoIterator<Item = (Text, HostPlan)>) -> Self {
        let hosts = hosts.into_iter().map(|(namespace, plan)| (namespace, Hashed::new(plan)));
        Self { name, ignore_port: true, hosts: paginate(cx, hosts, |plan| plan.name.clone()) }
    }
}

/// A listener being filled. Chains are added in order of precedence, and each keeps only what is still free.
pub(crate) struct Draft {
    pub(crate) listener: Listener,
    taken: BTreeSet<(Option<IpNet>, Option<Host>, Option<Application>)>,
}

impl Draft {
    /// `addresses` are one, or one of each IP family.
    pub(crate) fn new(
        addresses: &[Address],
        port: u16,
        binding: Binding,
        direction: Direction,
        options: &Options,
    ) -> Self {
        let address = addresses.first().cloned().unwrap_or(Address::Ip(IpAddr::from([0; 4])));
        let listener = Listener {
            name: listener_name(&address, port),
            direction,
            address,
            alternates: addresses.iter().skip(1).filter_map(Address::ip).collect(),
            port,
            binding,
            chains: Vec::new(),
            fallback: None,
            sniff_timeout: options.sniff_timeout,
            proxy_protocol: false,
        };
        Self { listener, taken: BTreeSet::new() }
    }

    pub(crate) fn add(&mut self, chain: Chain) {
        fn or_any<T: Clone>(items: &[T]) -> Vec<Option<T>> {
            if items.is_empty() { vec![None] } else { items.iter().cloned().map(Some).collect() }
        }
        // A handshake can be matched by a whole name or by whole labels; `*` is the same as no condition.
        let names: Vec<_> =
            or_any(&chain.matches.server_names).into_iter().map(|name| name.filter(|it| !it.is_any())).collect();
        let names = names.iter().filter(|name| name.as_ref().is_none_or(|name| name.shelf() == *name));

        // Addresses with the same free names make one chain.
        let mut parts = BTreeMap::<Vec<Host>, Vec<IpNet>>::new();
        for address in or_any(&chain.matches.addresses) {
            let free =
                names.clone().filter(|name| self.taken.insert((address, (*name).clone(), chain.matches.application)));
            let (named, unnamed): (Vec<_>, Vec<_>) = free.cloned().partition(Option::is_some);
            for names in [named, unnamed].into_iter().filter(|names| !names.is_empty()) {
                parts.entry(names.into_iter().flatten().collect()).or_default().extend(address);
            }
        }
        for (server_names, addresses) in parts {
            let matches = ChainMatch { addresses, server_names, ..chain.matches.clone() };
            self.listener.chains.push(Chain { matches, ..chain.clone() });
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.listener.chains.is_empty()
    }
}

pub(crate) fn listener_name(address: &Address, port: u16) -> Text {
    match address {
        Address::Ip(IpAddr::V6(ip)) => format_smolstr!("[{ip}]_{port}"),
        address => format_smolstr!("{address}_{port}"),
    }
}

pub(crate) fn ip_addresses(ips: impl IntoIterator<Item = IpAddr>) -> Vec<Address> {
    ips.into_iter().map(Address::Ip).collect()
}

/// A host as it stands in a request's authority.
pub(crate) fn authority(host: &str) -> Text {
    if host.contains(':') { format_smolstr!("[{host}]") } else { host.into() }
}
