//! An object of any kind, kept as text. Nothing in it can make its list fail.

use std::{borrow::Cow, collections::BTreeMap};

use kube::core::{DynamicResourceScope, ObjectMeta};
use lateen_api::{Kind, Note, Resource};
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::value::{RawValue, to_raw_value};

use crate::revision::REVISION_LABEL;

/// The ConfigMap that the parser takes for the mesh's settings.
pub(crate) const SETTINGS: (&str, &str) = ("istio-system", "istio");

#[derive(Clone, Copy)]
pub(crate) struct Type {
    pub(crate) kind: Kind,
    pub(crate) version: &'static str,
}

impl Type {
    /// As RBAC and CRDs name it.
    pub(crate) fn full_name(self) -> String {
        format!("{}.{}", self.kind.plural(), self.kind.group()).trim_end_matches('.').into()
    }
}

type Fields = BTreeMap<String, Box<RawValue>>;

#[derive(Clone)]
pub(crate) struct Object {
    /// Only the names and the versions.
    pub(crate) meta: ObjectMeta,
    /// Its label `istio.io/rev`.
    pub(crate) revision: Option<String>,
    fields: Fields,
}

/// A Secret's content must not reach a log.
impl std::fmt::Debug for Object {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.meta.fmt(f)
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut fields = Fields::deserialize(deserializer)?;
        let metadata = fields.get("metadata").ok_or(Error::missing_field("metadata"))?;
        let mut metadata: Fields = serde_json::from_str(metadata.get()).map_err(Error::custom)?;
        // It is often most of the object.
        metadata.remove("managedFields");
        let text = |name: &str| serde_json::from_str(metadata.get(name)?.get()).ok();
        let meta = ObjectMeta {
            name: text("name"),
            namespace: text("namespace"),
            uid: text("uid"),
            resource_version: text("resourceVersion"),
            generation: metadata.get("generation").and_then(|number| number.get().parse().ok()),
            ..ObjectMeta::default()
        };
        let labels = metadata.get("labels").and_then(|labels| serde_json::from_str(labels.get()).ok());
        let revision = labels.and_then(|mut labels: BTreeMap<String, String>| labels.remove(REVISION_LABEL));
        fields.insert("metadata".into(), to_raw_value(&metadata).map_err(Error::custom)?);
        Ok(Self { meta, revision, fields })
    }
}

/// What it takes to write a resource's status.
pub struct Record {
    pub(crate) of: Type,
    pub(crate) uid: String,
    pub(crate) generation: i64,
    /// Those of one kind only grow.
    pub(crate) version: u64,
    pub(crate) names_revision: bool,
    pub(crate) status: Option<Box<RawValue>>,
}

impl Record {
    /// Whether more than the status or the metadata has changed.
    pub(crate) fn is_edit_of(&self, before: Option<&Self>) -> bool {
        before.is_none_or(|before| (&before.uid, before.generation) != (&self.uid, self.generation))
    }
}

impl Object {
    pub(crate) fn record(&self, of: Type) -> Record {
        Record {
            of,
            uid: self.meta.uid.clone().unwrap_or_default(),
            generation: self.meta.generation.unwrap_or_default(),
            version: self.meta.resource_version.as_ref().and_then(|version| version.parse().ok()).unwrap_or_default(),
            names_revision: self.revision.is_some(),
            status: self.fields.get("status").cloned(),
        }
    }

    /// Makes this the ConfigMap that holds the mesh's settings, whatever it is called in the cluster.
    pub(crate) fn mark_as_settings(&mut self) {
        self.set("metadata", &serde_json::json!({"namespace": SETTINGS.0, "name": SETTINGS.1}));
    }

    fn set(&mut self, field: &str, value: &(impl Serialize + ?Sized)) {
        self.fields.extend(to_raw_value(value).map(|value| (field.into(), value)));
    }

    /// As JSON. The items of a list of a built-in kind do not say what they are.
    pub(crate) fn into_manifest(mut self, api_version: &str, kind: &str) -> serde_json::Result<Vec<u8>> {
        self.set("apiVersion", api_version);
        self.set("kind", kind);
        serde_json::to_vec(&self.fields)
    }

    /// `None` for one that a mesh has no use for, such as most ConfigMaps.
    pub(crate) fn read(mut self, of: Type) -> Result<Option<Resource>, String> {
        if of.kind != Kind::Pod {
            self.fields.remove("status");
        }
        // The items of a list of a built-in kind do not say what they are.
        self.set("apiVersion", &<Self as kube::Resource>::api_version(&of));
        self.set("kind", of.kind.name());
        self.parse().or_else(|reason| {
            // A spec beyond the parser's limits is one with an error, so that a policy that cannot be read denies.
            self.fields.get("spec").ok_or(&reason)?;
            tracing::error!(
                "cannot read the spec of {} {}: {reason}",
                of.kind,
                self.meta.name.as_deref().unwrap_or_default()
            );
            self.set("spec", "unreadable");
            self.parse()
        })
    }

    fn parse(&self) -> Result<Option<Resource>, String> {
        let describe = |notes: Vec<Note>| notes.into_iter().map(|note| note.message).collect::<Vec<_>>().join("; ");
        let mut read = lateen_api::parse(&serde_json::to_vec(&self.fields).map_err(|error| error.to_string())?)
            .map_err(describe)?;
        if read.unidentified.is_empty() {
            Ok(read.resources.pop().map(|it| it.resource))
        } else {
            Err(describe(read.unidentified))
        }
    }
}

impl kube::Resource for Object {
    type DynamicType = Type;
    type Scope = DynamicResourceScope;

    fn kind(of: &Type) -> Cow<'_, str> {
        of.kind.name().into()
    }

    fn group(of: &Type) -> Cow<'_, str> {
        of.kind.group().into()
    }

    fn version(of: &Type) -> Cow<'_, str> {
        of.version.into()
    }

    fn plural(of: &Type) -> Cow<'_, str> {
        of.kind.plural().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.meta
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.meta
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kinds_have_the_names_that_the_api_server_gives_them() {
        let name = |kind| Type { kind, version: "v1" }.full_name();
        assert_eq!(name(Kind::Pod), "pods");
        assert_eq!(name(Kind::Gateway), "gateways.networking.istio.io");
        assert_eq!(name(Kind::ServiceEntry), "serviceentries.networking.istio.io");
        assert_eq!(name(Kind::GatewayClass), "gatewayclasses.gateway.networking.k8s.io");
    }
}
