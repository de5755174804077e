//! Each command's output, from a small mesh that is compiled for both kinds of proxy.
#![cfg(test)]

mod config;
mod control;
mod describe;
mod report;

use lateen_compile::{Claims, Settings};
use lateen_control::{Mesh, config_dump};
use lateen_debug::dump::Dump;
use lateen_survey::Survey;
use lateen_xds::StreamId;
use serde_json::Value;

const MESH: &str = include_str!("mesh.yaml");

fn survey(text: &str) -> Survey {
    Survey::of_text("mesh.yaml", text).unwrap()
}

/// What the pod `api` is to hold.
fn json_of(mesh: &str, native: bool) -> Value {
    let mut mesh = Mesh::new(Settings::default(), survey(mesh).deployed().resources);
    let addresses = vec!["10.1.0.1".parse().unwrap()];
    mesh.connect(
        StreamId(1),
        Claims { native, namespace: "shop".into(), name: "api".into(), addresses, ..Claims::default() },
    );
    config_dump(&mesh.settle().views.remove(0).1.unwrap())
}

fn read(json: &Value) -> Dump {
    Dump::read(json.to_string().as_bytes()).unwrap()
}

/// Envoy's, and the native proxy's.
fn dumps(mesh: &str) -> [Dump; 2] {
    [false, true].map(|native| read(&json_of(mesh, native)))
}

fn or_error(outcome: anyhow::Result<String>) -> String {
    outcome.unwrap_or_else(|error| format!("error: {error:#}\n"))
}
