//! A pod, with the fields that injection edits spelt out and all others kept as they came.

use lateen_api::{Labels, Text};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use crate::container::{PROXY, to_json};

type Rest = Map<String, Value>;

#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct Pod {
    #[serde(default, deserialize_with = "nullable")]
    pub(crate) metadata: Metadata,
    pub(crate) spec: Spec,
    #[serde(flatten)]
    rest: Rest,
}

#[derive(Debug, Default, Deserialize, Serialize)]
pub(crate) struct Metadata {
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Labels::is_empty")]
    pub(crate) labels: Labels,
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Labels::is_empty")]
    pub(crate) annotations: Labels,
    #[serde(flatten)]
    pub(crate) rest: Rest,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Spec {
    #[serde(default, deserialize_with = "nullable")]
    pub(crate) containers: Vec<Named>,
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Vec::is_empty")]
    pub(crate) init_containers: Vec<Named>,
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Vec::is_empty")]
    pub(crate) volumes: Vec<Named>,
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Vec::is_empty")]
    pub(crate) image_pull_secrets: Vec<Named>,
    #[serde(flatten)]
    pub(crate) rest: Rest,
}

/// An object in one of the pod's lists, such as a container or a volume.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(from = "Rest")]
pub(crate) struct Named(Value);

impl From<Rest> for Named {
    fn from(fields: Rest) -> Self {
        Self(fields.into())
    }
}

impl Named {
    pub(crate) fn new(part: impl Serialize) -> Self {
        Self(to_json(part))
    }

    pub(crate) fn name(&self) -> &str {
        self.0["name"].as_str().unwrap_or_default()
    }

    /// What a JSON pointer leads to, or null.
    pub(crate) fn get(&self, pointer: &str) -> &Value {
        self.0.pointer(pointer).unwrap_or(&Value::Null)
    }

    pub(crate) fn object_mut(&mut self, pointer: &str) -> Option<&mut Rest> {
        self.0.pointer_mut(pointer)?.as_object_mut()
    }

    pub(crate) fn list(&self, pointer: &str) -> &[Value] {
        self.get(pointer).as_array().map_or(&[], Vec::as_slice)
    }

    pub(crate) fn remove(&mut self, field: &str) {
        self.0.as_object_mut().map(|fields| fields.remove(field));
    }

    pub(crate) fn merge(&mut self, patch: &Self) {
        if let (Value::Object(fields), Value::Object(patch)) = (&mut self.0, &patch.0) {
            crate::merge::fields(fields, patch);
        }
    }

    /// The literal value of one of a container's environment variables.
    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        self.list("/env").iter().rfind(|variable| variable["name"] == name)?["value"].as_str()
    }

    /// Puts an item in one of its lists, in place of any with the same key.
    pub(crate) fn put(&mut self, list: &str, item: impl Serialize) {
        self.merge(&Rest::from_iter([(list.into(), vec![to_json(item)].into())]).into());
    }
}

impl Pod {
    pub(crate) fn label(&self, key: &str) -> Option<&str> {
        self.metadata.labels.get(key).map(Text::as_str)
    }

    pub(crate) fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.get(key).map(Text::as_str)
    }

    pub(crate) fn annotate(&mut self, key: &str, value: impl Into<Text>) {
        self.metadata.annotations.insert(key.into(), value.into());
    }

    pub(crate) fn containers(&self) -> impl Iterator<Item = &Named> {
        self.spec.init_containers.iter().chain(&self.spec.containers)
    }

    pub(crate) fn containers_mut(&mut self) -> impl Iterator<Item = &mut Named> {
        self.spec.init_containers.iter_mut().chain(&mut self.spec.containers)
    }

    /// The regular containers other than the proxy.
    pub(crate) fn applications(&self) -> impl Iterator<Item = &Named> {
        self.spec.containers.iter().filter(|container| container.name() != PROXY)
    }

    /// Removes a container from whichever list has it.
    pub(crate) fn take_container(&mut self, name: &str) -> Option<Named> {
        take(&mut self.spec.containers, name).or_else(|| take(&mut self.spec.init_containers, name))
    }
}

pub(crate) fn take(list: &mut Vec<Named>, name: &str) -> Option<Named> {
    Some(list.remove(list.iter().position(|item| item.name() == name)?))
}

/// Whether the item was added, which it is unless the list has one of its name.
pub(crate) fn add_if_absent(list: &mut Vec<Named>, item: Named) -> bool {
    let is_absent = list.iter().all(|other| other.name() != item.name());
    list.extend(is_absent.then_some(item));
    is_absent
}

/// Go writes an empty list or map as null.
pub(crate) fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(field: D) -> Result<T, D::Error> {
    Option::deserialize(field).map(Option::unwrap_or_default)
}
