//! ZDS, by which a node's agent hands pods to its proxy. Declared from its field numbers.
//!
//! Each message is one packet on a Unix socket of the type `SOCK_SEQPACKET`. The proxy connects and sends a [`Hello`].
//! The agent then sends what it has and a `SnapshotSent`, and waits for a [`Response`] to every [`Request`].

use prost::{Message, Oneof};

pub const VERSION: u32 = 1;

#[derive(Clone, PartialEq, Eq, Message)]
pub struct Hello {
    #[prost(uint32, tag = "1")]
    pub version: u32,
}

#[derive(Clone, PartialEq, Eq, Message)]
pub struct Request {
    #[prost(oneof = "Payload", tags = "1, 2, 3, 5")]
    pub payload: Option<Payload>,
}

#[derive(Clone, PartialEq, Eq, Oneof)]
pub enum Payload {
    /// The packet carries a descriptor of the pod's network namespace.
    #[prost(message, tag = "1")]
    Add(AddWorkload),
    #[prost(message, tag = "2")]
    Delete(DeleteWorkload),
    /// The proxy drops the pods that this connection has not named.
    #[prost(message, tag = "3")]
    SnapshotSent(()),
    /// Within the snapshot, for a pod whose namespace the agent cannot open.
    #[prost(message, tag = "5")]
    Keep(KeepWorkload),
}

#[derive(Clone, PartialEq, Eq, Message)]
pub struct AddWorkload {
    #[prost(string, tag = "1")]
    pub uid: String,
    #[prost(message, optional, tag = "2")]
    pub info: Option<WorkloadInfo>,
}

#[derive(Clone, PartialEq, Eq, Message)]
pub struct WorkloadInfo {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub namespace: String,
    #[prost(string, tag = "3")]
    pub service_account: String,
}

#[derive(Clone, PartialEq, Eq, Message)]
pub struct KeepWorkload {
    #[prost(string, tag = "1")]
    pub uid: String,
}

#[derive(Clone, PartialEq, Eq, Message)]
pub struct DeleteWorkload {
    #[prost(string, tag = "2")]
    pub uid: String,
}

#[derive(Clone, PartialEq, Eq, Message)]
pub struct Response {
    #[prost(message, optional, tag = "1")]
    pub ack: Option<Ack>,
}

#[derive(Clone, PartialEq, Eq, Message)]
pub struct Ack {
    /// Empty for success.
    #[prost(string, tag = "1")]
    pub error: String,
}
