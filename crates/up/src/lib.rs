//! A whole mesh on one machine. `docs/up.md` describes it.
//!
//! One process stands in for Kubernetes. `plan` decides which pods and Services the manifests ask for, `pod` runs
//! each pod in namespaces of its own, `network` connects them, and `supervisor` keeps these and the control plane in
//! step. Nothing is made outside those namespaces, so there is nothing to clean up.

mod console;
mod control;
mod dashboard;
mod demo;
mod enter;
mod forward;
mod launch;
mod network;
mod options;
mod parts;
mod plan;
mod pod;
mod status;
mod supervisor;
mod system;

pub use dashboard::dashboard_of;
pub use enter::{exec, join_pod};
pub use forward::{Destination, PodEntry, forward, pods_of};
pub use launch::up;
pub use options::{ExecOptions, Options, ProxyKind};
pub use parts::{PARTS, Part};
pub use status::{DEFAULT_MESH, manifests_of};
