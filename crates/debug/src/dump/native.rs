//! The native proxy's dump: pieces of the model by their names.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use lateen_model::{
    self as model, Action, Address, Application, Discovery, Handler, Origin, Routes, Transport, Upstream, VirtualHost,
    access::Access, native::Piece,
};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    AccessAction, AccessRule, Certificate, Chain, ChainMatch, Cluster, Destination, Dump, Endpoint, Endpoints, Host,
    Listener, Route, RouteTable, Secret, Source,
};

#[derive(Deserialize)]
struct Credential {
    name: String,
    chain: Option<Vec<String>>,
    roots: Option<Vec<String>>,
}

pub(super) fn read(entries: &Map<String, Value>) -> Result<Dump> {
    let mut dump = Dump { is_native: true, ..Dump::default() };
    let mut tables = BTreeMap::<&str, Vec<_>>::new();
    for (key, raw) in entries {
        let unreadable = || format!("cannot read `{}`; is the proxy this version?", key.escape_debug());
        match (key.as_str(), key.split_once('/')) {
            ("unloaded", _) => dump.unloaded = raw.as_u64().unwrap_or_default(),
            ("bootstrap", _) => dump.take_bootstrap(raw),
            ("certificates", _) => {
                dump.secrets = Vec::deserialize(raw).with_context(unreadable)?.into_iter().map(secret).collect();
                dump.raw_secrets = raw.clone();
            }
            (_, Some(("listener" | "host" | "upstream" | "endpoints", name))) => {
                let inner = raw.as_object().and_then(|it| it.values().next()).cloned().unwrap_or_default();
                let source = Source { name: name.into(), is_dynamic: true, raw: inner };
                match Piece::deserialize(raw).with_context(unreadable)? {
                    Piece::Listener(listener) => dump.take_listener(&listener, source),
                    Piece::Upstream(upstream) => dump.take_upstream(&upstream, source),
                    Piece::Endpoints(all) => dump.endpoints.push(endpoints(name, &all)),
                    Piece::Host(it) => {
                        tables.entry(name.rsplit_once('/').map_or(name, |it| it.0)).or_default().push(it)
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }
    dump.tables.extend(tables.iter().map(|(name, hosts)| table(name, true, hosts)));
    Ok(dump)
}

impl Dump {
    fn take_bootstrap(&mut self, raw: &Value) {
        let versions =
            [("Istio Version", &raw["node"]["metadata"]["ISTIO_VERSION"]), ("Proxy Version", &raw["version"])];
        self.versions.extend(versions.into_iter().filter_map(|(what, it)| Some((what, it.as_str()?.into()))));
        self.raw_bootstrap = json!({"bootstrap": raw});
    }

    fn take_listener(&mut self, listener: &model::Listener, source: Source) {
        let chains = listener.chains.iter().chain(&listener.fallback).map(|chain| self.chain(chain)).collect();
        let addresses =
            [address(&listener.address)].into_iter().chain(listener.alternates.iter().map(|it| it.to_string()));
        self.listeners.push(Listener { source, addresses: addresses.collect(), port: listener.port, chains });
    }

    fn chain(&mut self, chain: &model::Chain) -> Chain {
        self.rules.extend(chain.access.iter().flat_map(|access| rules(access)));
        let destination = match &chain.handler {
            Handler::Tcp(forward) => Destination::Clusters(forward.legs.iter().map(|(id, _)| id.to_string()).collect()),
            Handler::Http(server) => match &server.routes {
                Routes::Table(name) => Destination::Table(name.to_string()),
                Routes::Fixed { name, host: only } => {
                    self.tables.push(table(name, false, std::slice::from_ref(only)));
                    Destination::Inline(vec![host(only)])
                }
            },
        };
        Chain { matches: chain_match(&chain.matches), destination }
    }

    fn take_upstream(&mut self, upstream: &Upstream, source: Source) {
        let discovery = match &upstream.discovery {
            Discovery::Registry => "EDS",
            Discovery::Dns { endpoints: all, one_at_a_time, .. } => {
                self.endpoints.push(endpoints(&source.name, all));
                if *one_at_a_time { "LOGICAL_DNS" } else { "STRICT_DNS" }
            }
            Discovery::Dialled { .. } => "ORIGINAL_DST",
            Discovery::RequestedHost { .. } => "DYNAMIC_DNS",
            Discovery::Fixed { .. } | Discovery::Nowhere => "STATIC",
        };
        self.clusters.push(Cluster {
            source,
            discovery: discovery.into(),
            resource: upstream.origin.as_ref().map(resource),
        });
    }
}

fn address(address: &Address) -> String {
    if let Address::Unix(path) = address { path.to_string() } else { address.to_string() }
}

fn resource(origin: &Origin) -> String {
    format!("{}.{}", origin.name(), origin.namespace())
}

fn chain_match(matches: &model::ChainMatch) -> ChainMatch {
    let transport = matches.transport.map(|it| if it == Transport::Tls { "tls" } else { "raw_buffer" });
    ChainMatch {
        server_names: matches.server_names.iter().map(ToString::to_string).collect(),
        transport: transport.unwrap_or_default().into(),
        application: matches.application.map(application).unwrap_or_default().into(),
        addresses: matches.addresses.iter().map(|block| block.trunc().to_string()).collect(),
        port: matches.port,
    }
}

pub(super) fn application(application: Application) -> &'static str {
    match application {
        Application::Http => "http/1.1,h2c",
        Application::Http10 => "http/1.0,http/1.1,h2c",
        Application::MeshHttp => "Istio HTTP",
        Application::MeshTcp => "Istio TCP",
        Application::Mesh => "Istio",
    }
}

fn table(name: &str, is_dynamic: bool, hosts: &[std::sync::Arc<VirtualHost>]) -> RouteTable {
    let source = Source { name: name.into(), is_dynamic, raw: json!({"name": name, "hosts": hosts}) };
    RouteTable { source, hosts: hosts.iter().map(|it| host(it)).collect() }
}

fn host(host: &VirtualHost) -> Host {
    let route = |route: &model::Route| Route {
        path: route.matches.path.clone(),
        cluster: match &route.action {
            Action::Forward(to) if to.legs.len() == 1 => to.legs.first().map(|leg| leg.target.upstream.to_string()),
            _ => None,
        },
        resource: route.origin.as_ref().map(resource),
    };
    let domains = host.domains.iter().map(ToString::to_string).collect();
    Host { name: host.name.to_string(), domains, routes: host.routes.iter().map(route).collect() }
}

fn endpoints(cluster: &str, all: &model::Endpoints) -> Endpoints {
    let endpoint = |it: &model::Endpoint| Endpoint {
        address: address(&it.address),
        port: (!matches!(it.address, Address::Unix(_))).then_some(it.port),
        status: if it.ready { "HEALTHY" } else { "UNHEALTHY" }.into(),
        is_ejected: None,
        raw: json!(it),
    };
    let endpoints = all.groups.iter().flat_map(|group| &group.endpoints).map(endpoint).collect();
    Endpoints { cluster: cluster.into(), endpoints, raw: json!({"name": cluster}), list: "endpoints" }
}

fn rules(access: &Access) -> Vec<AccessRule> {
    let lists = [
        (AccessAction::Deny, &access.enforced.deny[..]),
        (AccessAction::Allow, access.enforced.allow.as_deref().unwrap_or_default()),
        (AccessAction::Log, &access.audit),
    ];
    let lists = lists.into_iter().chain(access.delegations.iter().map(|it| (AccessAction::Custom, &it.rules[..])));
    let named = lists.flat_map(|(action, rules)| rules.iter().map(move |it| AccessRule::named(action, &it.name)));
    let allowing = |it| AccessRule { action: AccessAction::Allow, policy: Some(resource(it)), rule: None };
    named.chain(access.enforced.allowing.iter().map(allowing)).collect()
}

fn secret(Credential { name, chain, roots }: Credential) -> Secret {
    let is_roots = roots.is_some();
    let shown = chain.into_iter().flatten().take(1).chain(roots.into_iter().flatten());
    let certificates = shown.filter_map(|text| Certificate::from_der(&BASE64_STANDARD.decode(text).ok()?)).collect();
    Secret { name, is_roots, is_warming: false, certificates }
}
