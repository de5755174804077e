//! The settings that only the node proxy has.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

use super::{Dns, Environment, Pod};

/// What the rules in a pod look for.
const SOCKET_MARK: u32 = 1337;
const DRAIN_LIMIT: Duration = Duration::from_secs(3600);

pub(crate) struct NodeProxy {
    /// Of the Kubernetes Node.
    pub(crate) name: String,
    pub(crate) network: String,
    pub(crate) agent_socket: PathBuf,
    pub(crate) socket_mark: u32,
    pub(crate) drain_limit: Duration,
    pub(crate) dns: Dns,
}

impl NodeProxy {
    pub(super) fn read(environment: &mut Environment, pod: &Pod) -> Result<Self> {
        let name = environment.get("NODE_NAME").context("NODE_NAME is not set")?.to_owned();
        environment.set("ISTIO_META_NODE_NAME", &name);
        // It makes a key for every account on the node, and an RSA key is slow to make.
        if environment.get("WORKLOAD_RSA_KEY_SIZE").is_none() {
            environment.set_default("ECC_SIGNATURE_ALGORITHM", "ECDSA");
        }
        Ok(Self {
            name,
            network: environment.text("ISTIO_META_NETWORK", ""),
            agent_socket: environment.text("INPOD_UDS", "/var/run/ztunnel/ztunnel.sock").into(),
            socket_mark: environment.number("INPOD_MARK", SOCKET_MARK)?,
            drain_limit: environment.duration("LATEEN_DRAIN_LIMIT", DRAIN_LIMIT)?,
            dns: Dns::read(environment, pod)?,
        })
    }
}
