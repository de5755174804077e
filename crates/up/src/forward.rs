//! Connections to a running mesh's own ports, as `kubectl port-forward` makes to a cluster's.
//!
//! After the mesh's state, a client of its socket may send one line that names a [`Destination`]. From then on the
//! socket carries that connection.

use std::io::{self, ErrorKind, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader, copy_bidirectional};
use tokio::net::UnixStream;

use crate::plan::ROUTER;
use crate::pod::State;
use crate::status::Status;
use crate::system;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REQUEST_BYTES: u64 = 1024;

#[derive(Serialize, Deserialize)]
pub enum Destination {
    Control {
        port: u16,
    },
    /// On its loopback.
    Pod {
        namespace: String,
        name: String,
        port: u16,
    },
}

pub struct PodEntry {
    pub namespace: String,
    pub name: String,
    pub workload: String,
    pub has_proxy: bool,
}

/// Those that have started.
pub fn pods_of(mesh: &str) -> Result<Vec<PodEntry>> {
    let started = Status::ask(mesh)?.pods.into_iter().filter(|pod| pod.state != State::Starting);
    let entries = started.map(|pod| PodEntry {
        namespace: pod.name.namespace.into(),
        name: pod.name.name.into(),
        workload: pod.workload.into(),
        has_proxy: pod.has_proxy,
    });
    Ok(entries.collect())
}

/// If nothing listens there, the connection ends at once. Call it within a runtime.
pub fn forward(mesh: &str, destination: &Destination) -> Result<UnixStream> {
    let (_, mut socket) = Status::connect(mesh)?;
    socket.write_all((serde_json::to_string(destination)? + "\n").as_bytes())?;
    socket.set_nonblocking(true)?;
    Ok(UnixStream::from_std(socket)?)
}

pub(crate) async fn serve(client: UnixStream, status: &Status) -> io::Result<()> {
    let (mut client, mut line) = (BufReader::new(client), String::new());
    tokio::time::timeout(TIMEOUT, (&mut client).take(MAX_REQUEST_BYTES).read_line(&mut line)).await??;
    let mut server = match serde_json::from_str(&line)? {
        Destination::Control { port } => tokio::net::TcpStream::connect((ROUTER, port)).await?,
        Destination::Pod { namespace, name, port } => {
            let pod = status.pods.iter().find(|pod| pod.name.namespace == namespace && pod.name.name == name);
            let Some(State::Running { init } | State::Ready { init }) = pod.map(|pod| pod.state) else {
                return Err(ErrorKind::NotFound.into());
            };
            let socket = tokio::task::spawn_blocking(move || connect_within(init, port)).await?;
            tokio::net::TcpStream::from_std(socket.map_err(io::Error::other)?)?
        }
    };
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}

fn connect_within(init: u32, port: u16) -> Result<TcpStream> {
    let init = pidfd_open(Pid::from_raw(init.cast_signed()).context("there is no such process")?, PidfdFlags::empty())?;
    system::on_new_thread(|| {
        system::join(&init, false)?;
        let socket = TcpStream::connect_timeout(&SocketAddr::from((Ipv4Addr::LOCALHOST, port)), TIMEOUT)?;
        socket.set_nonblocking(true)?;
        Ok(socket)
    })
}
