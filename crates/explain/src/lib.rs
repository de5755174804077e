//! What a mesh does with a request, and what a change does to a mesh. No I/O.
//!
//! Nothing is decided here. [`Mesh::explain`] carries a call from proxy to proxy, and at each asks the model's
//! evaluator what the native proxy would ask it. [`diff`] compares what the compiler gives each proxy.

mod citation;
mod diff;
mod expect;
mod explanation;
mod journey;
mod mesh;
mod phrases;
mod question;
mod text;
mod world;

pub use diff::{Diff, diff};
pub use expect::{Expectations, Verdicts};
pub use explanation::Explanation;
pub use mesh::Mesh;
pub use question::Question;
pub use world::DataPlane;

/// What is wrong with a question, and what to do about it.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    fn new(message: impl AsRef<str>) -> Self {
        Self(phrases::inert(message.as_ref()))
    }
}
