//! The inputs, and how derivations read them.

use std::sync::Arc;

use lateen_api::{Kind, Labels, Meta, Object, Resource, ResourceId, Timestamp, mesh::MeshConfig};
use lateen_model::{Host, Text};
use lateen_reactive::Collection;
use smol_str::format_smolstr;

use crate::Cx;

pub(crate) struct Resources;

impl Collection for Resources {
    type Key = ResourceId;
    type Value = Resource;
}

/// What the control plane is told when it starts, rather than by a resource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The cluster's DNS suffix.
    pub domain: Text,
    pub cluster: Text,
    /// A proxy gets its namespace's private keys only if the cluster lets its account read Secrets.
    pub reviews_accounts: bool,
    /// A Secret that is missing is taken to be sound. For questions about manifests, which seldom have their Secrets.
    pub presumes_secrets: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            domain: "cluster.local".into(),
            cluster: "Kubernetes".into(),
            reviews_accounts: false,
            presumes_secrets: false,
        }
    }
}

impl Collection for Settings {
    type Key = ();
    type Value = Settings;
}

pub(crate) fn settings(cx: &Cx) -> Settings {
    cx.input::<Settings>(&()).unwrap_or_default()
}

pub(crate) fn id(kind: Kind, namespace: &str, name: &str) -> ResourceId {
    ResourceId { kind, namespace: namespace.into(), name: name.into() }
}

pub fn is_stored(cx: &Cx, id: &ResourceId) -> bool {
    cx.input::<Resources>(id).is_some()
}

/// A resource, unless the discovery selectors leave its namespace out.
pub(crate) fn resource(cx: &Cx, id: &ResourceId) -> Option<Resource> {
    let resource = cx.input::<Resources>(id)?;
    (!id.kind.is_namespaced() || cx.get(is_discovered, &id.namespace)).then_some(resource)
}

/// The object of one kind, by id or by namespace and name.
macro_rules! object {
    ($cx:expr, $kind:ident, $namespace:expr, $name:expr) => {
        $crate::store::object!($cx, $kind, &$crate::store::id(lateen_api::Kind::$kind, $namespace, $name))
    };
    ($cx:expr, $kind:ident, $id:expr) => {
        match $crate::store::resource($cx, $id) {
            Some(lateen_api::Resource::$kind(object)) => Some(object),
            _ => None,
        }
    };
}
pub(crate) use object;

pub(crate) fn mesh_id() -> ResourceId {
    id(Kind::MeshConfig, "istio-system", "istio")
}

pub(crate) fn mesh(cx: &Cx) -> Arc<Object<MeshConfig>> {
    fn stored_or_default(cx: &Cx, (): &()) -> Arc<Object<MeshConfig>> {
        match cx.input::<Resources>(&mesh_id()) {
            Some(Resource::MeshConfig(mesh)) => Arc::new(Object::new(Meta::default(), mesh.spec.clone())),
            _ => Arc::default(),
        }
    }
    cx.get(stored_or_default, &())
}

pub fn trust_domain(cx: &Cx) -> Text {
    mesh(cx).spec.trust_domain.clone()
}

pub(crate) fn is_discovered(cx: &Cx, namespace: &Text) -> bool {
    let mesh = mesh(cx);
    // The labels are not read unless they matter.
    mesh.spec.discovery_selectors.is_empty() || mesh.spec.discovers(&namespace_labels(cx, namespace))
}

/// A Namespace need not be declared; it then has just the label that the API server gives every one.
pub(crate) fn namespace_labels(cx: &Cx, namespace: &Text) -> Labels {
    match object!(cx, Namespace, "", namespace) {
        Some(namespace) => namespace.meta.labels.clone(),
        None => Labels::from([("kubernetes.io/metadata.name".into(), namespace.clone())]),
    }
}

pub(crate) fn service_host(cx: &Cx, namespace: &str, name: &str) -> Host {
    Host::new(&format_smolstr!("{name}.{namespace}.svc.{}", settings(cx).domain))
}

/// A name without a dot is a Service in the namespace of the resource that uses it.
pub(crate) fn qualified_host(cx: &Cx, namespace: &str, name: &str) -> Host {
    if name == "*" || name.contains(['.', ':']) { Host::new(name) } else { service_host(cx, namespace, name) }
}

/// Orders resources oldest first. Ties go to the name, as in Istio.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Age {
    created: Option<Timestamp>,
    name: Text,
    namespace: Text,
    kind: Kind,
}

impl Age {
    pub(crate) fn of(kind: Kind, meta: &Meta) -> Self {
        Self { created: meta.created, name: meta.name.clone(), namespace: meta.namespace.clone(), kind }
    }

    pub(crate) fn id(&self) -> ResourceId {
        ResourceId { kind: self.kind, namespace: self.namespace.clone(), name: self.name.clone() }
    }

    pub(crate) fn namespace(&self) -> &Text {
        &self.namespace
    }
}

/// Whether a resource agrees to be merged with others for the same host.
pub(crate) fn wants_merge(meta: &Meta) -> bool {
    meta.annotations.get("lateen.mesh/merge").is_some_and(|value| value == "true")
}

pub(crate) fn non_empty(text: &Text) -> Option<Text> {
    (!text.is_empty()).then(|| text.clone())
}

pub(crate) fn non_zero<T: Default + PartialEq>(value: T) -> Option<T> {
    (value != T::default()).then_some(value)
}
