//! The volumes that the proxy needs, and those that annotations give it.

use lateen_api::Text;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::Refusal;
use crate::annotations::{Annotations, word};
use crate::container::{Mount, Reference};
use crate::pod::Named;

/// Bootstrap files and the xDS socket.
pub(crate) const RUNTIME: Mount = Mount { name: "istio-envoy", mount_path: "/etc/istio/proxy" };
/// Certificates that are written out.
pub(crate) const DATA: Mount = Mount { name: "istio-data", mount_path: "/var/lib/istio/data" };
pub(crate) const BOOTSTRAP: Mount =
    Mount { name: "custom-bootstrap-volume", mount_path: "/etc/istio/custom-bootstrap" };
const SDS_SOCKET: Mount = Mount { name: "workload-socket", mount_path: "/var/run/secrets/workload-spiffe-uds" };
const POD_INFO: Mount = Mount { name: "istio-podinfo", mount_path: "/etc/istio/pod" };
const TOKEN: Mount = Mount { name: "istio-token", mount_path: "/var/run/secrets/tokens" };
const ROOTS: Mount = Mount { name: "istiod-ca-cert", mount_path: "/var/run/secrets/istio" };

const ROOTS_CONFIG_MAP: &str = "istio-ca-root-cert";
const TOKEN_SECONDS: u32 = 12 * 3600;

#[derive(Serialize)]
struct Volume<'a> {
    name: &'static str,
    #[serde(flatten)]
    source: Source<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Source<'a> {
    EmptyDir {
        #[serde(skip_serializing_if = "Option::is_none")]
        medium: Option<&'static str>,
    },
    ConfigMap {
        name: &'a str,
    },
    #[serde(rename = "downwardAPI")]
    DownwardApi {
        items: [PodField; 2],
    },
    Projected {
        sources: [Projection<'a>; 1],
    },
}

#[derive(Serialize)]
struct PodField {
    path: &'static str,
    #[serde(flatten)]
    field: Reference,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Projection<'a> {
    ServiceAccountToken { path: &'static str, audience: &'a str, expiration_seconds: u32 },
}

/// Each with the place where the proxy mounts it.
pub(crate) fn for_proxy(audience: &str, bootstrap: Option<&str>) -> (Vec<Mount>, Vec<Named>) {
    let file = |path, field_path| PodField { path, field: Reference::FieldRef { field_path } };
    let items = [file("labels", "metadata.labels"), file("annotations", "metadata.annotations")];
    let token = Projection::ServiceAccountToken { path: "istio-token", audience, expiration_seconds: TOKEN_SECONDS };
    let always = [
        (SDS_SOCKET, Source::EmptyDir { medium: None }),
        (RUNTIME, Source::EmptyDir { medium: Some("Memory") }),
        // Keys stay off the node's disk.
        (DATA, Source::EmptyDir { medium: Some("Memory") }),
        (POD_INFO, Source::DownwardApi { items }),
        (TOKEN, Source::Projected { sources: [token] }),
        (ROOTS, Source::ConfigMap { name: ROOTS_CONFIG_MAP }),
    ];
    let all = always.into_iter().chain(bootstrap.map(|name| (BOOTSTRAP, Source::ConfigMap { name })));
    all.map(|(mount @ Mount { name, .. }, source)| (mount, Named::new(Volume { name, source }))).unzip()
}

pub(crate) fn user_volumes(annotations: &mut Annotations) -> Result<Vec<Named>, Refusal> {
    Ok(annotations.read_with("sidecar.istio.io/userVolume", named_objects)?.unwrap_or_default())
}

pub(crate) fn user_mounts(annotations: &mut Annotations) -> Result<Vec<Named>, Refusal> {
    let parse = |text: &str| {
        let mounts = named_objects(text)?;
        match mounts.iter().find(|mount| !mount.get("/mountPath").is_string()) {
            Some(mount) => Err(format!("`{}` has no `mountPath`", mount.name())),
            None => Ok(mounts),
        }
    };
    Ok(annotations.read_with("sidecar.istio.io/userVolumeMount", parse)?.unwrap_or_default())
}

/// Reads JSON: a map from names to objects, or a list of objects that each have a name.
fn named_objects(text: &str) -> Result<Vec<Named>, String> {
    const SHAPE: &str = "expected a map of objects by their names, or a list of objects";
    let entries: Vec<(String, Value)> =
        match serde_json::from_str(text).map_err(|error| format!("invalid JSON: {error}"))? {
            Value::Object(by_name) => by_name.into_iter().collect(),
            Value::Array(list) => list.into_iter().map(|item| (String::new(), item)).collect(),
            _ => return Err(SHAPE.into()),
        };
    let object = |(key, value): (String, Value)| {
        let mut fields: Map<_, _> = serde_json::from_value(value).map_err(|_| SHAPE)?;
        let name = fields.entry("name").or_insert(key.into()).as_str().unwrap_or_default();
        let _: Text = word(name, "-", "a volume's name").map_err(|error| error.to_string())?;
        Ok(fields.into())
    };
    entries.into_iter().map(object).collect()
}
