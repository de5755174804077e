//! Capturing pods' traffic from their node. `docs/cni.md` is the manual.
//!
//! The container runtime runs the *plugin* for each new pod. It hands the pod's network namespace to the *agent*, a
//! DaemonSet, which has the tools and does the work. The agent also installs the plugin, follows the labels of running
//! pods, and passes ambient ones to the node's proxy.
//!
//! Nearly every step is a system call or a child process, so the agent is a few plain threads.

mod agent;
mod installer;
mod membership;
mod message;
mod options;
mod packets;
mod plugin;

pub use agent::{check, run_agent};
pub use options::Options;
pub use plugin::{is_plugin, run_plugin};
