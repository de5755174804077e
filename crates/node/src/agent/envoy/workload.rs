//! How stock Envoy learns which workload it stands for. Its listeners are shared by all, so they cannot say.

use base64::prelude::{BASE64_STANDARD, Engine};
use lateen_api::kube::{CANONICAL_NAME, CANONICAL_REVISION};
use prost::Message;
use serde_json::{Value, json};

use crate::agent::node::{names, wire_struct};

/// The variables that give the proxy's own labels in the standard metrics.
pub(super) fn variables(metadata: &Value) -> [(&'static str, String); 7] {
    let (names, text) = (names(metadata), |key: &str| metadata[key].as_str().unwrap_or_default().to_owned());
    [
        ("LATEEN_WORKLOAD", names.workload.into()),
        ("LATEEN_NAMESPACE", text("NAMESPACE")),
        ("LATEEN_SERVICE", names.canonical_service.into()),
        ("LATEEN_REVISION", names.canonical_revision.into()),
        ("LATEEN_APP", names.app.into()),
        ("LATEEN_VERSION", names.version.into()),
        ("LATEEN_CLUSTER", text("CLUSTER_ID")),
    ]
    .map(|(name, value)| (name, if value.is_empty() { "unknown".into() } else { value }))
}

/// The value of its `x-envoy-peer-metadata`.
pub(super) fn introduction(metadata: &Value) -> String {
    let names = names(metadata);
    let labels = [
        (CANONICAL_NAME[0], names.canonical_service),
        (CANONICAL_REVISION[0], names.canonical_revision),
        ("app", names.app),
        ("version", names.version),
    ];
    let labels = labels.iter().filter(|(_, value)| !value.is_empty()).map(|(key, value)| (*key, value.as_str()));
    let description = json!({
        "NAME": metadata["NAME"],
        "NAMESPACE": metadata["NAMESPACE"],
        "CLUSTER_ID": metadata["CLUSTER_ID"],
        "WORKLOAD_NAME": names.workload.as_str(),
        "LABELS": Value::from_iter(labels),
    });
    BASE64_STANDARD.encode(description.as_object().map(wire_struct).unwrap_or_default().encode_to_vec())
}
