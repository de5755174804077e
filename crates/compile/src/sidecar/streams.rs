//! The chains for a service's port that forward a connection without reading it as HTTP.

use ipnet::IpNet;
use lateen_model::{Chain, ChainMatch, Handler, Host, Origin};

use super::Imports;
use crate::{
    Cx,
    proxy::Options,
    registry::{Protocol, Resolution, Service},
    routing::{Site, forward_to_service, stream_forward, stream_rules},
};

pub(crate) struct Streams<'a> {
    pub(crate) imports: &'a Imports,
    pub(crate) options: &'a Options,
    pub(crate) service: &'a Service,
    /// The listener's port and protocol, which a Sidecar may have set.
    pub(crate) port: u16,
    pub(crate) protocol: Protocol,
}

impl Streams<'_> {
    /// In order of precedence. On a `shared` listener the service is known only by its `subnets` and its name.
    pub(crate) fn chains(&self, cx: &Cx, subnets: &[IpNet], shared: bool) -> Vec<Chain> {
        let Self { imports, options, service, port, protocol } = *self;
        let site = Site::mesh(port);
        let chain = |addresses: &[IpNet], server_names: Vec<Host>, handler: Handler, origin: &Origin| Chain {
            matches: ChainMatch { addresses: addresses.to_vec(), server_names, ..ChainMatch::default() },
            origin: Some(origin.clone()),
            ..Chain::new("", handler)
        };

        let mut chains = Vec::new();
        for route in imports.routes_for(&service.key.host, port).into_iter().filter(|route| route.set.has_streams) {
            let rules = cx.get(stream_rules, &route.bound.id);
            let rules = if protocol == Protocol::Tls { &rules.tls } else { &rules.tcp };
            for rule in rules.iter().filter(|rule| rule.when.holds(cx, &site)) {
                let handler = stream_forward(cx, &route.bound.targets, &rule.legs, &site, options.idle_timeout);
                let addresses = if rule.subnets.is_empty() || port == 0 { subnets } else { &rule.subnets };
                chains.push(chain(addresses, rule.server_names.clone(), handler, &rule.origin));
            }
        }
        // As in Istio, TLS routes replace the service's own: other server names are not for this service.
        if protocol != Protocol::Tls || chains.is_empty() {
            let by_name = protocol == Protocol::Tls && (shared || service.resolution == Resolution::RequestedHost);
            let aliases = imports.aliases.get(&service.key.host).into_iter().flatten().map(|alias| &alias.key.host);
            let names = [&service.key.host].into_iter().chain(aliases).filter(|_| by_name).cloned().collect();
            let handler =
                forward_to_service(cx, &service.key, service.only_port().unwrap_or(port), options.idle_timeout);
            chains.push(chain(subnets, names, handler, &service.origin));
        }
        chains
    }
}
