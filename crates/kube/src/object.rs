//! An object of any kind, kept as text. Nothing in it can make its list fail.

use std::{borrow::Cow, collections::BTreeMap};

use kube::core::{DynamicResourceScope, ObjectMeta};
use lateen_api::{Kind, Note, Resource};
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::value::{RawValue, to_raw_value};

#[derive(Clone, Copy)]
pub(crate) struct Type {
    pub(crate) kind: Kind,
    pub(crate) version: &'static str,
}

impl Type {
    fn plural(self) -> String {
        let name = self.kind.name().to_ascii_lowercase();
        match name.strip_suffix('y').filter(|stem| !stem.ends_with('a')) {
            Some(stem) => format!("{stem}ies"),
            None if name.ends_with('s') => format!("{name}es"),
            None => format!("{name}s"),
        }
    }

    /// As RBAC and CRDs name it.
    pub(crate) fn full_name(self) -> String {
        format!("{}.{}", self.plural(), self.kind.group()).trim_end_matches('.').into()
    }
}

type Fields = BTreeMap<String, Box<RawValue>>;

#[derive(Clone)]
pub(crate) struct Object {
    /// Only the names and the version.
    pub(crate) meta: ObjectMeta,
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
        let (name, namespace, resource_version) = (text("name"), text("namespace"), text("resourceVersion"));
        fields.insert("metadata".into(), to_raw_value(&metadata).map_err(Error::custom)?);
        Ok(Self { meta: ObjectMeta { name, namespace, resource_version, ..ObjectMeta::default() }, fields })
    }
}

impl Object {
    /// `None` for one that a mesh has no use for, such as most ConfigMaps.
    pub(crate) fn read(mut self, of: Type) -> Result<Option<Resource>, String> {
        if of.kind != Kind::Pod {
            self.fields.remove("status");
        }
        // The items of a list of a built-in kind do not say what they are.
        let api_version = <Self as kube::Resource>::api_version(&of);
        for (name, value) in [("apiVersion", &*api_version), ("kind", of.kind.name())] {
            self.fields.insert(name.into(), to_raw_value(value).map_err(|error| error.to_string())?);
        }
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
        of.plural().into()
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
