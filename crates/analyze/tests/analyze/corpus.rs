//! Agreement with what `istioctl analyze --use-kube=false -A` prints for Istio's own test data.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use lateen_survey::Survey;

/// A file, a code, and a resource as istioctl names it.
type Pair = (String, String, String);

fn found(folder: &Path, file: &str) -> Vec<Pair> {
    let survey = Survey::of_paths(&[folder.join(file)], "default").unwrap();
    let pair = |message: lateen_analyze::Message| {
        let (id, written) = (&message.resource, &survey.entry(&message.resource).unwrap().written);
        let namespace = if written.names_namespace && id.kind.is_namespaced() {
            format!("{}/", id.namespace)
        } else {
            String::new()
        };
        (file.into(), message.code.to_string(), format!("{} {namespace}{}", written.kind, id.name))
    };
    lateen_analyze::analyze(&survey).into_iter().map(pair).collect()
}

#[test]
fn nearly_all_of_istioctls_messages_are_given_and_few_more() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/corpus/analysis");
    let Ok(text) = std::fs::read_to_string(folder.join("expected.json")) else {
        return eprintln!("skipped: {} is absent", folder.display());
    };
    let by_file: BTreeMap<String, Vec<(String, String)>> = serde_json::from_str(&text).unwrap();
    let expected =
        by_file.iter().flat_map(|(file, all)| all.iter().map(|it| (file.clone(), it.0.clone(), it.1.clone())));
    let expected: BTreeSet<Pair> = expected.collect();
    let codes: BTreeSet<_> = expected.iter().map(|(_, code, _)| code).collect();
    let found = by_file.keys().flat_map(|file| found(&folder, file));
    let found: BTreeSet<_> = found.filter(|(_, code, _)| codes.contains(code)).collect();

    let (missed, added): (Vec<_>, Vec<_>) =
        (expected.difference(&found).collect(), found.difference(&expected).collect());
    eprintln!("of {} pairs, {} are missed and {} added", expected.len(), missed.len(), added.len());
    missed.iter().for_each(|pair| eprintln!("missed: {pair:?}"));
    added.iter().for_each(|pair| eprintln!("added: {pair:?}"));
    assert!(missed.len() * 20 <= expected.len() && added.len() * 10 <= expected.len());
}
