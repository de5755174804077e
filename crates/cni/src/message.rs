//! What the plugin and the agent say to each other: one request and one reply, in JSON.

use std::fmt;
use std::net::IpAddr;
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::packets::Link;

/// A pod's network, as the runtime names it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub(crate) struct Sandbox {
    pub(crate) namespace: String,
    pub(crate) name: String,
    /// Older runtimes do not give it.
    pub(crate) uid: Option<String>,
    pub(crate) id: String,
    pub(crate) addresses: Vec<IpAddr>,
}

impl fmt::Display for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// The first three carry the pod's network namespace, while it has one.
#[derive(Debug, PartialEq, Eq, Deserialize, Serialize)]
pub(crate) enum Request {
    Add(Sandbox),
    Check(Sandbox),
    Delete(Sandbox),
    Log(String),
    Ready,
}

#[derive(Debug, PartialEq, Eq, Deserialize, Serialize)]
pub(crate) enum Reply {
    Done,
    /// For a pod: it belongs to the mesh, and is not protected.
    Refused(String),
    /// The agent cannot tell whether the pod belongs to the mesh.
    Unknown(String),
}

impl Request {
    pub(crate) fn ask(&self, socket: &Path, network: Option<BorrowedFd<'_>>) -> Result<Reply> {
        let patience = Duration::from_secs(if matches!(self, Self::Add(_)) { 30 } else { 5 });
        let exchange = || -> Result<Reply> {
            let link = Link::connect(socket, patience)?;
            link.send(&serde_json::to_vec(self)?, network)?;
            Ok(serde_json::from_slice(&link.receive()?.0)?)
        };
        exchange().context("lateen's agent on this node does not answer")
    }
}
