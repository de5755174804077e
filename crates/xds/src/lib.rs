//! The aggregated discovery service, delta and state of the world. It knows nothing of what a resource means.

mod names;
pub mod resource;

pub use resource::{Chunk, Page, Resource, ResourceType, Table, Variant, Version, View};
