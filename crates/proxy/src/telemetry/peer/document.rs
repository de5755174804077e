//! A workload as the protobuf `Struct` that Istio's Envoy exchanges.

use lateen_model::{Text, telemetry::Workload};
use prost_types::{Struct, Value, value::Kind};

use super::{Peer, field};

const POD: &str = "NAME";
const WORKLOAD: &str = "WORKLOAD_NAME";
const NAMESPACE: &str = "NAMESPACE";
const CLUSTER: &str = "CLUSTER_ID";
const LABELS: &str = "LABELS";
const SERVICE: &str = "service.istio.io/canonical-name";
const REVISION: &str = "service.istio.io/canonical-revision";

pub(super) fn write(Peer { workload, pod }: &Peer) -> Struct {
    let of = |fields: [(&str, &Text); 4]| {
        let known = fields.into_iter().filter(|(_, value)| !value.is_empty());
        Struct { fields: known.map(|(name, value)| (name.into(), value.as_str().into())).collect() }
    };
    let Workload { name, namespace, canonical_service, canonical_revision, app, version, cluster } = workload;
    let labels = of([(SERVICE, canonical_service), (REVISION, canonical_revision), ("app", app), ("version", version)]);
    let mut document = of([(POD, pod), (WORKLOAD, name), (NAMESPACE, namespace), (CLUSTER, cluster)]);
    document.fields.insert(LABELS.into(), Kind::StructValue(labels).into());
    document
}

pub(super) fn read(document: &Struct) -> Peer {
    let text = |document: &Struct, name: &str| match &document.fields.get(name)?.kind {
        Some(Kind::StringValue(text)) => Some(field(text)),
        _ => None,
    };
    let top = |name| text(document, name).unwrap_or_default();
    let label = |names: &[&str]| names.iter().find_map(|name| text(inner(document, LABELS)?, name)).unwrap_or_default();
    let workload = Workload {
        name: top(WORKLOAD),
        namespace: top(NAMESPACE),
        canonical_service: label(&[SERVICE]),
        canonical_revision: label(&[REVISION]),
        app: label(&["app", "app.kubernetes.io/name"]),
        version: label(&["version", "app.kubernetes.io/version"]),
        cluster: top(CLUSTER),
    };
    Peer { workload, pod: top(POD) }
}

pub(super) fn inner<'a>(document: &'a Struct, name: &str) -> Option<&'a Struct> {
    match document.fields.get(name)? {
        Value { kind: Some(Kind::StructValue(inner)) } => Some(inner),
        _ => None,
    }
}
