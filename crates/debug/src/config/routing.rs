//! Listeners and routes.

use anyhow::Result;
use lateen_model::{PathMatch, TextMatch, UpstreamId};

use super::passes;
use crate::{
    dump::{Chain, ChainMatch, Destination, Dump, Host, Listener, Route},
    text::{Format, table},
};

const SHOWN_DOMAINS: usize = 2;

#[derive(Clone, Debug, Default)]
pub struct ListenerFilter {
    pub address: Option<String>,
    pub port: Option<u16>,
    /// `HTTP`, `TCP`, `HTTP+TCP` or `UNKNOWN`
    pub kind: Option<String>,
}

impl ListenerFilter {
    fn takes(&self, listener: &Listener) -> bool {
        passes(self.address.as_deref(), |wanted| listener.addresses.iter().any(|it| it.eq_ignore_ascii_case(wanted)))
            && passes(self.port, |it| listener.port == it)
            && passes(self.kind.as_deref(), |it| kind(listener).eq_ignore_ascii_case(it))
    }
}

pub fn listeners(dump: &Dump, filter: &ListenerFilter, is_verbose: bool, format: Format) -> Result<String> {
    let all = dump.listeners.iter().filter(|it| filter.takes(it));
    if format != Format::Short {
        return format.document(&dump.spelled(all.map(|it| it.source.raw.clone()).collect()));
    }
    if !is_verbose {
        let rows = all.map(|it| [it.addresses.join(","), it.port.to_string(), kind(it).into()]);
        return Ok(table(["ADDRESSES", "PORT", "TYPE"], rows));
    }
    let rows = all.flat_map(|it| {
        let row = |chain: &Chain| {
            [it.addresses.join(","), it.port.to_string(), matches(&chain.matches), destination(&chain.destination)]
        };
        it.chains.iter().map(row)
    });
    Ok(table(["ADDRESSES", "PORT", "MATCH", "DESTINATION"], rows))
}

fn kind(listener: &Listener) -> &'static str {
    let any = |test: fn(&Destination) -> bool| listener.chains.iter().any(|chain| test(&chain.destination));
    let http = any(|it| matches!(it, Destination::Table(_) | Destination::Inline(_)));
    let tcp = any(|it| matches!(it, Destination::Clusters(all) if *all != [UpstreamId::BlackHole.to_string()]));
    match (http, tcp) {
        (true, true) => "HTTP+TCP",
        (true, false) => "HTTP",
        (false, true) => "TCP",
        (false, false) => "UNKNOWN",
    }
}

fn matches(ChainMatch { server_names, transport, application, addresses, port }: &ChainMatch) -> String {
    let address = match port {
        Some(port) if addresses.is_empty() => format!("*:{port}"),
        Some(port) => format!("{}:{port}", addresses.join(",")),
        None => addresses.join(","),
    };
    let parts = [("SNI", &server_names.join(",")), ("Trans", transport), ("App", application), ("Addr", &address)];
    let parts: Vec<_> =
        parts.iter().filter(|(_, it)| !it.is_empty()).map(|(name, it)| format!("{name}: {it}")).collect();
    if parts.is_empty() { "ALL".into() } else { parts.join("; ") }
}

fn destination(destination: &Destination) -> String {
    match destination {
        Destination::Table(name) => format!("Route: {name}"),
        Destination::Clusters(all) if *all == [UpstreamId::Passthrough.to_string()] => all.join(","),
        Destination::Clusters(all) => format!("Cluster: {}", all.join(",")),
        Destination::Inline(hosts) => match &hosts.iter().flat_map(|host| &host.routes).collect::<Vec<_>>()[..] {
            [Route { path, cluster: Some(cluster), .. }] if *path == PathMatch::default() => {
                format!("Cluster: {cluster}")
            }
            routes => format!("Inline Route: {}", routes.iter().map(|it| path(it)).collect::<Vec<_>>().join(", ")),
        },
        Destination::Other => "Non-HTTP/Non-TCP".into(),
    }
}

fn path(route: &Route) -> String {
    match &route.path {
        PathMatch::Text(TextMatch::Exact(path)) => path.to_string(),
        PathMatch::Text(TextMatch::Prefix(start)) => format!("{start}*"),
        PathMatch::Text(TextMatch::Regex(regex)) => format!("regex {regex}"),
        PathMatch::Segments(start) => format!("PathPrefix:{start}"),
    }
}

pub fn routes(dump: &Dump, name: Option<&str>, is_verbose: bool, format: Format) -> Result<String> {
    let all = dump.tables.iter().filter(|table| passes(name, |name| table.source.name == name));
    if format != Format::Short {
        return format.document(&dump.spelled(all.map(|it| it.source.raw.clone()).collect()));
    }
    if !is_verbose {
        return Ok(table(
            ["NAME", "VIRTUAL HOSTS"],
            all.map(|it| [it.source.name.clone(), it.hosts.len().to_string()]),
        ));
    }
    let rows = all.flat_map(|table| table.hosts.iter().flat_map(|host| rows(&table.source.name, host)));
    Ok(table(["NAME", "VHOST NAME", "DOMAINS", "MATCH", "VIRTUAL SERVICE"], rows))
}

fn rows(table: &str, host: &Host) -> Vec<[String; 5]> {
    let mut domains = host.domains.iter().take(SHOWN_DOMAINS).cloned().collect::<Vec<_>>().join(", ");
    if host.domains.len() > SHOWN_DOMAINS {
        domains += &format!(" + {} more...", host.domains.len() - SHOWN_DOMAINS);
    }
    let row = |path, resource| [table.into(), host.name.clone(), domains.clone(), path, resource];
    match &host.routes[..] {
        [] => vec![row("/*".into(), "404".into())],
        routes => routes.iter().map(|it| row(path(it), it.resource.clone().unwrap_or_default())).collect(),
    }
}
