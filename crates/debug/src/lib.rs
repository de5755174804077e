//! What istioctl's users ask about a running mesh. `docs/istioctl.md` describes the commands.
//!
//! [`site`] reaches proxies and control planes, wherever they run, and [`report`] gathers through it. The rest does no
//! I/O: it reads their answers and makes text. Envoy's and the native proxy's dumps become one [`dump::Dump`], so each
//! table is written once.

pub mod compare;
pub mod config;
pub mod describe;
pub mod dump;
pub mod levels;
pub mod node;
pub mod pods;
pub mod report;
pub mod site;
pub mod status;
pub mod text;
