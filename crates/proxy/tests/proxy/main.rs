//! The proxy on loopback, given the model directly, between callers and applications that speak in raw bytes.
//! What resources mean is tested with meshcheck.

#![allow(clippy::unwrap_used, reason = "a test's helpers")]

mod changes;
mod floods;
mod frames;
mod framing;
mod mesh;
mod metrics;
mod peers;
mod reports;
mod rig;
mod strangers;
mod tap;
mod upstreams;
