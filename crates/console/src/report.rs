//! What a control plane answers under `/inspect`, as JSON. Each path is a constant beside its type.

use lateen_api::{Kind, ResourceId};
use serde::{Deserialize, Serialize};

pub const PREFIX: &str = "/inspect/";
pub const SERVICES: &str = "/inspect/services";
pub const SERVICE: &str = "/inspect/service";
pub const DIAGNOSTICS: &str = "/inspect/diagnostics";
pub const PROXIES: &str = "/inspect/proxies";
pub const MANIFEST: &str = "/inspect/manifest";
pub const TRAFFIC: &str = "/inspect/traffic";

/// A resource, and a field of it such as `spec.http[0]`. It is also the query of [`MANIFEST`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reference {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub field: String,
}

impl Reference {
    pub fn new(id: &ResourceId, field: impl ToString) -> Self {
        let (namespace, name) = (id.namespace.to_string(), id.name.to_string());
        Self { kind: id.kind.name().into(), namespace, name, field: field.to_string() }
    }

    /// The resources that it may mean, the likeliest first. Kinds that can hold a private key or a pod's environment
    /// are never shown.
    pub fn candidates(&self) -> Vec<ResourceId> {
        let is_shown = |kind: &Kind| {
            kind.is_istios()
                || kind.group() == lateen_api::gateway_api::GROUP
                || matches!(kind, Kind::Service | Kind::MeshConfig)
        };
        let mut kinds: Vec<_> = Kind::ALL.iter().copied().filter(|it| it.name() == self.kind && is_shown(it)).collect();
        kinds.sort_by_key(|kind| kind.is_istios() == self.field.starts_with("spec.listeners"));
        let id = |kind| ResourceId { kind, namespace: self.namespace.as_str().into(), name: self.name.as_str().into() };
        kinds.into_iter().map(id).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Service {
    pub host: String,
    pub name: String,
    pub namespace: String,
    pub ports: Vec<u16>,
    pub workloads: usize,
    pub ready: usize,
    pub origin: Reference,
}

/// The query of [`SERVICE`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ServiceQuery {
    pub namespace: String,
    pub host: String,
    /// Shows the routes that this pod has, as a [`Caller`] displays.
    pub caller: Option<String>,
}

/// A pod with a proxy.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Caller {
    pub namespace: String,
    pub name: String,
    pub is_gateway: bool,
}

impl Caller {
    pub fn parse(text: &str) -> Option<Self> {
        let (role, rest) = text.split_once('/')?;
        let (namespace, name) = rest.split_once('/')?;
        Some(Self { namespace: namespace.into(), name: name.into(), is_gateway: role == "gateway" })
    }
}

impl std::fmt::Display for Caller {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}/{}", if self.is_gateway { "gateway" } else { "sidecar" }, self.namespace, self.name)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ServicePage {
    pub service: Service,
    pub sections: Vec<Section>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Section {
    pub title: String,
    pub rules: Vec<Rule>,
}

/// Something that is in effect, in words.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub when: String,
    pub then: Vec<String>,
    /// Absent if it holds by default.
    pub origin: Option<Reference>,
    /// The response flags and statuses of the failures that it can cause.
    pub flags: Vec<String>,
    pub statuses: Vec<u16>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Diagnostics {
    pub notes: Vec<Diagnostic>,
    /// Files whose previous content is in use.
    pub broken_files: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diagnostic {
    pub is_error: bool,
    pub code: String,
    pub message: String,
    pub origin: Reference,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proxy {
    pub namespace: String,
    pub name: String,
    pub role: String,
    pub program: String,
    pub address: String,
    pub sync: Sync,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "lowercase")]
pub enum Sync {
    /// It has acknowledged all that it was sent.
    Synced,
    Pending,
    Rejected {
        reason: String,
    },
    /// It has been sent nothing, since its Pod or its account's rights are not known yet.
    Waiting,
}

/// One resource as it is written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// A file, or a cluster.
    pub place: String,
    pub text: String,
    /// Counted from 1 in the place, as are the next.
    pub first_line: usize,
    /// The first and last line of the field that was asked for.
    pub marked: (usize, usize),
}

impl Manifest {
    /// Only that resource's own text, whatever else the file holds.
    pub fn cut(place: &str, file: &[u8], id: &ResourceId, field: &str) -> Option<Self> {
        let (whole, marked) = lateen_api::outline(file, id, field)?;
        let file = std::str::from_utf8(file).ok()?;
        let before = |offset: u32| file.get(..offset as usize).unwrap_or_default();
        let line = |text: &str| text.matches('\n').count() + 1;
        let indent =
            before(whole.start).rsplit('\n').next().map_or(0, |start| start.trim_start_matches('\u{feff}').len());
        // A block ends where the next item's dash, or the next document, begins.
        let last_line = |end: u32| line(before(end).trim_end());
        let text = format!("{:indent$}{}", "", file.get(whole.range())?.trim_end(), indent = indent.min(16));
        let first = line(before(marked.start));
        Some(Self {
            place: place.into(),
            text,
            first_line: line(before(whole.start)),
            marked: (first, last_line(marked.end).max(first)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "\
kind: List
items:
- apiVersion: v1
  kind: Secret
  metadata: {name: a}
  stringData: {key: before}
- apiVersion: networking.istio.io/v1
  kind: VirtualService
  metadata: {name: a}
  spec:
    http:
    - name: first
      timeout: 1s
    - name: second
- {apiVersion: v1, kind: Secret, metadata: {name: b}, stringData: {key: after}}
";

    fn reference(kind: &str, field: &str) -> Reference {
        Reference { kind: kind.into(), namespace: "default".into(), name: "a".into(), field: field.into() }
    }

    #[test]
    fn a_manifest_has_its_own_lines_and_none_of_its_neighbours() {
        let id = &reference("VirtualService", "").candidates()[0];
        for file in [FILE.to_owned(), format!("\u{feff}{}", FILE.replace('\n', "\r\n"))] {
            let manifest = Manifest::cut("a.yaml", file.as_bytes(), id, "spec.http[0]").unwrap();
            assert_eq!(manifest.text.lines().skip(1).collect::<Vec<_>>(), FILE.lines().collect::<Vec<_>>()[7..14]);
            assert_eq!((manifest.first_line, manifest.marked), (7, (12, 13)));
        }
    }

    #[test]
    fn a_reference_never_means_a_secret_or_a_pod() {
        let kinds = |kind, field| reference(kind, field).candidates().iter().map(|id| id.kind).collect::<Vec<_>>();
        assert_eq!([kinds("Secret", ""), kinds("Pod", "")], [[], []]);
        assert_eq!(kinds("ConfigMap", ""), [Kind::MeshConfig]);
        assert_eq!(kinds("Gateway", "spec.listeners[0]"), [Kind::KubeGateway, Kind::Gateway]);
        assert_eq!(kinds("Gateway", "spec.servers[0]"), [Kind::Gateway, Kind::KubeGateway]);
    }
}
