//! A node proxy's dump, ours or ztunnel's, as tables.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use crate::text::{Format, table};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Part {
    /// Every pod and other workload that it knows, and how it is reached
    #[value(aliases = ["workloads", "w"])]
    Workload,
    /// Services, with their waypoints and healthy endpoints
    #[value(aliases = ["services", "svc", "s"])]
    Service,
    /// The authorization policies that it holds
    #[value(aliases = ["policies", "p"])]
    Policy,
    /// The certificates of its node's accounts
    #[value(aliases = ["certificates", "certs", "cert"])]
    Certificate,
    /// All of the above
    All,
}

/// Empty fields take everything.
#[derive(Default)]
pub struct Filter {
    pub namespace: Option<String>,
    pub node: Option<String>,
    pub address: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Item {
    name: String,
    namespace: String,
    node: String,
    workload_ips: Vec<String>,
    vips: Vec<String>,
    hostname: String,
    protocol: String,
    waypoint: Option<Waypoint>,
    endpoints: BTreeMap<String, Endpoint>,
    action: String,
    scope: String,
    identity: String,
    state: String,
    cert_chain: Vec<Certificate>,
}

#[derive(Deserialize)]
struct Waypoint {
    destination: String,
}

#[derive(Deserialize)]
struct Endpoint {
    status: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Certificate {
    expiration_time: String,
}

impl Item {
    /// Without their networks.
    fn addresses(&self) -> impl Iterator<Item = &str> {
        let vips = self.vips.iter().map(|it| it.split_once('/').map_or(it.as_str(), |(_, address)| address));
        self.workload_ips.iter().map(String::as_str).chain(vips)
    }

    fn place(&self) -> String {
        let listed = self.addresses().collect::<Vec<_>>().join(",");
        if listed.is_empty() && !self.protocol.is_empty() { self.hostname.clone() } else { listed }
    }

    fn waypoint(&self) -> String {
        let name = self.waypoint.as_ref().and_then(|it| it.destination.split_once('/'));
        name.map_or(
            "None",
            |(_, host)| if host.contains(".svc.") { host.split('.').next().unwrap_or(host) } else { host },
        )
        .into()
    }

    fn passes(&self, Filter { namespace, node, address }: &Filter) -> bool {
        let is_certificate = !self.identity.is_empty();
        namespace
            .as_ref()
            .is_none_or(|it| *it == self.namespace || is_certificate && self.identity.contains(&format!("/ns/{it}/")))
            && node.as_ref().is_none_or(|it| *it == self.node)
            && address.as_ref().is_none_or(|it| self.addresses().any(|own| own == it))
    }
}

pub fn show(dump: &[u8], part: Part, filter: &Filter, format: Format) -> Result<String> {
    let dump: Value = serde_json::from_slice(dump).context("the dump is not JSON")?;
    match part {
        Part::All if format != Format::Short => format.document(&dump),
        Part::All => {
            let parts = [Part::Workload, Part::Service, Part::Policy, Part::Certificate];
            Ok(parts
                .map(|part| section(&dump, part, filter, format))
                .into_iter()
                .collect::<Result<Vec<_>>>()?
                .join("\n"))
        }
        part => section(&dump, part, filter, format),
    }
}

fn section(dump: &Value, part: Part, filter: &Filter, format: Format) -> Result<String> {
    let key = ["workloads", "services", "policies", "certificates"].get(part as usize).copied().unwrap_or_default();
    let listed = dump[key].as_array().with_context(|| format!("it has no `{key}`, so it is not a node proxy's"))?;
    let mut items = listed.iter().map(|value| Ok((Item::deserialize(value)?, value))).collect::<Result<Vec<_>>>()?;
    items.retain(|(item, _)| item.passes(filter));
    items.sort_by(|(a, _), (b, _)| (&a.namespace, &a.name, &a.identity).cmp(&(&b.namespace, &b.name, &b.identity)));
    if format != Format::Short {
        return format.document(&items.iter().map(|(_, value)| value).collect::<Vec<_>>());
    }
    let items = items.into_iter().map(|(item, _)| item);
    Ok(match part {
        Part::Workload => table(
            ["NAMESPACE", "POD NAME", "ADDRESS", "NODE", "WAYPOINT", "PROTOCOL"],
            items.map(|it| {
                [it.namespace.clone(), it.name.clone(), it.place(), it.node.clone(), it.waypoint(), it.protocol]
            }),
        ),
        Part::Service => table(
            ["NAMESPACE", "SERVICE NAME", "SERVICE VIP", "WAYPOINT", "ENDPOINTS"],
            items.map(|it| {
                let healthy = it.endpoints.values().filter(|it| it.status == "Healthy").count();
                [
                    it.namespace.clone(),
                    it.name.clone(),
                    it.place(),
                    it.waypoint(),
                    format!("{healthy}/{}", it.endpoints.len()),
                ]
            }),
        ),
        Part::Policy => table(
            ["NAMESPACE", "POLICY NAME", "ACTION", "SCOPE"],
            items.map(|it| [it.namespace, it.name, it.action, it.scope]),
        ),
        Part::Certificate | Part::All => table(
            ["CERTIFICATE NAME", "STATUS", "NOT AFTER"],
            items.map(|it| {
                [
                    it.identity,
                    it.state,
                    it.cert_chain.into_iter().next().map(|it| it.expiration_time).unwrap_or_default(),
                ]
            }),
        ),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn dump() -> Vec<u8> {
        let waypoint = json!({"destination": "shop/gate.shop.svc.cluster.local"});
        let endpoints = json!({"a": {"status": "Healthy"}, "b": {"status": "Unhealthy"}});
        let dump = json!({
            "workloads": [
                {"name": "web", "namespace": "shop", "workloadIps": ["10.0.0.1"], "node": "a", "protocol": "HBONE", "waypoint": waypoint},
                {"name": "bank", "namespace": "legacy", "hostname": "bank.example.org", "protocol": "TCP", "waypoint": null},
            ],
            "services": [{"name": "web", "namespace": "shop", "vips": ["/10.96.0.1"], "endpoints": endpoints, "waypoint": waypoint}],
            "policies": [{"name": "readers", "namespace": "shop", "action": "Allow", "scope": "Namespace"}],
            "certificates": [
                {"identity": "spiffe://cluster.local/ns/shop/sa/web", "state": "Available", "certChain": [{"expirationTime": "2030-01-01T00:00:00Z"}]},
            ],
        });
        dump.to_string().into_bytes()
    }

    #[test]
    fn every_table() {
        insta::assert_snapshot!(show(&dump(), Part::All, &Filter::default(), Format::Short).unwrap());
    }

    #[test]
    fn filters_hold_for_documents_too() {
        let filter = Filter { address: Some("10.0.0.1".into()), ..Filter::default() };
        let shown: Value =
            serde_json::from_str(&show(&dump(), Part::Workload, &filter, Format::Json).unwrap()).unwrap();
        assert_eq!(shown.as_array().unwrap().iter().map(|it| &it["name"]).collect::<Vec<_>>(), ["web"]);
    }
}
