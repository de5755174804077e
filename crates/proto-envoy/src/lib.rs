//! The messages of Envoy's configuration that lateen emits, written by `cargo xtask codegen`.
//!
//! To get another message, add it to `xtask/codegen/src/roots.rs`.

#[cfg(feature = "dump")]
pub mod dump;

#[allow(clippy::all, deprecated)]
mod generated {
    include!("generated/mod.rs");
}

pub use generated::*;
