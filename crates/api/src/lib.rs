//! The resources that configure a mesh, and how they are read and validated. No I/O.
//!
//! Reading is lenient. A wrong value falls to its default, lists keep their indexes, and the object carries a
//! [`Problem`] at that path. Whatever has no error within it is safe to give to a proxy.

#[macro_use]
mod decode;

mod check;
#[cfg(test)]
mod crd;
pub mod gateway_api;
pub mod istio;
pub mod kube;
pub mod limits;
mod manifest;
pub mod mesh;
mod object;
mod problem;
mod resource;
pub mod status;
mod time;
mod tree;
mod validate;

pub use decode::closest_matches;
pub use manifest::{
    Located, Manifests, Note, Scope, Skipped, Written, locate, outline, parse, parse_for_survey, parse_in,
    parse_in_namespace, parse_untyped,
};
pub use object::{Meta, Object};
pub use problem::{FieldPath, Problem, Segment, Severity};
pub use resource::{Kind, Resource, ResourceId};
pub use time::{Timestamp, parse_duration};
pub use tree::Span;

/// A string that is cheap to clone.
pub type Text = smol_str::SmolStr;

/// Labels, annotations and other maps of strings.
pub type Labels = std::collections::BTreeMap<Text, Text>;

/// Configuration that is passed on to something else, unread.
pub type JsonMap = serde_json::Map<String, serde_json::Value>;
