//! Helm values and manifests, as trees.

use anyhow::{Result, anyhow};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

/// The documents that are not empty.
pub(crate) fn documents<T: DeserializeOwned>(yaml: &str) -> Result<Vec<T>> {
    serde_saphyr::from_multiple(yaml).map_err(|error| anyhow!("{error}"))
}

pub(crate) fn yaml(value: &impl Serialize) -> Result<String> {
    Ok(serde_saphyr::to_string(value)?)
}

/// Maps are merged key by key. Anything else, a list or a null too, replaces what was there.
pub(crate) fn merge(base: &mut Value, overlay: Value) {
    match (base, overlay) {
        (Value::Object(base), Value::Object(overlay)) => {
            overlay.into_iter().for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
        }
        (base, overlay) => *base = overlay,
    }
}

/// As Helm puts values over a chart's defaults: a null removes a default.
pub(crate) fn coalesce(defaults: &mut Map<String, Value>, values: Map<String, Value>) {
    for (key, value) in values {
        match (defaults.get_mut(&key), value) {
            (Some(_), Value::Null) => drop(defaults.remove(&key)),
            (Some(Value::Object(defaults)), Value::Object(values)) => coalesce(defaults, values),
            (_, value) => drop(defaults.insert(key, value)),
        }
    }
}

/// The keys of a path such as `global.hub`. The empty path has none.
pub(crate) fn keys(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.split('.').filter(|key| !key.is_empty())
}

pub(crate) fn take(tree: &mut Value, path: &str) -> Option<Value> {
    let (parents, last) = path.rsplit_once('.').unwrap_or(("", path));
    keys(parents).try_fold(tree, |tree, key| tree.get_mut(key))?.as_object_mut()?.remove(last)
}

pub(crate) fn put(tree: &mut Value, path: &str, value: Value) {
    merge(tree, keys(path).rev().fold(value, |value, key| Value::from_iter([(key, value)])));
}

/// A path one key longer, as `--set` would take it.
pub(crate) fn below(path: &str, key: &str) -> String {
    let key = key.escape_debug().to_string().replace('.', r"\.");
    if path.is_empty() { key } else { format!("{path}.{key}") }
}

pub(crate) fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "nothing",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}

/// "; did you mean `x`?", or nothing.
pub(crate) fn suggestion<'a>(written: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let distance = |name: &str| strsim::osa_distance(&written.to_lowercase(), &name.to_lowercase());
    let nearest = known.into_iter().min_by_key(|name| distance(name));
    let near = nearest.filter(|name| *name != written && distance(name) <= (written.len() / 4).max(1));
    near.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default()
}
