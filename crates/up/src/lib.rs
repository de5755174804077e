//! A whole mesh on one machine. `docs/up.md` describes it.
//!
//! One process stands in for Kubernetes. `plan` decides which pods and Services the manifests ask for, `pod` runs
//! each pod in namespaces of its own, `network` connects them, and `supervisor` keeps these and the control plane in
//! step. Nothing is made outside those namespaces, so there is nothing to clean up.

mod console;
mod control;
mod demo;
mod enter;
mod launch;
mod network;
mod options;
mod parts;
mod plan;
mod pod;
mod status;
mod supervisor;
mod system;

pub use enter::exec;
pub use launch::up;
pub use options::{ExecOptions, Options, ProxyKind};
pub use parts::{PARTS, Part};
