use std::fs;

use serde_json::Value;

use super::{DEFINITIONS, file};
use crate::Kind;
use crate::manifest::corpus_tests::{corpus, documents, repository};

const FILE: &str = "charts/base/templates/crds.yaml";

#[test]
fn the_chart_has_what_the_types_generate() {
    let path = repository().join(FILE);
    if std::env::var_os("LATEEN_UPDATE").is_some() {
        fs::write(&path, file()).unwrap();
    }
    assert!(fs::read_to_string(&path).unwrap() == file(), "{FILE} is stale; its first line says how to renew it");
    assert!(documents(&path) == DEFINITIONS.iter().map(|it| it.manifest()).collect::<Vec<_>>());
    assert_eq!(DEFINITIONS.len(), Kind::ALL.iter().filter(|kind| kind.is_istios()).count());
}

/// Where `ours` would prune or refuse something that `theirs` has.
fn losses(ours: &Value, theirs: &Value, path: &str) -> Vec<String> {
    if ours["x-kubernetes-preserve-unknown-fields"] == true {
        return Vec::new();
    }
    let is_either =
        ours["x-kubernetes-int-or-string"] == true && ["integer", "string"].iter().any(|it| theirs["type"] == *it);
    let same = |key: &str| ours[key] == theirs[key];
    if ours.is_null() || !(same("type") || is_either) || !same("x-kubernetes-preserve-unknown-fields") {
        return vec![format!("{path} is {} and not {}", ours["type"], theirs["type"])];
    }
    let choices = theirs["enum"].as_array().into_iter().flatten();
    let refused = choices.filter(|choice| ours["enum"].as_array().is_some_and(|ours| !ours.contains(choice)));
    let mut lost: Vec<_> = refused.map(|choice| format!("{path} cannot be {choice}")).collect();
    for (name, field) in theirs["properties"].as_object().into_iter().flatten() {
        lost.extend(losses(&ours["properties"][name], field, &format!("{path}.{name}")));
    }
    for key in ["items", "additionalProperties"].into_iter().filter(|key| theirs[key].is_object()) {
        lost.extend(losses(&ours[key], &theirs[key], &format!("{path}[]")));
    }
    lost
}

#[test]
fn they_can_replace_istios() {
    let crds = corpus("crds").into_iter().flat_map(|path| documents(&path));
    for theirs in crds.filter(|crd| crd["spec"]["group"].as_str().is_some_and(|group| group.ends_with(".istio.io"))) {
        let name = theirs["metadata"]["name"].as_str().unwrap();
        let ours = DEFINITIONS.iter().map(|it| it.manifest()).find(|it| it["metadata"]["name"] == name).expect(name);
        let (ours, theirs) = (&ours["spec"], &theirs["spec"]);
        for key in ["group", "names", "scope"] {
            assert_eq!(ours[key], theirs[key], "{name}");
        }
        let [ours, theirs] = [ours, theirs].map(|spec| {
            let mut versions = spec["versions"].as_array().unwrap().clone();
            versions.sort_by_key(|version| version["name"].to_string());
            versions
        });
        assert_eq!(ours.len(), theirs.len(), "{name}");
        for (ours, theirs) in ours.iter().zip(&theirs) {
            for key in ["name", "served", "storage", "subresources"] {
                assert_eq!(ours[key], theirs[key], "{name}");
            }
            let [ours, theirs] = [ours, theirs].map(|version| &version["schema"]["openAPIV3Schema"]);
            assert_eq!(losses(ours, theirs, name), [""; 0]);
        }
    }
}
