//! The parts of a view that fixtures are about, in a few words.

use lateen_xds::{ResourceType, View};
use serde_json::Value;

use super::world::{items, json};

pub(crate) fn find(view: &View, kind: ResourceType, name: &str) -> Value {
    json(view.table(kind).get(name).unwrap_or_else(|| panic!("there is no {name} in {:?}", view.table(kind))))
}

pub(crate) fn names(view: &View, kind: ResourceType) -> Vec<&str> {
    let mut names: Vec<_> = view.table(kind).iter().map(|resource| resource.name()).collect();
    names.sort_unstable();
    names
}

/// The outbound clusters, as `HOST:PORT` or `HOST:PORT/SUBSET`.
pub(crate) fn upstreams(view: &View) -> String {
    let outbound = names(view, ResourceType::Cluster).into_iter().filter(|name| name.starts_with("outbound|"));
    let mut short: Vec<_> = outbound.map(short_name).collect();
    short.sort();
    short.join(" ")
}

/// What the routes for `domain` do, in order: the clusters that they send to, or the status that they answer.
pub(crate) fn routes(view: &View, table: &str, domain: &str) -> String {
    let table = find(view, ResourceType::Route, table);
    let host = items(&table["virtual_hosts"]).iter().find(|host| items(&host["domains"]).contains(&domain.into()));
    let describe = |route: &Value| {
        let path = ["prefix", "path", "path_separated_prefix"].iter().find_map(|key| route["match"][key].as_str());
        let action =
            route["route"]["cluster"].as_str().map_or(route["direct_response"]["status"].to_string(), short_name);
        format!("{} {action}", path.unwrap_or("?"))
    };
    host.map_or("none".into(), |host| items(&host["routes"]).iter().map(describe).collect::<Vec<_>>().join(", "))
}

fn short_name(cluster: &str) -> String {
    let [_, port, subset, host] = cluster.split('|').collect::<Vec<_>>()[..] else { return cluster.into() };
    let name = format!("{}:{port}/{subset}", host.trim_end_matches(".svc.cluster.local"));
    name.trim_end_matches('/').into()
}
