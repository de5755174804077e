//! How telemetry names either end of a call.

use serde::{Deserialize, Serialize};

use crate::{Text, native::sparse::is_default};

/// What the replicas of a workload have in common. What is not known is empty, and is reported as `unknown`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Workload {
    /// Of the Deployment, say, and not of the pod.
    pub name: Text,
    pub namespace: Text,
    pub canonical_service: Text,
    pub canonical_revision: Text,
    #[serde(skip_serializing_if = "is_default")]
    pub app: Text,
    #[serde(skip_serializing_if = "is_default")]
    pub version: Text,
    pub cluster: Text,
}
