//! The aggregated discovery service, delta and state of the world. It knows nothing of what a resource means.
//!
//! The control plane gives a [`Server`] a callback. Each stream reports there with a [`Feed`], through which the
//! control plane publishes that proxy's [`View`] whenever it changes. `docs/xds.md` describes what the proxy sees.

pub mod client;
pub mod grpc;
mod names;
mod node;
mod protocol;
pub mod resource;
mod server;

pub use grpc::{Code, Status};
pub use node::{Locality, Node};
pub use resource::{Chunk, Page, Resource, ResourceType, SINGLETON, Table, Variant, Version, View};
pub use server::{
    Authenticator, Credentials, DEBUG_TYPE, Debugger, Event, Feed, OpenStream, Outcome, Peer, Proof, Receipt, Server,
    Standing, StreamId, UnaryMethod, Uptake, method_path,
};
