//! Where a piece of the model was written.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::Text;

/// A resource and a field of it. Lines and generations are left out, or every edit would change the model.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Origin(Arc<Place>);

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
struct Place {
    kind: Text,
    namespace: Text,
    name: Text,
    field: Text,
}

impl Origin {
    pub fn new(kind: Text, namespace: Text, name: Text, field: Text) -> Self {
        Self(Arc::new(Place { kind, namespace, name, field }))
    }

    pub fn kind(&self) -> &str {
        &self.0.kind
    }

    pub fn namespace(&self) -> &Text {
        &self.0.namespace
    }

    pub fn name(&self) -> &Text {
        &self.0.name
    }

    /// A path such as `spec.http[2]`.
    pub fn field(&self) -> &str {
        &self.0.field
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Place { kind, namespace, name, field } = &*self.0;
        write!(f, "{kind} {namespace}/{name}, {field}")
    }
}

impl fmt::Debug for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
