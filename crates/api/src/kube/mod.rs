//! Kubernetes' own kinds, trimmed to what a mesh reads, with the API server's defaults applied.

mod details;
mod endpoint_slice;
mod owner;
mod pod;
mod secret;
mod selector;
mod service;
mod workload;

pub use details::*;
pub use endpoint_slice::*;
pub use owner::*;
pub use pod::*;
pub use secret::*;
pub use selector::*;
pub use service::*;
pub use workload::*;

/// Only a Node's metadata matters.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Node {}

/// Only a Namespace's metadata matters. It always has the label `kubernetes.io/metadata.name`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Namespace {}
