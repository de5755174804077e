//! Incremental computation with recorded dependencies.
//!
//! Inputs live in [`Collection`]s. A *derivation* is a plain function `fn(&Context<S>, &K) -> V` that reaches data
//! only through its [`Context`]: inputs by key, indexes by key, other derivations, and [`Question`]s about the
//! *subject* `S` for whom it runs. The [`Engine`] remembers each result with what it read.
//!
//! Invariants:
//! - A change reruns only its readers, and stops where a result is equal to the one before. The earlier value is
//!   then kept, so shared pointers stay the same.
//! - A result is keyed by its function, its key and the answers that it got. Subjects that answer alike share it.
//! - A result that no [`Watch`] reaches is freed by [`Engine::sweep`], so churn does not grow memory.
//! - Derivations do not form cycles. One that does is a programming error, and panics.

mod collection;
mod context;
mod engine;
mod facts;
mod graph;
mod hashed;
mod index;
mod memo;
mod variants;
mod watch;

pub use collection::Collection;
pub use context::Context;
pub use engine::Engine;
pub use facts::Question;
pub use hashed::Hashed;
pub use watch::Watch;

use std::hash::Hash;

/// What a derivation, a collection or an index is keyed by.
pub trait Key: Clone + Eq + Hash + 'static {}
impl<T: Clone + Eq + Hash + 'static> Key for T {}

/// A result or an input. It is cloned on every read, so anything large belongs behind an `Arc`.
pub trait Value: Clone + PartialEq + 'static {}
impl<T: Clone + PartialEq + 'static> Value for T {}

/// A function item that derives a value. Its type is its identity, so it must capture nothing.
pub trait Derivation<S, K, V>: Fn(&Context<'_, S>, &K) -> V + Copy + 'static {}
impl<S, K, V, F: Fn(&Context<'_, S>, &K) -> V + Copy + 'static> Derivation<S, K, V> for F {}
