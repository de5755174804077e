//! Generates the CRDs of the `base` chart from the types. `LATEEN_UPDATE=1 cargo test -p lateen-api crd` rewrites them.
//!
//! A schema has a field's name and type, which the API server needs for pruning. The other rules are left to the
//! webhook, whose messages say more.

mod tests;
mod yaml;

use serde_json::{Map, Value, json};

use crate::decode::{Decode, Shape};
use crate::{Kind, istio};

/// Istio's CRDs have these under their protobuf names too.
const ALSO_IN_SNAKE_CASE: [(&str, &str); 2] = [("mirrorPercent", "mirror_percent"), ("jwksUri", "jwks_uri")];

/// A heading, and the path of its value.
type Column = (&'static str, &'static str);

const SELECTOR: Column = ("Selector", ".spec.selector.matchLabels");
const WORKLOADS: Column = ("Selector", ".spec.workloadSelector.labels");
const HOSTS: Column = ("Hosts", ".spec.hosts");
const PHASE: Column = ("Phase", ".spec.phase");
const ACCEPTED: Column = ("Accepted", r#".status.conditions[?(@.type=="Accepted")].status"#);

struct Definition {
    kind: Kind,
    spec: Shape,
    short_names: &'static [&'static str],
    columns: &'static [Column],
}

macro_rules! definitions {
    ($($kind:ident $short_names:tt $columns:tt,)*) => {
        &[$(Definition {
            kind: Kind::$kind,
            spec: istio::$kind::SHAPE,
            short_names: &$short_names,
            columns: &$columns,
        },)*]
    };
}

const DEFINITIONS: &[Definition] = definitions! {
    AuthorizationPolicy ["ap"] [("Action", ".spec.action"), SELECTOR],
    DestinationRule ["dr"] [("Host", ".spec.host")],
    EnvoyFilter [] [WORKLOADS],
    Gateway ["gw"] [("Selector", ".spec.selector")],
    PeerAuthentication ["pa"] [("Mode", ".spec.mtls.mode"), SELECTOR],
    ProxyConfig [] [SELECTOR],
    RequestAuthentication ["ra"] [SELECTOR],
    ServiceEntry ["se"] [HOSTS, ("Location", ".spec.location"), ("Resolution", ".spec.resolution")],
    Sidecar [] [WORKLOADS],
    Telemetry ["telemetry"] [SELECTOR],
    TrafficExtension [] [PHASE, SELECTOR],
    VirtualService ["vs"] [("Gateways", ".spec.gateways"), HOSTS],
    WasmPlugin [] [PHASE, ("URL", ".spec.url")],
    WorkloadEntry ["we"] [("Address", ".spec.address")],
    WorkloadGroup ["wg"] [],
};

/// The content of the chart's file.
fn file() -> String {
    let heading = "# @generated from the types in crates/api by `LATEEN_UPDATE=1 cargo test -p lateen-api crd`.\n";
    let documents = DEFINITIONS.iter().map(|definition| yaml::document(&definition.manifest()));
    heading.to_owned() + &documents.collect::<Vec<_>>().join("---\n")
}

impl Definition {
    fn manifest(&self) -> Value {
        let (kind, group) = (self.kind, self.kind.group());
        let mut names = json!({
            "kind": kind.name(),
            "listKind": format!("{kind}List"),
            "singular": kind.name().to_ascii_lowercase(),
            "plural": kind.plural(),
            "categories": ["istio-io", group.replace('.', "-")],
        });
        if !self.short_names.is_empty() {
            names["shortNames"] = self.short_names.into();
        }
        let versions: Vec<_> = kind.versions().iter().map(|version| self.version(version)).collect();
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {
                "name": format!("{}.{group}", kind.plural()),
                "labels": {"app.kubernetes.io/part-of": "lateen", "lateen.mesh/component": "base"},
                // Deleting a CRD deletes every resource of its kind.
                "annotations": {"helm.sh/resource-policy": "keep"},
            },
            "spec": {"group": group, "names": names, "scope": "Namespaced", "versions": versions},
        })
    }

    fn version(&self, name: &str) -> Value {
        let stored = if self.kind == Kind::Telemetry { "v1alpha1" } else { self.kind.versions()[0] };
        let column = |(name, path): &Column, kind| json!({"name": name, "type": kind, "jsonPath": path});
        let columns = self.columns.iter().chain([&ACCEPTED]).map(|it| column(it, "string"));
        let columns: Vec<_> = columns.chain([column(&("Age", ".metadata.creationTimestamp"), "date")]).collect();
        let properties = json!({"spec": schema(self.spec), "status": schema(Shape::AnyMap)});
        json!({
            "name": name,
            "served": true,
            "storage": name == stored,
            "subresources": {"status": {}},
            "additionalPrinterColumns": columns,
            "schema": {"openAPIV3Schema": {"type": "object", "properties": properties}},
        })
    }
}

fn schema(shape: Shape) -> Value {
    match shape {
        Shape::Any => json!({"x-kubernetes-preserve-unknown-fields": true}),
        Shape::AnyMap => json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}),
        Shape::Text => json!({"type": "string"}),
        Shape::Bool => json!({"type": "boolean"}),
        // Protobuf's JSON quotes numbers of 64 bits.
        Shape::Integer { max, .. } if max > u32::MAX.into() => json!({"x-kubernetes-int-or-string": true}),
        Shape::Integer { min, max } => json!({"type": "integer", "minimum": min as i64, "maximum": max as i64}),
        Shape::Number => json!({"type": "number"}),
        Shape::Choice(values) => json!({"type": "string", "enum": values}),
        Shape::List(item) => json!({"type": "array", "items": schema(*item)}),
        Shape::Map(value) => json!({"type": "object", "additionalProperties": schema(*value)}),
        Shape::Record([]) => json!({"type": "object"}),
        Shape::Record(fields) => {
            let mut properties: Map<_, _> = fields.iter().map(|(it, shape)| (it.json_name(), schema(*shape))).collect();
            for (name, alias) in ALSO_IN_SNAKE_CASE {
                properties.extend(properties.get(name).cloned().map(|schema| (alias.into(), schema)));
            }
            json!({"type": "object", "properties": properties})
        }
    }
}
