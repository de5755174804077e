//! A sidecar's route tables: which names lead to which service, and which routes compete for each.

use std::{collections::BTreeSet, sync::Arc};

use lateen_model::{Families, Host, Route, Text};
use rustc_hash::FxHashSet;
use smol_str::{ToSmolStr, format_smolstr};

use super::Imports;
use crate::{
    Cx,
    proxy::Options,
    registry::{Resolution, Service},
    routing::{Content, Family, HostPlan, Site, Source},
    surface::{RouteTable, authority},
};

/// Builds tables from one listener's imports.
pub(super) struct Tables<'a> {
    pub(super) imports: &'a Imports,
    pub(super) options: &'a Options,
    pub(super) families: Families,
    /// The name and route of the virtual host for every other name.
    pub(super) outside: &'a Route,
}

/// The names that are still free in one table. The first to ask for a name has it.
struct Names<'a> {
    taken: FxHashSet<Text>,
    /// No abbreviation may hide a service whose real name it is.
    services: &'a Imports,
    port: u16,
    /// The table serves several ports, so each name is followed by its port. Only on port 80 may that be left out.
    with_port: bool,
}

impl Tables<'_> {
    /// The table of one port, or of all for a listener that takes absolute URLs.
    pub(super) fn table(&self, cx: &Cx, name: Text, port: Option<u16>) -> RouteTable {
        let all_ports =
            || self.imports.services.values().flat_map(|service| &service.ports).map(|port| port.number).chain([80]);
        let ports: BTreeSet<u16> = port.map_or_else(|| all_ports().collect(), |port| [port].into());
        let mut names = Names {
            taken: [Text::new_static("*")].into_iter().collect(),
            services: self.imports,
            port: 0,
            with_port: port.is_none(),
        };
        let mut hosts = Vec::new();
        for port in ports {
            names.port = port;
            self.hosts_on_port(&mut names, &mut hosts);
        }
        let (route, any) = (self.outside.clone(), vec![Text::new_static("*")]);
        hosts.push((
            Text::default(),
            HostPlan::new(route.name.clone(), any, Content::Fixed(Box::new(route)), self.options),
        ));
        RouteTable { ignore_port: port.is_some(), ..RouteTable::new(cx, name, hosts) }
    }

    fn hosts_on_port(&self, names: &mut Names, hosts: &mut Vec<(Text, HostPlan)>) {
        let port = names.port;
        let serves_http = |service: &&Arc<Service>| service.port(port).is_some_and(|port| port.protocol.may_be_http());
        let mut services: Vec<_> = self.imports.services.values().filter(serves_http).collect();
        services.sort_by_key(|service| (!is_alias(service), service.rank()));
        let mut served = BTreeSet::new();
        for service in services {
            let routes = self.imports.routes_for(&service.key.host, port);
            // An alias is a virtual host of its own only if a route is about it.
            if is_alias(service) && !routes.iter().any(|route| route.hosts.contains(&service.key.host)) {
                continue;
            }
            served.insert(&service.key.host);
            let mut plan = service_plan(self.imports, service, port, Vec::new(), self.options);
            for known_as in
                [service].into_iter().chain(self.imports.aliases.get(&service.key.host).into_iter().flatten())
            {
                names.claim_service(
                    &mut plan,
                    known_as,
                    service.resolution == Resolution::Dialled && service.is_kubernetes(),
                );
            }
            let addresses = service.addresses.iter().filter(|net| net.prefix_len() == net.max_prefix_len());
            for ip in addresses.map(|net| net.addr()).filter(|ip| self.families.reach(*ip) && !ip.is_unspecified()) {
                plan.domains.extend(names.claim(authority(&ip.to_smolstr())));
            }
            hosts.push((service.key.namespace.clone(), plan));
        }

        // A route's other hosts work on the ports where one of its hosts is a service, and always on port 80.
        for route in
            self.imports.routes.iter().filter(|route| route.set.has_http && route.set.family != Family::GatewayApi)
        {
            let is_service =
                |host: &Host| served.contains(host) || host.is_wildcard() && served.iter().any(|it| host.covers(it));
            if port != 80 && !route.hosts.iter().any(is_service) {
                continue;
            }
            for host in route.hosts.iter().filter(|host| !is_service(host)) {
                let domains = names.claim(authority(host.as_str()));
                if !domains.is_empty() {
                    let content = Content::Contested { sources: sources(self.imports, host, port), service: None };
                    let plan = HostPlan::new(
                        format_smolstr!("{}:{port}", authority(host.as_str())),
                        domains,
                        content,
                        self.options,
                    );
                    hosts.push((route.set.age.namespace().clone(), plan));
                }
            }
        }
    }
}

fn is_alias(service: &Service) -> bool {
    matches!(service.resolution, Resolution::Alias(_))
}

fn sources(imports: &Imports, host: &Host, port: u16) -> Vec<Source> {
    let routes = imports.routes_for(host, port).into_iter().filter(|route| route.set.has_http);
    routes.map(|route| Source { routes: route.bound.clone(), site: Site::mesh(port) }).collect()
}

pub(crate) fn service_plan(
    imports: &Imports,
    service: &Service,
    port: u16,
    domains: Vec<Text>,
    options: &Options,
) -> HostPlan {
    let host = &service.key.host;
    let own = (!is_alias(service)).then(|| (service.key.clone(), port));
    let content = Content::Contested { sources: sources(imports, host, port), service: own };
    HostPlan::new(format_smolstr!("{}:{port}", authority(host.as_str())), domains, content, options)
}

impl Names<'_> {
    fn spellings(&self, name: Text) -> Vec<Text> {
        let with_port = self.with_port.then(|| format_smolstr!("{name}:{}", self.port));
        (!self.with_port || self.port == 80).then_some(name).into_iter().chain(with_port).collect()
    }

    fn claim(&mut self, name: Text) -> Vec<Text> {
        let mut spellings = self.spellings(name);
        spellings.retain(|spelling| self.taken.insert(spelling.clone()));
        spellings
    }

    /// Every name by which DNS finds the service. With `pods`, those of its pods too.
    fn claim_service(&mut self, plan: &mut HostPlan, service: &Service, pods: bool) {
        let (host, namespace) = (&service.key.host, &service.key.namespace);
        let is_ip = host.as_str().parse::<std::net::IpAddr>().is_ok();
        let mut names = vec![authority(host.as_str())];
        names.extend((!is_ip).then(|| format_smolstr!("{host}.")));
        let in_cluster = host.as_str().split_once(".svc.").and_then(|(start, _)| start.split_once('.'));
        let in_cluster = in_cluster.filter(|(name, space)| !name.starts_with('*') && !space.contains('.'));
        if let Some((name, space)) = in_cluster {
            let short = [format_smolstr!("{name}.{space}.svc"), format_smolstr!("{name}.{space}")];
            names.extend(short.into_iter().filter(|short| self.is_abbreviation(short)));
        }
        let of_pods: Vec<_> = names.iter().filter_map(|name| self.of_pods(name, pods)).collect();
        for name in names.into_iter().chain(of_pods) {
            plan.domains.extend(self.claim(name));
        }
        // Each namespace has its own meaning for a bare name.
        if let Some((name, space)) = in_cluster.filter(|(name, _)| self.is_abbreviation(name)) {
            let bare = [Some(Text::from(name)), self.of_pods(name, pods)].into_iter().flatten();
            let space = if space == namespace { namespace.clone() } else { space.into() };
            for spelling in bare.flat_map(|bare| self.spellings(bare)).collect::<Vec<_>>() {
                if self.taken.insert(format_smolstr!("{space}/{spelling}")) {
                    plan.short_names.push((space.clone(), spelling));
                }
            }
        }
    }

    fn of_pods(&self, name: &str, pods: bool) -> Option<Text> {
        pods.then(|| format_smolstr!("*.{name}")).filter(|pattern| self.is_abbreviation(pattern))
    }

    fn is_abbreviation(&self, name: &str) -> bool {
        !self.services.is_named(name)
    }
}
