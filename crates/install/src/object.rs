//! A Kubernetes object, rendered or read from a cluster, and what its labels say.

use std::fmt;

use anyhow::{Context, Result};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ResourceExt, TypeMeta};
use serde_json::Value;

/// The field manager, and the value of [`MANAGED_BY`] unless Helm made the object.
pub(crate) const MANAGER: &str = "lateen";
pub(crate) const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// Istio's charts set this label too, so it tells who wrote an object last.
pub(crate) const PART_OF: &str = "app.kubernetes.io/part-of";
pub(crate) const COMPONENT: &str = "lateen.mesh/component";
/// The name of the IstioOperator that a gateway or a DaemonSet came from.
pub(crate) const INSTALLATION: &str = "lateen.mesh/installation";
pub(crate) const REVISION: &str = "istio.io/rev";
pub(crate) const TAG: &str = "istio.io/tag";
/// The name of a revision, tag or installation that was given none.
pub(crate) const DEFAULT: &str = "default";

macro_rules! types {
    ($($name:ident $group:literal $version:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) enum Type { $($name,)* }

        impl Type {
            pub(crate) const ALL: &[Self] = &[$(Self::$name,)*];

            pub(crate) fn resource(self) -> ApiResource {
                ApiResource::from_gvk(&match self {
                    $(Self::$name => GroupVersionKind::gvk($group, $version, stringify!($name)),)*
                })
            }
        }
    };
}

// Each needs only those above it.
types! {
    Namespace "" "v1",
    CustomResourceDefinition "apiextensions.k8s.io" "v1",
    ServiceAccount "" "v1",
    ClusterRole "rbac.authorization.k8s.io" "v1",
    ClusterRoleBinding "rbac.authorization.k8s.io" "v1",
    Role "rbac.authorization.k8s.io" "v1",
    RoleBinding "rbac.authorization.k8s.io" "v1",
    ConfigMap "" "v1",
    Service "" "v1",
    Deployment "apps" "v1",
    DaemonSet "apps" "v1",
    HorizontalPodAutoscaler "autoscaling" "v2",
    PodDisruptionBudget "policy" "v1",
    ValidatingWebhookConfiguration "admissionregistration.k8s.io" "v1",
    MutatingWebhookConfiguration "admissionregistration.k8s.io" "v1",
    Lease "coordination.k8s.io" "v1",
    Secret "" "v1",
}

impl Type {
    pub(crate) const WEBHOOKS: [Self; 2] = [Self::ValidatingWebhookConfiguration, Self::MutatingWebhookConfiguration];

    pub(crate) fn has_pods(self) -> bool {
        matches!(self, Self::Deployment | Self::DaemonSet)
    }

    /// Those that an installation consists of. The control plane makes the others.
    pub(crate) fn installed() -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(|of| *of < Self::Lease)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Component {
    Base,
    Control,
    Gateway,
    /// The agent or the proxy on every node.
    Node,
    /// Made by `lateen tag`, and so no part of what an installation keeps in step.
    Tag,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Object {
    pub(crate) of: Type,
    pub(crate) body: DynamicObject,
}

impl Object {
    pub(crate) fn new(of: Type, mut body: DynamicObject) -> Self {
        // The items of a list lack these.
        let ApiResource { api_version, kind, .. } = of.resource();
        body.types = Some(TypeMeta { api_version, kind });
        Self { of, body }
    }

    pub(crate) fn rendered(manifest: Value) -> Result<Self> {
        let of = Type::installed().find(|of| manifest["kind"] == of.resource().kind);
        let of = of.with_context(|| format!("a chart has an object of the unknown kind {}", manifest["kind"]))?;
        Ok(Self::new(of, serde_json::from_value(manifest)?))
    }

    pub(crate) fn name(&self) -> &str {
        self.body.metadata.name.as_deref().unwrap_or_default()
    }

    pub(crate) fn namespace(&self) -> Option<&str> {
        self.body.metadata.namespace.as_deref()
    }

    /// Whether the two are the same object, whatever their content.
    pub(crate) fn is(&self, other: &Self) -> bool {
        (self.of, self.namespace(), self.name()) == (other.of, other.namespace(), other.name())
    }

    pub(crate) fn label(&self, key: &str) -> Option<&str> {
        self.body.labels().get(key).map(String::as_str)
    }

    pub(crate) fn is_ours(&self) -> bool {
        self.label(PART_OF) == Some(MANAGER) && self.component().is_some()
    }

    pub(crate) fn helm_release(&self) -> Option<&str> {
        self.body.annotations().get("meta.helm.sh/release-name").map(String::as_str)
    }

    pub(crate) fn helm_namespace(&self) -> Option<&str> {
        self.body.annotations().get("meta.helm.sh/release-namespace").map(String::as_str)
    }

    pub(crate) fn component(&self) -> Option<Component> {
        match self.label(COMPONENT)? {
            "base" => Some(Component::Base),
            "control" => Some(Component::Control),
            "gateway" => Some(Component::Gateway),
            "node" => Some(Component::Node),
            "tag" => Some(Component::Tag),
            _ => None,
        }
    }

    pub(crate) fn revision(&self) -> &str {
        self.label(REVISION).unwrap_or(DEFAULT)
    }

    pub(crate) fn tag(&self) -> Option<&str> {
        self.label(TAG)
    }

    pub(crate) fn is_control_plane(&self) -> bool {
        self.of == Type::Deployment && self.component() == Some(Component::Control)
    }

    /// Whether it is a revision's own injector, and not a tag's.
    pub(crate) fn is_injector(&self) -> bool {
        self.of == Type::MutatingWebhookConfiguration && self.tag().is_none()
    }

    pub(crate) fn webhooks(&self) -> &[Value] {
        self.body.data["webhooks"].as_array().map_or(&[], Vec::as_slice)
    }

    /// The root that the control plane has put in these webhooks, once it has.
    pub(crate) fn ca_bundle(&self) -> Option<&str> {
        self.webhooks().iter().map(|hook| hook["clientConfig"]["caBundle"].as_str()).min()?
    }

    /// Where the control plane behind these webhooks is.
    pub(crate) fn service_namespace(&self) -> Option<&str> {
        self.webhooks().first()?["clientConfig"]["service"]["namespace"].as_str()
    }

    /// These webhooks with the root of others, so that they work from the moment that they are written.
    pub(crate) fn trusting(&self, other: &Self) -> Self {
        let mut copy = self.clone();
        if let (Some(hooks), Some(root)) = (copy.body.data["webhooks"].as_array_mut(), other.ca_bundle()) {
            hooks.iter_mut().for_each(|hook| crate::tree::put(hook, "clientConfig.caBundle", root.into()));
        }
        copy
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let namespace = self.namespace().map(|namespace| format!("{namespace}/")).unwrap_or_default();
        write!(f, "{:?} {namespace}{}", self.of, self.name())
    }
}

/// A YAML stream.
pub(crate) fn to_yaml(objects: &[Object]) -> Result<String> {
    let documents: Result<Vec<_>> = objects.iter().map(|object| crate::tree::yaml(&object.body)).collect();
    Ok(documents?.join("---\n"))
}
