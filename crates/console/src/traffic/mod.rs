//! Live rates, from the standard metrics that proxies have anyway.

mod edges;
mod exposition;
mod meter;

use std::collections::BTreeMap;

pub use edges::{Edge, Failure};
pub use meter::Meter;
use serde::{Deserialize, Serialize};

use crate::report::Caller;

/// A service or a workload, by the name that metrics give it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Node {
    pub namespace: String,
    pub name: String,
}

impl std::fmt::Display for Node {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.namespace.is_empty() { f.write_str(&self.name) } else { write!(f, "{}/{}", self.namespace, self.name) }
    }
}

/// The calls that have the labels which are shown in common.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Flow {
    pub by_server: bool,
    pub source: Node,
    pub service: Node,
    pub host: String,
    /// The workload that was called.
    pub backend: Node,
    pub protocol: String,
    pub outcome: Outcome,
    pub mutual_tls: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Outcome {
    /// Absent for TCP.
    pub status: Option<u16>,
    pub grpc_status: Option<u8>,
    /// Envoy's response flags, with commas between.
    pub flags: String,
}

/// Counts since a proxy started, or rates a second.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Amounts {
    /// Requests, or TCP connections.
    pub calls: f64,
    pub tcp_bytes: f64,
    /// How many requests took at most so many microseconds.
    pub durations: BTreeMap<u64, f64>,
}

impl Amounts {
    fn add(&mut self, other: &Self, factor: f64) {
        self.calls += other.calls * factor;
        self.tcp_bytes += other.tcp_bytes * factor;
        other.durations.iter().for_each(|(bound, count)| *self.durations.entry(*bound).or_default() += count * factor);
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rate {
    pub flow: Flow,
    pub amounts: Amounts,
    /// One of the proxies that reported it.
    pub witness: Caller,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Traffic {
    pub rates: Vec<Rate>,
    pub proxies: usize,
    /// Those of the proxies whose metrics could not be read.
    pub unread: usize,
}

impl Traffic {
    pub(crate) fn join(mut self, other: Self) -> Self {
        self.rates.extend(other.rates);
        Self { rates: self.rates, proxies: self.proxies + other.proxies, unread: self.unread + other.unread }
    }
}
