//! Redirecting a pod's traffic to its proxy, with nftables. `docs/capture.md` describes the rules.

mod ambient;
mod options;
mod rules;
mod system;

pub use ambient::Ambient;
pub use lateen_handoff::capture::{Interface, List, PortRange, Range, Selection};
pub use options::{Dns, Mode, Options, account_id};
pub use rules::{removal, ruleset};
pub use system::{Error, Namespace};
