//! The web console, on the host's loopback.

use std::net::SocketAddr;

use anyhow::{Context, Result};
use lateen_console::{DEFAULT_ADDRESS, Direct, Mesh};
use tokio::runtime::Handle;

use crate::console::say;
use crate::control::MONITORING_PORT;
use crate::network::listen_on_host;
use crate::plan::ROUTER;
use crate::status::Status;

pub(crate) async fn start(host: &Handle) -> Result<SocketAddr> {
    let listener = listen_on_host(host, DEFAULT_ADDRESS.port()).await.context("cannot publish the console")?;
    let address = listener.local_addr()?;
    tokio::spawn(lateen_console::serve(listener, Mesh::new(Direct((ROUTER, MONITORING_PORT).into()))));
    say(format_args!("The console is at {}", url(address)));
    Ok(address)
}

pub(crate) fn url(address: SocketAddr) -> String {
    format!("http://localhost:{}", address.port())
}

/// Where a running mesh serves its console.
pub fn dashboard_of(mesh: &str) -> Result<SocketAddr> {
    Status::ask(mesh)?.dashboard.context("the mesh has no console")
}
