//! What the sidecar's lifecycle hooks run. The kubelet cannot make these calls itself: it has no `POST`, never tries a
//! hook again, and comes from outside the pod.

use std::time::Duration;

use anyhow::{Context, Result};
use http::Method;
use tokio::time::{Instant, sleep};

use super::status::{READY_PATH, call_within_pod};

const POLL: Duration = Duration::from_millis(100);

/// Returns once the agent on this status port is ready.
pub async fn wait(port: u16, patience: Duration) -> Result<()> {
    let start = Instant::now();
    loop {
        match call_within_pod(port, Method::GET, READY_PATH).await {
            Err(_) if start.elapsed() < patience => sleep(POLL).await,
            outcome => return outcome.map(drop).with_context(|| format!("the proxy is not ready after {patience:?}")),
        }
    }
}

/// Has the agent on this status port ask callers to leave.
pub async fn drain(port: u16) -> Result<()> {
    call_within_pod(port, Method::POST, "/drain").await.map(drop).context("cannot drain the proxy")
}
