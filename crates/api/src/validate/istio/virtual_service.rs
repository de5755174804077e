use super::http_route::http_route;
use super::scope::export_to;
use crate::check::{Checker, Flaw, Verdict, ensure, http, if_set, items, names, numbers};
use crate::istio::*;
use crate::{FieldPath, Labels, Text};

pub(crate) fn virtual_service(c: &mut Checker, at: &FieldPath, service: &VirtualService) {
    if service.hosts.is_empty() && !c.has_undecoded_field(at) {
        let fields = [
            ("gateways", !service.gateways.is_empty()),
            ("tls", !service.tls.is_empty()),
            ("tcp", !service.tcp.is_empty()),
        ];
        c.forbid(at, "in a delegate, which a VirtualService without `hosts` is", &fields);
    }
    hosts(c, at, service);
    gateways(c, at, &service.gateways);
    export_to(c, at, &service.export_to, false);
    let has_routes = !(service.http.is_empty() && service.tls.is_empty() && service.tcp.is_empty());
    c.require_content(has_routes, at, "a VirtualService needs `http`, `tls` or `tcp` routes");
    c.each(at, "http", &service.http, |c, at, route| http_route(c, at, route, service));
    c.each(at, "tls", &service.tls, |c, at, route| tls_route(c, at, route, service));
    c.each(at, "tcp", &service.tcp, tcp_route);
}

pub(super) fn applies_to_mesh(service: &VirtualService) -> bool {
    service.gateways.is_empty() || service.gateways.iter().any(|gateway| gateway == "mesh")
}

/// A name like `outbound_.80_._.api.shop`, which sidecars send as SNI and so a gateway can route by.
fn is_mesh_server_name(host: &str) -> bool {
    host.starts_with("outbound_.") && host.len() <= 255 && http::is_token(host) && !host.contains('*')
}

fn host(host: &str, service: &VirtualService) -> Verdict {
    let is_special = names::is_ip(host) || (is_mesh_server_name(host) && !applies_to_mesh(service));
    if is_special { Ok(()) } else { names::wildcard_host(host) }
}

fn hosts(c: &mut Checker, at: &FieldPath, service: &VirtualService) {
    let on_mesh = applies_to_mesh(service);
    let is_wildcard = |host: &&Text| names::wildcard_host(host).is_ok() && host.starts_with('*');
    let wildcards: Vec<_> = service.hosts.iter().filter(is_wildcard).filter(|host| !on_mesh || *host != "*").collect();
    c.strings(at, "hosts", &service.hosts, |name| {
        host(name, service)?;
        ensure(name != "*" || !on_mesh, || {
            Flaw::new("the host `*` is only for gateways").help("list a gateway under `gateways`, without `mesh`")
        })?;
        match wildcards.iter().find(|wildcard| **wildcard != name && names::covers(wildcard, name)) {
            Some(wildcard) => Err(Flaw::new(format!("`{wildcard}` already covers this host")).help("remove one")),
            None => Ok(()),
        }
    });
    c.unique(at, "hosts", &service.hosts, "name", Some);
}

fn gateways(c: &mut Checker, at: &FieldPath, gateways: &[Text]) {
    for (at, gateway) in items(at, "gateways", gateways) {
        match gateway.split_once('/') {
            Some((".", name)) => c.here(&at, names::label(name)),
            Some((namespace, name)) => c.here(&at, names::label(namespace).and_then(|()| names::label(name))),
            None if gateway.contains('.') && names::host(gateway).is_ok() => {
                c.warn(at, "this form of a gateway's name is deprecated; write `namespace/name`");
            }
            None => c.here(&at, names::label(gateway)),
        }
    }
}

/// The conditions on the caller that every kind of match has.
pub(super) fn source(c: &mut Checker, at: &FieldPath, labels: &Labels, namespace: &str, through: &[Text]) {
    c.entries(at, "sourceLabels", labels, names::label_pair);
    c.field(at, "sourceNamespace", if_set(namespace, names::label));
    gateways(c, at, through);
}

fn tls_route(c: &mut Checker, at: &FieldPath, route: &TlsRoute, service: &VirtualService) {
    c.require(!route.matches.is_empty(), at, "match", "a TLS route needs a match");
    c.each(at, "match", &route.matches, |c, at, condition| {
        c.require(!condition.sni_hosts.is_empty(), at, "sniHosts", "a TLS match needs at least one SNI host");
        c.each(at, "sniHosts", &condition.sni_hosts, |c, at, name| {
            if names::is_ip(name) {
                return c.warn(at.clone(), "clients do not send an IP address as SNI");
            }
            let is_covered = service.hosts.iter().any(|host| names::covers(host, name));
            let uncovered = || Flaw::not(name, "covered by `spec.hosts`").help("add it there");
            c.here(at, host(name, service).and(names::whole_wildcard(name)).and(ensure(is_covered, uncovered)));
        });
        c.strings(at, "destinationSubnets", &condition.destination_subnets, names::subnet);
        source(c, at, &condition.source_labels, &condition.source_namespace, &condition.gateways);
    });
    destinations(c, at, &route.route);
}

fn tcp_route(c: &mut Checker, at: &FieldPath, route: &TcpRoute) {
    c.each(at, "match", &route.matches, |c, at, condition| {
        c.strings(at, "destinationSubnets", &condition.destination_subnets, names::subnet);
        c.field(at, "sourceSubnet", if_set(&condition.source_subnet, names::subnet));
        source(c, at, &condition.source_labels, &condition.source_namespace, &condition.gateways);
    });
    destinations(c, at, &route.route);
}

fn destinations(c: &mut Checker, at: &FieldPath, route: &[RouteDestination]) {
    c.require_content(!route.is_empty(), at, "the route needs a destination, under `route`");
    c.each(at, "route", route, |c, at, item| destination(c, &at.field("destination"), &item.destination));
    c.field(at, "route", weights(route.iter().map(|item| item.weight)));
}

pub(super) fn weights(weights: impl ExactSizeIterator<Item = u32>) -> Verdict {
    let is_split = weights.len() > 1;
    let total: u64 = weights.map(u64::from).sum();
    ensure(total > 0 || !is_split, || Flaw::new("the weights add up to 0").help("give a destination a `weight`"))?;
    ensure(u32::try_from(total).is_ok(), || Flaw::new(format!("the weights add up to more than {}", u32::MAX)))
}

pub(super) fn destination(c: &mut Checker, at: &FieldPath, destination: &Destination) {
    c.require(destination.host != "*", at, "host", "a destination cannot be `*`");
    c.field(at, "host", names::wildcard_host(&destination.host));
    c.field(at, "subset", if_set(&destination.subset, names::label));
    c.optional(at, "port", &destination.port, port_selector);
}

pub(super) fn port_selector(c: &mut Checker, at: &FieldPath, port: &PortSelector) {
    c.field(at, "number", numbers::port(port.number));
}
