//! Pointing Prometheus at the agent, which serves the application's metrics with the proxy's.

use lateen_api::Text;
use lateen_handoff::parse_switch;
use lateen_handoff::scrape::{self, MERGED_PATH, Place, Target, VARIABLE};

use crate::Refusal;
use crate::annotations::Annotations;
use crate::container::{Variable, to_json};
use crate::pod::{Named, Pod};

const SCRAPE: &str = "prometheus.io/scrape";
const PORT: &str = "prometheus.io/port";
const PATH: &str = "prometheus.io/path";
const TARGETS: &str = "prometheus.istio.io/scrape-targets";
const MERGE: &str = "prometheus.istio.io/merge-metrics";
/// What charts write for a gateway, whichever port it ends up with.
const USUAL_STATUS_PORT: &str = "15020";

pub(crate) fn merge(
    pod: &mut Pod,
    proxy: &mut Named,
    annotations: &mut Annotations,
    status_port: u16,
    by_default: bool,
) -> Result<(), Refusal> {
    let mut written = scrape::Annotations {
        scrape: get(pod, SCRAPE),
        path: get(pod, PATH),
        port: get(pod, PORT),
        targets: Vec::new(),
    };
    let is_wanted = annotations.switch(MERGE)?.unwrap_or(by_default) && parse_switch(&written.scrape) != Some(false);
    if !is_wanted || written.port == status_port.to_string() {
        return Ok(());
    }
    if written.port == USUAL_STATUS_PORT && written.path == MERGED_PATH {
        written = scrape::Annotations::default();
    }
    annotations.accept(TARGETS);
    written.targets = places(&get(pod, TARGETS));
    if written != scrape::Annotations::default() {
        written.targets(status_port).map_err(|reason| Refusal::annotation(culprit(&written, status_port), reason))?;
        proxy.put("env", Variable::new(VARIABLE, to_json(written)));
    }
    set(pod, [(SCRAPE, "true"), (PATH, MERGED_PATH), (PORT, &status_port.to_string()), (TARGETS, "")]);
    Ok(())
}

/// Undoes [`merge`], unless the annotations have been edited since.
pub(crate) fn restore(pod: &mut Pod, proxy: &Named) {
    let written = proxy.variable(VARIABLE).and_then(|text| serde_json::from_str(text).ok());
    if let Some(scrape::Annotations { scrape, path, port, targets }) = written.filter(|_| get(pod, PATH) == MERGED_PATH)
    {
        let targets: Vec<_> = targets.iter().map(|Place { port, path }| format!("{port}:{path}")).collect();
        set(pod, [(SCRAPE, &scrape), (PATH, &path), (PORT, &port), (TARGETS, &targets.join(","))]);
    }
}

/// Reads `PORT[:PATH]` between commas.
fn places(text: &str) -> Vec<Place> {
    let entries = text.split(',').filter(|entry| !entry.trim().is_empty());
    let pairs = entries.map(|entry| entry.split_once(':').unwrap_or((entry, "")));
    pairs.map(|(port, path)| Place { port: port.trim().into(), path: path.trim().into() }).collect()
}

fn culprit(written: &scrape::Annotations, status_port: u16) -> &'static str {
    match written.targets[..] {
        [] if written.port.is_empty() || Target::new(&written.port, "", status_port).is_ok() => PATH,
        [] => PORT,
        _ => TARGETS,
    }
}

/// Prometheus does not tell one punctuation mark in a key from another.
fn is_spelling(key: &str, of: &str) -> bool {
    let plain = |byte: u8| if byte.is_ascii_alphanumeric() { byte } else { b'_' };
    key.bytes().map(plain).eq(of.bytes().map(plain))
}

fn get(pod: &Pod, key: &str) -> String {
    let found = pod.metadata.annotations.iter().rfind(|(written, _)| is_spelling(written, key));
    found.map(|(_, value)| value.to_string()).unwrap_or_default()
}

/// An empty value leaves its annotation out.
fn set(pod: &mut Pod, values: [(&str, &str); 4]) {
    let annotations = &mut pod.metadata.annotations;
    for (key, value) in values {
        annotations.retain(|written, _| !is_spelling(written, key));
        annotations.extend((!value.is_empty()).then(|| (Text::from(key), Text::from(value))));
    }
}
