//! Kubernetes' strategic merge, for pods.

use serde_json::{Map, Value};

const DIRECTIVE: &str = "$patch";
/// A probe or hook has exactly one of these.
const HANDLERS: [&str; 5] = ["exec", "grpc", "httpGet", "sleep", "tcpSocket"];

/// What becomes of an item when the patch has one with the same key.
#[derive(PartialEq)]
enum Item {
    Merged,
    /// Its fields exclude one another, as a volume's sources do.
    Replaced,
}

/// The key of a list's items. A list without one is replaced whole.
fn strategy(list: &str) -> Option<(&'static str, Item)> {
    Some(match list {
        "containers" | "initContainers" | "imagePullSecrets" | "schedulingGates" => ("name", Item::Merged),
        "env" | "volumes" | "resourceClaims" => ("name", Item::Replaced),
        "volumeMounts" => ("mountPath", Item::Replaced),
        "volumeDevices" => ("devicePath", Item::Merged),
        "ports" => ("containerPort", Item::Merged),
        "hostAliases" => ("ip", Item::Merged),
        "topologySpreadConstraints" => ("topologyKey", Item::Merged),
        _ => return None,
    })
}

pub(crate) fn fields(target: &mut Map<String, Value>, patch: &Map<String, Value>) {
    if patch.get(DIRECTIVE).is_some_and(|directive| directive == "replace") {
        target.clear();
    }
    if HANDLERS.iter().any(|handler| patch.get(*handler).is_some_and(Value::is_object)) {
        target.retain(|name, _| !HANDLERS.contains(&name.as_str()) || patch.contains_key(name));
    }
    for (name, change) in patch.iter().filter(|(name, _)| *name != DIRECTIVE) {
        let old = target.remove(name).unwrap_or_default();
        let new = match (change, strategy(name)) {
            (Value::Null, _) => continue,
            (Value::Object(_), _) if deletes(change) => continue,
            (Value::Array(changes), Some((key, item))) => list(old, changes, key, &item),
            _ => merged(old, change),
        };
        target.insert(name.clone(), new);
    }
}

fn merged(old: Value, change: &Value) -> Value {
    let Value::Object(change) = change else { return change.clone() };
    let mut object = if let Value::Object(old) = old { old } else { Map::new() };
    fields(&mut object, change);
    object.into()
}

fn list(old: Value, changes: &[Value], key: &str, item: &Item) -> Value {
    let mut items = if let Value::Array(items) = old { items } else { Vec::new() };
    for change in changes {
        let position = items.iter().position(|item| item[key] == change[key]);
        match position {
            Some(index) if deletes(change) => drop(items.remove(index)),
            None if deletes(change) => {}
            Some(index) if *item == Item::Merged => items[index] = merged(items[index].take(), change),
            Some(index) => items[index] = merged(Value::Null, change),
            None => items.push(merged(Value::Null, change)),
        }
    }
    items.into()
}

fn deletes(change: &Value) -> bool {
    change[DIRECTIVE] == "delete"
}
