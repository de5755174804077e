//! Installs, upgrades and removes a mesh, from the Helm charts.
//!
//! ```text
//! profile, files, --set ─▶ operator ─▶ values ─▶ chart ─▶ Manifest ─▶ Installer ─▶ a cluster
//! ```
//!
//! Nothing is recorded in the cluster but the objects themselves. Their labels say whose they are, and an object that
//! is not labelled as ours is never changed.

mod chart;
mod cluster;
mod manifest;
mod object;
mod operator;
mod tree;

pub use cluster::{Event, Installer, Removal, Running, Scope, Tag};
pub use manifest::Manifest;
pub use operator::{File, PROFILES};
