//! How other commands find a running mesh: it tells its state, in one line, to whoever connects to its socket.

use std::ffi::OsString;
use std::io::{self, BufRead, ErrorKind};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use lateen_api::Text;
use rustix::net::sockopt::socket_peercred;
use rustix::process::geteuid;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::sync::watch;

use crate::network::accept_each;
use crate::plan::Name;
use crate::pod::State;

pub const DEFAULT_MESH: &str = "default";
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Status {
    pub(crate) is_ready: bool,
    pub(crate) has_user_namespace: bool,
    pub(crate) pods: Vec<PodStatus>,
    /// The addresses on the host, as URLs.
    pub(crate) gateways: Vec<String>,
    pub(crate) dashboard: Option<std::net::SocketAddr>,
    /// The files and folders that it runs, as absolute paths.
    #[serde(default)]
    pub(crate) manifests: Vec<OsString>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PodStatus {
    pub(crate) name: Name,
    pub(crate) workload: Text,
    #[serde(default)]
    pub(crate) has_proxy: bool,
    pub(crate) state: State,
}

/// An abstract socket has no file, and goes with its process.
fn address(mesh: &str) -> Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("lateen-up/{}/{mesh}", geteuid().as_raw()))
        .map_err(|_| anyhow!("the mesh's name `{mesh}` is too long"))
}

/// Takes the mesh's name.
pub(crate) fn listen(mesh: &str) -> Result<UnixListener> {
    UnixListener::bind_addr(&address(mesh)?).map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => {
            anyhow!("the mesh `{mesh}` is already running\n  = help: stop it, or name this one with `--mesh NAME`")
        }
        _ => anyhow!("cannot open the mesh's socket: {error}"),
    })
}

pub(crate) fn serve(
    listener: UnixListener,
    status: watch::Receiver<Status>,
    dashboard: std::net::SocketAddr,
    manifests: &[PathBuf],
) -> io::Result<()> {
    let manifests = manifests.iter().map(|path| Ok(std::path::absolute(path)?.into()));
    let manifests = manifests.collect::<io::Result<Vec<OsString>>>()?;
    listener.set_nonblocking(true)?;
    let listener = tokio::net::UnixListener::from_std(listener)?;
    let answer = move |(mut client, _): (tokio::net::UnixStream, _)| {
        let status = Status { dashboard: Some(dashboard), manifests: manifests.clone(), ..status.borrow().clone() };
        async move {
            if client.peer_cred()?.uid() != geteuid().as_raw() {
                return Ok(());
            }
            let line = serde_json::to_string(&status)? + "\n";
            tokio::time::timeout(ANSWER_TIMEOUT, client.write_all(line.as_bytes())).await??;
            crate::forward::serve(client, &status).await
        }
    };
    tokio::spawn(async move { accept_each(|| listener.accept(), answer).await });
    Ok(())
}

/// The files and folders that a running mesh was started with.
pub fn manifests_of(mesh: &str) -> Result<Vec<PathBuf>> {
    Ok(Status::ask(mesh)?.manifests.into_iter().map(PathBuf::from).collect())
}

impl Status {
    /// Asks until `is_enough` holds or `patience` runs out, and gives the last answer.
    pub(crate) fn wait(mesh: &str, patience: Duration, is_enough: impl Fn(&Self) -> bool) -> Result<Self> {
        let started = Instant::now();
        loop {
            let status = Self::ask(mesh)?;
            if is_enough(&status) || started.elapsed() >= patience {
                return Ok(status);
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    pub(crate) fn ask(mesh: &str) -> Result<Self> {
        Ok(Self::connect(mesh)?.0)
    }

    pub(crate) fn connect(mesh: &str) -> Result<(Self, UnixStream)> {
        let help = "start it with `lateen up DIR`, as the same user";
        let socket = UnixStream::connect_addr(&address(mesh)?)
            .map_err(|_| anyhow!("the mesh `{mesh}` is not running\n  = help: {help}"))?;
        // Anyone can take any abstract name.
        ensure!(socket_peercred(&socket)?.uid == geteuid(), "another user holds the socket of the mesh `{mesh}`");
        socket.set_read_timeout(Some(ANSWER_TIMEOUT))?;
        let line = io::BufReader::new(&socket).lines().next().and_then(Result::ok).unwrap_or_default();
        Ok((serde_json::from_str(&line).with_context(|| format!("the mesh `{mesh}` does not answer"))?, socket))
    }
}
