//! What a proxy holds, read from either kind's `/config_dump`. Each item keeps its JSON, for `-o json`.

mod certificate;
mod envoy;
mod native;
mod spelling;

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
pub use certificate::Certificate;
use serde_json::Value;

#[derive(Debug, Default)]
pub struct Dump {
    pub(crate) is_native: bool,
    pub(crate) listeners: Vec<Listener>,
    pub(crate) tables: Vec<RouteTable>,
    pub(crate) clusters: Vec<Cluster>,
    pub(crate) endpoints: Vec<Endpoints>,
    pub(crate) secrets: Vec<Secret>,
    pub(crate) rules: BTreeSet<AccessRule>,
    /// What each is the version of, and the version.
    pub(crate) versions: Vec<(&'static str, String)>,
    pub(crate) raw_secrets: Value,
    pub(crate) raw_bootstrap: Value,
    pub(crate) raw: Value,
    /// How many listeners and hosts a native proxy would load only when they are used.
    pub unloaded: u64,
}

/// What the items have in common.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    pub(crate) name: String,
    /// The control plane has sent it, under this name.
    pub(crate) is_dynamic: bool,
    pub(crate) raw: Value,
}

#[derive(Debug)]
pub(crate) struct Listener {
    pub(crate) source: Source,
    pub(crate) addresses: Vec<String>,
    pub(crate) port: u16,
    pub(crate) chains: Vec<Chain>,
}

#[derive(Debug)]
pub(crate) struct Chain {
    pub(crate) matches: ChainMatch,
    pub(crate) destination: Destination,
}

#[derive(Debug, Default)]
pub(crate) struct ChainMatch {
    pub(crate) server_names: Vec<String>,
    pub(crate) transport: String,
    pub(crate) application: String,
    pub(crate) addresses: Vec<String>,
    pub(crate) port: Option<u16>,
}

#[derive(Debug)]
pub(crate) enum Destination {
    Table(String),
    Inline(Vec<Host>),
    Clusters(Vec<String>),
    Other,
}

#[derive(Debug)]
pub(crate) struct RouteTable {
    pub(crate) source: Source,
    pub(crate) hosts: Vec<Host>,
}

#[derive(Clone, Debug)]
pub(crate) struct Host {
    pub(crate) name: String,
    pub(crate) domains: Vec<String>,
    pub(crate) routes: Vec<Route>,
}

#[derive(Clone, Debug)]
pub(crate) struct Route {
    pub(crate) path: lateen_model::PathMatch,
    /// If it has just one.
    pub(crate) cluster: Option<String>,
    /// As `NAME.NAMESPACE`, as in a cluster and an access rule.
    pub(crate) resource: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Cluster {
    pub(crate) source: Source,
    pub(crate) discovery: String,
    pub(crate) resource: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Endpoints {
    pub(crate) cluster: String,
    pub(crate) endpoints: Vec<Endpoint>,
    /// Without its endpoints, which belong under the key `list`.
    pub(crate) raw: Value,
    pub(crate) list: &'static str,
}

#[derive(Debug)]
pub(crate) struct Endpoint {
    pub(crate) address: String,
    pub(crate) port: Option<u16>,
    pub(crate) status: String,
    /// Absent if the dump does not say.
    pub(crate) is_ejected: Option<bool>,
    pub(crate) raw: Value,
}

#[derive(Debug)]
pub(crate) struct Secret {
    pub(crate) name: String,
    pub(crate) is_roots: bool,
    pub(crate) is_warming: bool,
    /// A chain's first, or every root.
    pub(crate) certificates: Vec<Certificate>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct AccessRule {
    pub(crate) action: AccessAction,
    /// Absent from an Envoy that allows nothing.
    pub(crate) policy: Option<String>,
    /// Absent for a policy that has none.
    pub(crate) rule: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum AccessAction {
    Deny,
    #[default]
    Allow,
    Log,
    Custom,
}

impl AccessRule {
    /// Either proxy names one `ns[NAMESPACE]-policy[NAME]-rule[INDEX]`.
    fn named(action: AccessAction, name: &str) -> Self {
        let parts = || {
            let (namespace, rest) = name.split_once("ns[")?.1.split_once("]-policy[")?;
            let (policy, rule) = rest.strip_suffix(']')?.split_once("]-rule[")?;
            Some((format!("{policy}.{namespace}"), rule))
        };
        let (policy, rule) = parts().unwrap_or((name.into(), ""));
        Self { action, policy: Some(policy), rule: Some(rule.into()) }
    }
}

impl Dump {
    /// It also takes Envoy's `/clusters?format=json`, which has only endpoints.
    pub fn read(json: &[u8]) -> Result<Self> {
        let mut raw: Value = serde_json::from_slice(json).context("it is not JSON")?;
        lateen_console::debug::redact(&mut raw);
        let mut dump = match raw.as_object() {
            Some(all) if all.contains_key("configs") || all.contains_key("cluster_statuses") => envoy::read(&raw)?,
            Some(all) if all.contains_key("local") || all.contains_key("bootstrap") && all.contains_key("unloaded") => {
                native::read(all)?
            }
            _ => bail!("it is not what a proxy's `/config_dump` gives"),
        };
        dump.listeners.sort_by(|a, b| (a.port, &a.addresses).cmp(&(b.port, &b.addresses)));
        // An inline table occurs in each of the chains that have it.
        dump.tables.sort_by(|a, b| a.source.name.cmp(&b.source.name));
        dump.tables.dedup_by(|a, b| a.source.raw == b.source.raw);
        dump.tables.iter_mut().for_each(|table| table.hosts.sort_by(|a, b| a.name.cmp(&b.name)));
        dump.endpoints.sort_by(|a, b| a.cluster.cmp(&b.cluster));
        Ok(Self { raw, ..dump })
    }

    pub fn is_native(&self) -> bool {
        self.is_native
    }

    /// Envoy's dump leaves them out.
    #[must_use]
    pub fn with_endpoints_of(self, other: Self) -> Self {
        Self { endpoints: other.endpoints, ..self }
    }

    /// As istioctl prints it.
    pub(crate) fn spelled(&self, raw: Value) -> Value {
        if self.is_native { raw } else { spelling::camel_case(raw) }
    }
}
