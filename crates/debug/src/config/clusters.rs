//! Clusters and their endpoints.

use anyhow::Result;
use serde_json::Value;

use super::passes;
use crate::{
    dump::{Cluster, Dump, Endpoint, Endpoints},
    text::{Format, table},
};

#[derive(Clone, Debug, Default)]
pub struct ClusterFilter {
    pub fqdn: Option<String>,
    pub subset: Option<String>,
    pub direction: Option<String>,
    pub port: Option<u16>,
}

#[derive(Clone, Debug, Default)]
pub struct EndpointFilter {
    pub address: Option<String>,
    pub port: Option<u16>,
    pub cluster: Option<String>,
    pub status: Option<String>,
}

/// The parts of a name such as `outbound|80|v1|HOST`. Any other is all host.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Name<'a> {
    host: &'a str,
    port: Option<u16>,
    subset: &'a str,
    direction: &'a str,
}

impl<'a> Name<'a> {
    fn of(cluster: &'a Cluster) -> Self {
        let name = &cluster.source.name;
        match name.splitn(4, if name.contains('|') { "|" } else { "_." }).collect::<Vec<_>>()[..] {
            [direction, port, subset, host] => Self { host, port: port.parse().ok(), subset, direction },
            _ => Self { host: name, ..Self::default() },
        }
    }
}

impl ClusterFilter {
    fn takes(&self, name: &Name) -> bool {
        passes(self.fqdn.as_deref(), |it| name.host.contains(it))
            && passes(self.subset.as_deref(), |it| name.subset.contains(it))
            && passes(self.direction.as_deref(), |it| name.direction == it)
            && passes(self.port, |it| name.port == Some(it))
    }
}

pub fn clusters(dump: &Dump, filter: &ClusterFilter, format: Format) -> Result<String> {
    let mut all: Vec<_> = dump.clusters.iter().map(|it| (Name::of(it), it)).filter(|it| filter.takes(&it.0)).collect();
    all.sort_by(|a, b| a.0.cmp(&b.0));
    if format != Format::Short {
        return format.document(&dump.spelled(all.iter().map(|(_, it)| it.source.raw.clone()).collect()));
    }
    let or_dash = |text: &str| if text.is_empty() { "-".into() } else { text.to_owned() };
    let rows = all.iter().map(|(name, cluster)| {
        let port = name.port.map_or("-".into(), |port| port.to_string());
        let (discovery, rule) = (cluster.discovery.clone(), cluster.resource.clone().unwrap_or_default());
        [name.host.into(), port, or_dash(name.subset), or_dash(name.direction), discovery, rule]
    });
    Ok(table(["SERVICE FQDN", "PORT", "SUBSET", "DIRECTION", "TYPE", "DESTINATION RULE"], rows))
}

impl EndpointFilter {
    fn chosen<'a>(&self, set: &'a Endpoints) -> Vec<&'a Endpoint> {
        let takes = |endpoint: &&Endpoint| {
            passes(self.cluster.as_deref(), |it| set.cluster.eq_ignore_ascii_case(it))
                && passes(self.address.as_deref(), |it| endpoint.address.eq_ignore_ascii_case(it))
                && passes(self.port, |it| endpoint.port == Some(it))
                && passes(self.status.as_deref(), |it| endpoint.status.eq_ignore_ascii_case(it))
        };
        set.endpoints.iter().filter(takes).collect()
    }
}

pub fn endpoints(dump: &Dump, filter: &EndpointFilter, format: Format) -> Result<String> {
    let sets = dump.endpoints.iter().map(|set| (set, filter.chosen(set))).filter(|(_, chosen)| !chosen.is_empty());
    if format != Format::Short {
        let documents = sets.map(|(set, chosen)| {
            let mut fields = set.raw.as_object().cloned().unwrap_or_default();
            fields.insert(set.list.into(), chosen.iter().map(|it| it.raw.clone()).collect());
            Value::from(fields)
        });
        return format.document(&dump.spelled(documents.collect()));
    }
    let mut rows: Vec<_> = sets.flat_map(|(set, chosen)| chosen.into_iter().map(|it| row(&set.cluster, it))).collect();
    rows.sort();
    Ok(table(["ENDPOINT", "STATUS", "OUTLIER CHECK", "CLUSTER"], rows.into_iter()))
}

fn row(cluster: &str, Endpoint { address, port, status, is_ejected, .. }: &Endpoint) -> [String; 4] {
    let place = match port {
        Some(port) if address.contains(':') => format!("[{address}]:{port}"),
        Some(port) => format!("{address}:{port}"),
        None => format!("unix://{address}"),
    };
    let check = is_ejected.map_or("-", |is_ejected| if is_ejected { "FAILED" } else { "OK" });
    [place, status.clone(), check.into(), cluster.into()]
}
