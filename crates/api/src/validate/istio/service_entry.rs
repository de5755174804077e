use super::scope::{export_to, workload_selector};
use crate::FieldPath;
use crate::check::{Checker, Flaw, ensure, http, if_set, names, numbers, tls};
use crate::istio::*;

pub(crate) fn service_entry(c: &mut Checker, at: &FieldPath, entry: &ServiceEntry) {
    hosts(c, at, entry);
    c.at_most(at, "addresses", &entry.addresses, 256);
    c.strings(at, "addresses", &entry.addresses, |address| {
        names::subnet(address)?;
        let allows_blocks = matches!(entry.resolution, Resolution::None | Resolution::Static);
        ensure(allows_blocks || !address.contains('/'), || {
            Flaw::new("a CIDR block needs resolution `NONE` or `STATIC`")
        })
    });
    ports(c, at, entry);
    endpoints(c, at, entry);
    if entry.resolution == Resolution::DynamicDns {
        let fields = [("addresses", !entry.addresses.is_empty()), ("endpoints", !entry.endpoints.is_empty())];
        c.forbid(at, "with resolution `DYNAMIC_DNS`", &fields);
    }
    c.optional(at, "workloadSelector", &entry.workload_selector, workload_selector);
    export_to(c, at, &entry.export_to, true);
    c.strings(at, "subjectAltNames", &entry.subject_alt_names, tls::subject_alt_name);
}

fn hosts(c: &mut Checker, at: &FieldPath, entry: &ServiceEntry) {
    c.require(!entry.hosts.is_empty(), at, "hosts", "a ServiceEntry needs at least one host");
    c.at_most(at, "hosts", &entry.hosts, 256);
    c.strings(at, "hosts", &entry.hosts, |host| {
        ensure(host != "*", || Flaw::new("a ServiceEntry's host cannot be `*`"))?;
        names::wildcard_host(host)?;
        let is_wildcard = host.starts_with('*');
        match entry.resolution {
            Resolution::Dns | Resolution::DnsRoundRobin if entry.endpoints.is_empty() => ensure(!is_wildcard, || {
                Flaw::new("a wildcard cannot be looked up in DNS").help("add `endpoints`, or use resolution `NONE`")
            }),
            Resolution::DynamicDns => ensure(is_wildcard, || Flaw::new("resolution `DYNAMIC_DNS` is for wildcards")),
            _ => Ok(()),
        }
    });
    c.each(at, "hosts", &entry.hosts, |c, at, host| {
        if names::wildcard_host(host).is_ok() && names::whole_wildcard(host).is_err() {
            c.warn(at.clone(), "a wildcard that is only part of a label cannot match TLS traffic");
        }
    });
}

fn ports(c: &mut Checker, at: &FieldPath, entry: &ServiceEntry) {
    c.at_most(at, "ports", &entry.ports, 256);
    c.each(at, "ports", &entry.ports, |c, at, port| {
        c.field(at, "name", names::label(&port.name));
        c.field(at, "number", numbers::port(port.number));
        c.field(at, "protocol", if_set(&port.protocol, names::protocol));
        let protocol = Protocol::parse(&port.protocol);
        if entry.resolution == Resolution::DynamicDns {
            let names_host =
                matches!(protocol, Some(Protocol::Http | Protocol::Http2 | Protocol::Grpc | Protocol::Tls));
            c.require(names_host, at, "protocol", "resolution `DYNAMIC_DNS` needs HTTP, HTTP2, GRPC or TLS");
        } else if entry.resolution != Resolution::None && entry.hosts.len() > 1 {
            let names_host = protocol.is_some_and(|protocol| protocol.is_http() || protocol.is_tls());
            c.require(names_host, at, "protocol", "only HTTP and TLS can tell several hosts apart on one port");
        }
    });
    c.unique(at, "ports", &entry.ports, "name", |port| Some(&port.name).filter(|name| !name.is_empty()));
    c.unique(at, "ports", &entry.ports, "number", |port| Some(port.number).filter(|number| *number != 0));
}

fn endpoints(c: &mut Checker, at: &FieldPath, entry: &ServiceEntry) {
    let has_endpoints = !entry.endpoints.is_empty();
    c.exclusive(at, &[("endpoints", has_endpoints), ("workloadSelector", entry.workload_selector.is_some())]);
    if entry.resolution == Resolution::None && has_endpoints && !c.has_undecoded_field(at) {
        let flaw = Flaw::new("resolution `NONE` takes no endpoints").help("set `resolution` to `STATIC` or `DNS`");
        c.field(at, "endpoints", Err(flaw));
    }
    c.at_most(at, "endpoints", &entry.endpoints, if entry.resolution == Resolution::DnsRoundRobin { 1 } else { 4096 });
    let mut total_weight = 0u64;
    c.each(at, "endpoints", &entry.endpoints, |c, at, endpoint| {
        workload_entry(c, at, endpoint);
        let address = endpoint.address.as_str();
        let is_socket = address.starts_with(names::UNIX_PREFIX);
        match entry.resolution {
            Resolution::Static if is_socket => {
                c.require(entry.ports.len() == 1, at, "address", "a service on a Unix socket must have one port");
            }
            Resolution::Static if names::host(address).is_ok() => {
                c.field(at, "address", Err(Flaw::not(address, "an IP address").help("use resolution `DNS` for names")));
            }
            Resolution::Dns | Resolution::DnsRoundRobin
                if is_socket || (address.is_empty() && !endpoint.network.is_empty()) =>
            {
                c.field(at, "address", Err(Flaw::not(address, "a host name or an IP address")));
            }
            _ => {}
        }
        for name in endpoint.ports.keys().filter(|name| entry.ports.iter().all(|port| port.name != **name)) {
            let known: Vec<_> = entry.ports.iter().map(|port| port.name.as_str()).collect();
            c.here(&at.field("ports").key(name), Err(Flaw::not(name, "one of `spec.ports`").suggest(name, &known)));
        }
        total_weight += u64::from(endpoint.weight.max(1));
        c.require(u32::try_from(total_weight).is_ok(), at, "weight", "the weights add up to more than 4294967295");
    });
}

pub(crate) fn workload_entry(c: &mut Checker, at: &FieldPath, entry: &WorkloadEntry) {
    let is_reachable = !entry.address.is_empty() || !entry.network.is_empty();
    c.require(is_reachable, at, "address", "`address` is required, unless `network` is set");
    workload_template(c, at, entry);
}

pub(super) fn workload_template(c: &mut Checker, at: &FieldPath, entry: &WorkloadEntry) {
    if let Some(path) = entry.address.strip_prefix(names::UNIX_PREFIX) {
        c.field(at, "address", names::socket_path(path));
        c.forbid(at, "for a Unix socket", &[("ports", !entry.ports.is_empty())]);
    } else {
        c.field(at, "address", if_set(&entry.address, names::host_or_ip));
    }
    c.field(at, "ports", numbers::count(entry.ports.len(), 128));
    for (name, port) in &entry.ports {
        c.here(&at.field("ports").key(name), names::label(name).and(numbers::port(*port)));
    }
    c.field(at, "labels", numbers::count(entry.labels.len(), 256));
    c.entries(at, "labels", &entry.labels, names::label_pair);
    for (name, text, max) in [
        ("locality", &entry.locality, 2048),
        ("network", &entry.network, 2048),
        ("serviceAccount", &entry.service_account, 253),
    ] {
        c.field(at, name, numbers::length(text, 0..=max).and(http::line(text)));
    }
}
