//! One of the control planes that may run side by side in a cluster.

pub(crate) const REVISION_LABEL: &str = "istio.io/rev";
/// On what the control plane makes while it runs, so that `lateen uninstall --purge` finds it.
pub(crate) const OURS: (&str, &str) = ("app.kubernetes.io/managed-by", "lateen");

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Revision {
    pub name: String,
    /// Where its settings, its CA's files and its Leases are.
    pub namespace: String,
}

impl Revision {
    pub const DEFAULT: &str = "default";

    /// The name that one of the control plane's objects has in this revision.
    pub fn name_of(&self, object: &str) -> String {
        if self.name == Self::DEFAULT { object.into() } else { format!("{object}-{}", self.name) }
    }

    /// Whether a resource with this value of `istio.io/rev` is its concern. One with none is every revision's.
    pub fn reads(&self, label: Option<&str>) -> bool {
        label.is_none_or(|label| label == self.name)
    }
}

pub(crate) fn our_labels() -> std::collections::BTreeMap<String, String> {
    [(OURS.0.into(), OURS.1.into())].into()
}
