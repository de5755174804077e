//! Redirecting a pod's traffic to its proxy, with nftables. `docs/capture.md` describes the rules.

mod options;
mod rules;
mod system;

pub use options::{Dns, Interface, InvalidOption, List, Mode, Options, PortRange, Range, Selection, account_id};
pub use rules::{removal, ruleset};
pub use system::{Error, Namespace};
