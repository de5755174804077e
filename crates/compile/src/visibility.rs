//! Which namespaces a resource is exported to.

use lateen_model::Text;

use crate::{
    Cx,
    proxy::{NamespaceAmong, Namespaces},
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Visibility {
    Everywhere,
    Only(Namespaces),
}

impl Visibility {
    /// Reads the `exportTo` of a resource in `namespace`; an empty list means the mesh's `default`.
    pub(crate) fn exported_to(list: &[Text], default: &[Text], namespace: &Text) -> Self {
        let list = if list.is_empty() { default } else { list };
        if list.is_empty() || list.iter().any(|name| name == "*") {
            return Self::Everywhere;
        }
        let names = list.iter().filter(|name| *name != "~");
        Self::Only(names.map(|name| if name == "." { namespace } else { name }).cloned().collect())
    }

    pub(crate) fn only(namespace: &Text) -> Self {
        Self::Only([namespace.clone()].into_iter().collect())
    }

    pub(crate) fn includes(&self, namespace: &str) -> bool {
        match self {
            Self::Everywhere => true,
            Self::Only(namespaces) => namespaces.contains(namespace),
        }
    }

    pub(crate) fn includes_proxy(&self, cx: &Cx) -> bool {
        match self {
            Self::Everywhere => true,
            Self::Only(namespaces) => cx.ask(NamespaceAmong(namespaces.clone())).is_some(),
        }
    }
}
