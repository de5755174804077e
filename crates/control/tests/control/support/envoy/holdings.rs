//! What Envoy says that it holds.

use std::collections::{BTreeMap, BTreeSet};

use lateen_xds::{Resource, ResourceType, View};
use serde_json::Value;

use super::bootstrap::ADMIN_PORT;
use crate::support::{
    http::get,
    world::{items, json},
};

/// For each type: its list in the dump, and where in an entry the active resource is.
const SECTIONS: [(ResourceType, &str, &str); 4] = [
    (ResourceType::Cluster, "dynamic_active_clusters", "/cluster"),
    (ResourceType::Listener, "dynamic_listeners", "/active_state/listener"),
    (ResourceType::Route, "dynamic_route_configs", "/route_config"),
    (ResourceType::Secret, "dynamic_active_secrets", "/secret"),
];

/// Whether Envoy has put to use what `view` changes in `previous`, or else the first thing that it has not.
pub(super) fn compare(previous: &View, view: &View) -> Result<(), String> {
    let mut needs = BTreeSet::new();
    for (kind, section, place) in SECTIONS {
        let (table, before) = (view.table(kind), previous.table(kind));
        needs.extend(table.iter().flat_map(Resource::needs));
        if table == before {
            continue;
        }
        // An empty list is not found.
        let dump: Value =
            serde_json::from_str(&admin(&format!("/config_dump?resource={section}"))?).unwrap_or_default();
        let active = items(&dump["configs"]).iter().filter_map(|entry| entry.pointer(place));
        let held: BTreeMap<_, _> = active.map(|it| (it["name"].as_str().unwrap(), it)).collect();
        for resource in table.iter().filter(|it| kind.is_root() || needs.contains(&(kind, it.name()))) {
            let name = resource.name();
            match held.get(name) {
                None => return Err(format!("the {kind:?} {name} is not active")),
                // A dump hides what is in a secret.
                Some(_) if kind == ResourceType::Secret || before.get(name) == Some(resource) => {}
                Some(held) if is_same(&json(resource), held) => {}
                Some(held) => return Err(format!("Envoy holds\n{held}\ninstead of\n{}", json(resource))),
            }
        }
        if let Some(name) = held.keys().find(|name| kind.is_root() && table.get(name).is_none()) {
            return Err(format!("the {kind:?} {name} is still there"));
        }
    }
    Ok(())
}

pub(super) fn failures() -> Option<String> {
    let counters = admin("/stats?usedonly&type=Counters&filter=update_rejected|listener_create_failure").unwrap();
    Some(counters).filter(|counters| !counters.trim().is_empty())
}

fn admin(path: &str) -> Result<String, String> {
    get(([127, 0, 0, 1], ADMIN_PORT).into(), path).map(|(_, body)| body).map_err(|error| error.to_string())
}

/// Envoy adds a type to each resource, and writes whole numbers without a point.
fn is_same(ours: &Value, envoys: &Value) -> bool {
    match (ours, envoys) {
        (Value::Object(ours), Value::Object(envoys)) => {
            envoys.keys().all(|key| key == "@type" || ours.contains_key(key))
                && ours.iter().all(|(key, value)| envoys.get(key).is_some_and(|other| is_same(value, other)))
        }
        (Value::Array(ours), Value::Array(envoys)) => {
            ours.len() == envoys.len() && ours.iter().zip(envoys).all(|(a, b)| is_same(a, b))
        }
        (Value::Number(ours), Value::Number(envoys)) => {
            (ours.as_f64().unwrap() - envoys.as_f64().unwrap()).abs() < 1e-9
        }
        _ => ours == envoys,
    }
}
