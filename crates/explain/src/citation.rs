//! A piece of the model's origin, with its file and line.

use std::fmt;

use lateen_api::{Kind, ResourceId, Text};
use lateen_model::Origin;
use lateen_survey::Survey;
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Citation {
    kind: Text,
    namespace: Text,
    name: Text,
    field: Text,
    /// Absent for a cluster's resource, as is the line.
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
}

impl Citation {
    pub(crate) fn new(survey: &Survey, origin: &Origin) -> Self {
        let (namespace, name) = (origin.namespace().clone(), origin.name().clone());
        // Both families have a Gateway, and only one of them has listeners.
        let other = if origin.field().starts_with("spec.listeners") { Kind::Gateway } else { Kind::KubeGateway };
        let kinds = Kind::ALL.iter().filter(|kind| kind.name() == origin.kind() && **kind != other);
        let mut ids = kinds.map(|kind| ResourceId { kind: *kind, namespace: namespace.clone(), name: name.clone() });
        let place = ids.find_map(|id| survey.locate(&id, origin.field()));
        let (file, line) = place.map(|it| (it.file.to_string_lossy().into_owned(), it.line)).unzip();
        Self { kind: origin.kind().into(), namespace, name, field: origin.field().into(), file, line }
    }
}

impl fmt::Display for Citation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)?;
        if !["", "spec"].contains(&self.field.as_str()) {
            write!(f, ", {}", self.field)?;
        }
        self.file.iter().zip(self.line).try_for_each(|(file, line)| write!(f, " ({file}:{line})"))
    }
}
