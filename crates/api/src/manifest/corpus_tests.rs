//! Agreement with Istio's and Gateway API's own files, and with the end-to-end scenarios.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Documents, parse};
use crate::Kind;
use crate::decode::{Decode, Decoder, Dialect};

pub(crate) fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The YAML files under a folder of the corpus, or none if it is absent.
pub(crate) fn corpus(folder: &str) -> Vec<PathBuf> {
    let folder = repository().join("../shared/corpus").join(folder);
    if !folder.is_dir() {
        eprintln!("skipped: {} is absent", folder.display());
        return Vec::new();
    }
    yaml_files(&folder)
}

fn yaml_files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| yaml_files(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|extension| extension == "yaml").then(|| path.into())),
    }
}

pub(crate) fn documents(path: &Path) -> Vec<Value> {
    let text = fs::read_to_string(path).unwrap();
    let mut documents = Documents::new(&text);
    let nodes = std::iter::from_fn(|| documents.next().unwrap());
    nodes.map(|node| Value::decode(&node, &mut Decoder::new(Dialect::Core)).unwrap()).collect()
}

fn errors(text: &str) -> Vec<String> {
    match parse(text.as_bytes()) {
        Err(notes) => notes.into_iter().map(|note| note.message).collect(),
        Ok(manifests) => {
            let problems = manifests.resources.iter().flat_map(|located| located.resource.problems());
            let errors = problems.filter(|p| p.is_error()).map(|error| format!("{}: {}", error.path, error.message));
            errors.chain(manifests.unidentified.iter().map(|note| note.message.clone())).collect()
        }
    }
}

fn is_ours(kind: &Value) -> bool {
    Kind::ALL.iter().any(|ours| kind == ours.name())
}

#[test]
fn agrees_with_istios_validation_cases() {
    for path in corpus("validation") {
        for mut document in documents(&path).into_iter().filter(|document| is_ours(&document["kind"])) {
            let reason = document.as_object_mut().unwrap().remove("_err");
            let errors = errors(&document.to_string());
            assert_eq!(errors.is_empty(), reason.is_none(), "{document}: {errors:?}, expected {reason:?}");
        }
    }
}

#[test]
fn istios_samples_have_no_errors() {
    for path in corpus("samples").into_iter().filter(|path| !path.iter().any(|part| part == "templates")) {
        assert_eq!(errors(&fs::read_to_string(&path).unwrap()), [""; 0], "{}", path.display());
    }
}

/// A value with every field of a schema, taking the `choice`th value of each enum.
fn example(schema: &Value, choice: usize) -> Value {
    if let Some(values) = schema["enum"].as_array() {
        return values[choice % values.len()].clone();
    }
    match (schema["type"].as_str(), schema["properties"].as_object()) {
        (_, Some(fields)) => fields.iter().map(|(name, field)| (name.clone(), example(field, choice))).collect(),
        (Some("object"), None) => json!({"1": example(&schema["additionalProperties"], choice)}),
        (Some("array"), _) => json!([example(&schema["items"], choice)]),
        (Some("integer" | "number"), _) => json!(1),
        (Some("boolean"), _) => json!(true),
        _ if schema["description"].as_str().is_some_and(|text| text.starts_with("operator ")) => json!("In"),
        // This is a duration, and base64 too.
        _ => json!("10ms"),
    }
}

#[test]
fn every_field_and_value_of_the_crds_decodes() {
    let crds = corpus("crds").into_iter().flat_map(|path| documents(&path));
    for crd in crds.map(|crd| crd["spec"].clone()).filter(|crd| is_ours(&crd["names"]["kind"])) {
        for (version, choice) in crd["versions"].as_array().unwrap().iter().flat_map(|v| (0..10).map(move |n| (v, n))) {
            let mut spec = example(&version["schema"]["openAPIV3Schema"]["properties"]["spec"], choice);
            // One field under two names.
            for (place, names) in
                [("/http/0", ["mirror_percent", "mirrorPercent"]), ("/jwtRules/0", ["jwks_uri", "jwksUri"])]
            {
                if let Some(fields) = spec.pointer_mut(place).and_then(Value::as_object_mut) {
                    fields.remove(names[choice % 2]);
                }
            }
            let api_version = format!("{}/{}", crd["group"].as_str().unwrap(), version["name"].as_str().unwrap());
            let kind = &crd["names"]["kind"];
            let manifest = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}, "spec": spec});
            let mut errors = errors(&manifest.to_string());
            let decoding = ["unknown ", "expected ", "has no version", "twice"];
            errors.retain(|error| decoding.iter().any(|words| error.contains(words)));
            assert_eq!(errors, [""; 0], "{api_version} {kind}");
        }
    }
}

/// Expands a scenario's `Kind namespace/name: spec`, if it is one of our kinds that has a spec.
fn scenario_manifest(title: &str, spec: &Value) -> Option<Value> {
    let (kind, path) = title.split_once(' ')?;
    let kind = match kind {
        "KubeGateway" => Kind::KubeGateway,
        _ => *Kind::ALL.iter().find(|ours| ours.name() == kind && **ours != Kind::Secret)?,
    };
    let (namespace, name) = path.split_once('/').unwrap_or(("", path));
    let mut spec = spec.as_object()?.clone();
    let beside = spec.remove("$beside");
    spec.retain(|key, _| !key.starts_with('$'));
    let api_version = format!("{}/{}", kind.group(), kind.versions()[0]).trim_start_matches('/').to_string();
    let metadata = json!({"namespace": namespace, "name": name});
    let mut manifest = json!({"apiVersion": api_version, "kind": kind.name(), "metadata": metadata, "spec": spec});
    manifest.as_object_mut()?.extend(beside.and_then(|fields| fields.as_object().cloned()).unwrap_or_default());
    Some(manifest)
}

#[test]
fn the_scenarios_manifests_are_valid() {
    let files = yaml_files(&repository().join("tests/meshcheck/scenarios"));
    let mut manifests = Vec::new();
    for file in files.iter().flat_map(|path| documents(path)) {
        for scenario in file.as_object().unwrap().values() {
            for step in [scenario].into_iter().chain(scenario["then"].as_array().into_iter().flatten()) {
                let config = step["config"].as_object().into_iter().flatten();
                manifests.extend(config.filter_map(|(title, spec)| scenario_manifest(title, spec)));
                let (metadata, mesh) =
                    (json!({"namespace": "istio-system", "name": "istio"}), step["mesh"].to_string());
                manifests.push(
                    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"mesh": mesh}}),
                );
            }
        }
    }
    assert!(manifests.len() > 100);
    // Scenarios name a resource `bad...` when it is meant to be invalid.
    for manifest in manifests.iter().filter(|m| !m["metadata"]["name"].as_str().unwrap().starts_with("bad")) {
        let text = manifest.to_string().replace("$JWKS", r#"{\"keys\": []}"#);
        assert_eq!(errors(&text), [""; 0], "{manifest}");
    }
}
