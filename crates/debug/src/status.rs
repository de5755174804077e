//! `proxy-status`: the table of connected proxies.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use lateen_api::closest_matches;
use lateen_console::debug::{ProxySync, SyncStatus};
use lateen_proto::admin::CLIENT_CONFIG;
use lateen_xds::{DEBUG_TYPE, ResourceType};
use serde_json::{Value, json};

use crate::text::{Format, grid, suggestion, table};

/// These come first, in istioctl's order.
const CORE: [ResourceType; 4] =
    [ResourceType::Cluster, ResourceType::Listener, ResourceType::Endpoints, ResourceType::Route];

pub fn show(mut proxies: Vec<ProxySync>, is_verbose: bool, format: Format) -> Result<String> {
    proxies.sort_by(|a, b| (&a.proxy, &a.istiod).cmp(&(&b.proxy, &b.istiod)));
    match format {
        Format::Short if is_verbose => Ok(by_type(&proxies)),
        Format::Short => Ok(summary(&proxies)),
        _ => documents(&proxies, format),
    }
}

/// Leaves those of the namespace. If that is none of several, it says so.
pub fn narrow(proxies: &mut Vec<ProxySync>, namespace: &str) -> Option<String> {
    let known: BTreeSet<_> = proxies.iter().map(|it| it.namespace.clone()).collect();
    proxies.retain(|it| it.namespace == namespace);
    (proxies.is_empty() && !known.is_empty()).then(|| {
        format!(
            "no proxy of the namespace `{namespace}` is connected{}",
            suggestion(closest_matches(namespace, &known))
        )
    })
}

/// What a table has no room for: why each proxy has rejected something.
pub fn rejections(proxies: &[ProxySync]) -> Vec<String> {
    let all = proxies.iter().flat_map(|proxy| proxy.resources.iter().map(move |(url, it)| (&proxy.proxy, url, it)));
    let rejected = all.filter(|(.., it)| it.status == SyncStatus::Error);
    rejected.map(|(proxy, url, it)| format!("{proxy} has rejected its {}: {}", short(url), it.last_error)).collect()
}

fn short(url: &str) -> String {
    ResourceType::from_type_url(url).map_or(url.into(), |kind| kind.short_name().to_uppercase())
}

fn ordered<'a>(urls: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let rank = |url| CORE.iter().position(|kind| kind.type_url() == url).unwrap_or(CORE.len());
    urls.map(|url| (rank(url), url)).collect::<BTreeSet<_>>().into_iter().map(|(_, url)| url).collect()
}

fn word(status: SyncStatus) -> &'static str {
    match status {
        SyncStatus::Synced => "SYNCED",
        SyncStatus::NotSent => "NOT SENT",
        SyncStatus::Stale => "STALE",
        SyncStatus::Error => "ERROR",
    }
}

fn summary(proxies: &[ProxySync]) -> String {
    let row = |it: &ProxySync| {
        let names: Vec<_> = ordered(it.resources.keys().map(String::as_str)).into_iter().map(short).collect();
        let types = format!("{} ({})", names.len(), names.join(","));
        let worst = word(it.resources.values().map(|it| it.status).max().unwrap_or_default());
        [it.proxy.clone(), it.cluster_id.clone(), it.istiod.clone(), it.istio_version.clone(), types, worst.into()]
    };
    table(["NAME", "CLUSTER", "ISTIOD", "VERSION", "SUBSCRIBED TYPES", "STATUS"], proxies.iter().map(row))
}

fn by_type(proxies: &[ProxySync]) -> String {
    let seen = proxies.iter().flat_map(|it| it.resources.keys().map(String::as_str));
    let urls = ordered(seen.chain(CORE.map(ResourceType::type_url)));
    let names: Vec<_> = urls.iter().map(|url| short(url)).collect();
    let headings = ["NAME", "CLUSTER"].into_iter().chain(names.iter().map(String::as_str)).chain(["ISTIOD", "VERSION"]);
    let row = |it: &ProxySync| {
        let states = urls.iter().map(|url| it.resources.get(*url).map_or("IGNORED", |it| word(it.status)));
        let cells = [&*it.proxy, &it.cluster_id].into_iter().chain(states).chain([&*it.istiod, &it.istio_version]);
        cells.map(String::from).collect()
    };
    grid(&headings.collect::<Vec<_>>(), proxies.iter().map(row))
}

/// As istioctl prints them: a discovery response from each replica.
fn documents(proxies: &[ProxySync], format: Format) -> Result<String> {
    let mut replicas = BTreeMap::<&str, Vec<Value>>::new();
    proxies.iter().for_each(|it| replicas.entry(&it.istiod).or_default().push(client_config(it)));
    if replicas.is_empty() {
        replicas.insert("", Vec::new());
    }
    let documents = replicas.into_iter().map(|(replica, resources)| {
        let control_plane = json!({"identifier": json!({"Component": "istiod", "ID": replica}).to_string()});
        let type_url = format!("{DEBUG_TYPE}/syncz");
        format.document(&json!({"typeUrl": type_url, "resources": resources, "controlPlane": control_plane}))
    });
    Ok(documents.collect::<Result<Vec<_>>>()?.join(if format == Format::Yaml { "---\n" } else { "" }))
}

fn client_config(proxy: &ProxySync) -> Value {
    let configs = proxy.resources.iter().map(|(url, it)| {
        let mut config = json!({"typeUrl": url, "configStatus": it.status});
        if it.status == SyncStatus::Error {
            config["errorState"] = json!({"details": it.last_error});
        }
        config
    });
    let metadata =
        json!({"CLUSTER_ID": proxy.cluster_id, "ISTIO_VERSION": proxy.istio_version, "NAMESPACE": proxy.namespace});
    let node = json!({"id": proxy.proxy, "metadata": metadata});
    json!({"@type": CLIENT_CONFIG, "node": node, "genericXdsConfigs": configs.collect::<Value>()})
}
