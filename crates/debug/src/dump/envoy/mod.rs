//! Envoy's `/config_dump` and `/clusters?format=json`.

mod wire;

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use lateen_model::{Application, PathMatch, TextMatch};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    AccessAction, AccessRule, Certificate, Chain, ChainMatch, Cluster, Destination, Dump, Endpoint, Endpoints, Host,
    Listener, Route, RouteTable, Secret, Source, native,
};

fn typed<'a, T: Deserialize<'a>>(raw: &'a Value) -> Result<T> {
    T::deserialize(raw).context("it is not in Envoy's format")
}

pub(super) fn read(raw: &Value) -> Result<Dump> {
    let (wire::Dump { configs, cluster_statuses }, mut dump) = (typed(raw)?, Dump::default());
    dump.endpoints = cluster_statuses.into_iter().map(statuses).collect::<Result<_>>()?;
    for section in configs {
        let both = |fixed: Vec<wire::Held>, dynamic: Vec<wire::Held>| {
            let all = fixed.into_iter().map(|it| (it, false)).chain(dynamic.into_iter().map(|it| (it, true)));
            all.map(|(held, is_dynamic)| source(held.cluster, is_dynamic))
        };
        let active = section.dynamic_listeners.into_iter().filter_map(|it| it.active_state).collect();
        both(section.static_listeners, active).try_for_each(|source| dump.add_listener(source))?;
        for source in both(section.static_clusters, section.dynamic_active_clusters) {
            dump.clusters.push(cluster(source)?);
        }
        for source in both(Vec::new(), section.dynamic_route_configs) {
            dump.tables.push(table(source)?);
        }
        for source in both(section.static_endpoint_configs, section.dynamic_endpoint_configs) {
            dump.endpoints.push(assignment(&source.raw)?);
        }
        section.bootstrap.into_iter().for_each(|bootstrap| dump.add_bootstrap(&bootstrap));
        dump.add_secrets("dynamic_active_secrets", section.dynamic_active_secrets, false)?;
        dump.add_secrets("dynamic_warming_secrets", section.dynamic_warming_secrets, true)?;
    }
    Ok(dump)
}

fn source(mut raw: Value, is_dynamic: bool) -> Source {
    raw.as_object_mut().map(|fields| fields.remove("@type"));
    Source { name: raw["name"].as_str().unwrap_or_default().into(), is_dynamic, raw }
}

impl Dump {
    fn add_bootstrap(&mut self, raw: &Value) {
        let (node, build) = (&raw["node"], &raw["node"]["user_agent_build_version"]["version"]);
        let numbers =
            ["major_number", "minor_number", "patch"].map(|part| build[part].as_u64().unwrap_or(0).to_string());
        self.versions.extend(node["metadata"]["ISTIO_VERSION"].as_str().map(|it| ("Istio Version", it.into())));
        self.versions.push(("Envoy Version", numbers.join(".")));
        self.raw_bootstrap = json!({"bootstrap": raw});
    }

    fn add_secrets(&mut self, key: &str, all: Vec<Value>, is_warming: bool) -> Result<()> {
        for raw in &all {
            let wire::HeldSecret { name, secret } = typed(raw)?;
            let is_roots = secret.validation_context.is_some();
            let data = secret.validation_context.map_or(secret.tls_certificate.certificate_chain, |it| it.trusted_ca);
            let pem =
                [BASE64_STANDARD.decode(data.inline_bytes).unwrap_or_default(), data.inline_string.into()].concat();
            let certificates = Certificate::all_in(&pem).take(if is_roots { usize::MAX } else { 1 }).collect();
            self.secrets.push(Secret { name, is_roots, is_warming, certificates });
        }
        if !all.is_empty() {
            self.raw_secrets[key] = all.into();
        }
        Ok(())
    }

    fn add_listener(&mut self, source: Source) -> Result<()> {
        let listener: wire::Listener = typed(&source.raw)?;
        let chains = listener.filter_chains.into_iter().chain(listener.default_filter_chain);
        let chains = chains.map(|chain| self.add_chain(chain)).collect::<Result<_>>()?;
        let (first, port) = address(listener.address);
        let others = listener.additional_addresses.into_iter().map(|it| address(it.address).0);
        let addresses = [first].into_iter().chain(others).collect();
        self.listeners.push(Listener { source, addresses, port: port.unwrap_or(0), chains });
        Ok(())
    }

    fn add_chain(&mut self, chain: wire::Chain) -> Result<Chain> {
        let mut destination = Destination::Other;
        for filter in &chain.filters {
            self.add_rules(filter)?;
            if filter.name.ends_with("tcp_proxy") {
                destination = Destination::Clusters(clusters(typed(&filter.typed_config)?));
            } else if filter.name.ends_with("http_connection_manager") {
                let manager: wire::HttpManager = typed(&filter.typed_config)?;
                manager.http_filters.iter().try_for_each(|filter| self.add_rules(filter))?;
                if let Some(rds) = manager.rds {
                    destination = Destination::Table(rds.route_config_name);
                } else if let Some(raw) = manager.route_config {
                    let inline = table(source(raw, false))?;
                    destination = Destination::Inline(inline.hosts.clone());
                    self.tables.push(inline);
                }
            }
        }
        Ok(Chain { matches: chain_match(chain.filter_chain_match), destination })
    }

    fn add_rules(&mut self, filter: &wire::Filter) -> Result<()> {
        if !filter.name.ends_with(".rbac") || filter.typed_config.is_null() {
            return Ok(());
        }
        let rbac: wire::Rbac = typed(&filter.typed_config)?;
        if let Some(wire::Rules { action, policies }) = rbac.rules {
            let allows_nothing = policies.is_empty() && action == AccessAction::Allow;
            self.rules.extend(allows_nothing.then_some(AccessRule { action, policy: None, rule: None }));
            self.rules.extend(policies.keys().map(|name| AccessRule::named(action, name)));
        }
        if rbac.shadow_rules_stat_prefix.starts_with("istio_ext_authz_") {
            self.rules.extend(rbac.shadow_rules.policies.keys().map(|it| AccessRule::named(AccessAction::Custom, it)));
        }
        Ok(())
    }
}

fn address(address: wire::Address) -> (String, Option<u16>) {
    match address.socket_address {
        Some(socket) => (socket.address, Some(socket.port_value)),
        None => (address.pipe.unwrap_or_default().path, None),
    }
}

/// From `/apis/GROUP/VERSION/namespaces/NAMESPACE/KIND/NAME`.
fn resource(metadata: &wire::Metadata) -> Option<String> {
    match metadata.filter_metadata.istio.config.split('/').collect::<Vec<_>>()[..] {
        [.., "namespaces", namespace, _, name] => Some(format!("{name}.{namespace}")),
        _ => None,
    }
}

fn clusters(forward: wire::Forward) -> Vec<String> {
    forward.cluster.into_iter().chain(forward.weighted_clusters.clusters.into_iter().map(|it| it.name)).collect()
}

fn chain_match(matches: wire::ChainMatch) -> ChainMatch {
    let has = |name: &str| matches.application_protocols.iter().any(|it| it == name);
    let application = match (has("istio-h2"), has("istio")) {
        (true, true) => native::application(Application::Mesh).into(),
        (true, false) => native::application(Application::MeshHttp).into(),
        (false, true) => native::application(Application::MeshTcp).into(),
        (false, false) => matches.application_protocols.join(","),
    };
    ChainMatch {
        server_names: matches.server_names,
        transport: matches.transport_protocol,
        application,
        addresses: matches.prefix_ranges.iter().map(|it| format!("{}/{}", it.address_prefix, it.prefix_len)).collect(),
        port: matches.destination_port,
    }
}

fn table(source: Source) -> Result<RouteTable> {
    let host = |it: wire::Host| Host {
        name: it.name,
        domains: it.domains,
        routes: it.routes.into_iter().map(route).collect(),
    };
    let table: wire::RouteTable = typed(&source.raw)?;
    Ok(RouteTable { source, hosts: table.virtual_hosts.into_iter().map(host).collect() })
}

fn route(route: wire::Route) -> Route {
    let path = match route.matches {
        wire::RouteMatch { path: Some(path), .. } => PathMatch::Text(TextMatch::Exact(path.into())),
        wire::RouteMatch { path_separated_prefix: Some(path), .. } => PathMatch::Segments(path.into()),
        wire::RouteMatch { safe_regex: Some(it), .. } => PathMatch::Text(TextMatch::Regex(it.regex.into())),
        wire::RouteMatch { prefix, .. } => PathMatch::Text(TextMatch::Prefix(prefix.into())),
    };
    let cluster = <[String; 1]>::try_from(clusters(route.route)).ok().map(|[only]| only);
    Route { path, cluster, resource: resource(&route.metadata) }
}

fn cluster(source: Source) -> Result<Cluster> {
    let cluster: wire::Cluster = typed(&source.raw)?;
    let custom = cluster.cluster_type.map(|custom| match custom.name.as_str() {
        "envoy.cluster.dns" if custom.typed_config["all_addresses_in_single_endpoint"] == true => "LOGICAL_DNS".into(),
        "envoy.cluster.dns" => "STRICT_DNS".into(),
        "envoy.clusters.dynamic_forward_proxy" => "DYNAMIC_DNS".into(),
        _ => custom.name,
    });
    let discovery = custom.or(cluster.kind).unwrap_or("STATIC".into());
    Ok(Cluster { source, discovery, resource: resource(&cluster.metadata) })
}

fn endpoint(place: wire::Address, status: Option<String>, is_ejected: Option<bool>, raw: Value) -> Endpoint {
    let (address, port) = address(place);
    Endpoint { address, port, status: status.unwrap_or("HEALTHY".into()), is_ejected, raw }
}

fn statuses(mut raw: Value) -> Result<Endpoints> {
    let wire::ClusterStatus { name, host_statuses } = typed(&raw)?;
    let endpoints = host_statuses.into_iter().map(|raw| {
        let wire::HostStatus { address, health_status } = typed(&raw)?;
        Ok(endpoint(address, health_status.eds_health_status, Some(health_status.failed_outlier_check), raw))
    });
    raw.as_object_mut().map(|fields| fields.remove("host_statuses"));
    Ok(Endpoints { cluster: name, endpoints: endpoints.collect::<Result<_>>()?, raw, list: "host_statuses" })
}

fn assignment(raw: &Value) -> Result<Endpoints> {
    let wire::Assignment { cluster_name, endpoints } = typed(raw)?;
    let endpoints = endpoints.into_iter().flat_map(|locality| locality.lb_endpoints).map(|raw| {
        let member: wire::Member = typed(&raw)?;
        Ok(endpoint(member.endpoint.address, member.health_status, None, raw))
    });
    let (endpoints, raw) = (endpoints.collect::<Result<_>>()?, json!({"name": cluster_name}));
    Ok(Endpoints { cluster: cluster_name, endpoints, raw, list: "lb_endpoints" })
}
