//! `proxy-status POD`: where what a proxy holds differs from what the control plane would send it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use lateen_console::debug::REDACTED;
use serde_json::Value;

use crate::{
    dump::{Dump, Source},
    text::inert,
};

const MAX_VALUE_LETTERS: usize = 100;

pub fn compare(wanted: &Dump, held: &Dump) -> Result<String> {
    ensure!(wanted.is_native == held.is_native, "one dump is of an Envoy, and the other of a native proxy");
    let mut text = String::new();
    for ((title, wanted), (_, held)) in parts(wanted).into_iter().zip(parts(held)) {
        let mut lines = Vec::new();
        for name in wanted.keys().chain(held.keys()).collect::<BTreeSet<_>>() {
            match (wanted.get(name), held.get(name)) {
                (Some(wanted), Some(held)) => differ(&format!("{name}: "), "", wanted, held, &mut lines),
                (Some(_), None) => lines.push(format!("{name}: the proxy lacks it")),
                _ => lines.push(format!("{name}: only the proxy has it")),
            }
        }
        text += &format!("{title} {}\n", if lines.is_empty() { "Match" } else { "Don't Match" });
        text.extend(lines.iter().map(|line| format!("  {}\n", inert(line))));
    }
    Ok(text)
}

fn parts(dump: &Dump) -> [(&'static str, BTreeMap<&str, &Value>); 3] {
    fn sent<'a>(all: impl Iterator<Item = &'a Source>) -> BTreeMap<&'a str, &'a Value> {
        all.filter(|it| it.is_dynamic).map(|it| (it.name.as_str(), &it.raw)).collect()
    }
    [
        ("Clusters", sent(dump.clusters.iter().map(|it| &it.source))),
        ("Listeners", sent(dump.listeners.iter().map(|it| &it.source))),
        ("Routes", sent(dump.tables.iter().map(|it| &it.source))),
    ]
}

fn differ(item: &str, path: &str, wanted: &Value, held: &Value, lines: &mut Vec<String>) {
    match (wanted, held) {
        (Value::Object(ours), Value::Object(theirs)) => {
            for key in ours.keys().chain(theirs.keys()).collect::<BTreeSet<_>>() {
                differ(item, &format!("{path}.{key}"), &wanted[key], &held[key], lines);
            }
        }
        (Value::Array(ours), Value::Array(theirs)) => {
            for index in 0..ours.len().max(theirs.len()) {
                differ(item, &format!("{path}[{index}]"), &wanted[index], &held[index], lines);
            }
        }
        // One side writes `1.0` where the other writes `1`.
        (Value::Number(ours), Value::Number(theirs)) if ours.as_f64() == theirs.as_f64() => {}
        _ if wanted == held || held == REDACTED => {}
        _ => lines.push(format!("{item}{path} is {} in the proxy, and should be {}", brief(held), brief(wanted))),
    }
}

fn brief(value: &Value) -> String {
    let text = if value.is_null() { "absent".into() } else { value.to_string() };
    match text.char_indices().nth(MAX_VALUE_LETTERS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}
