//! A pod's namespaces.

use std::io::Read;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;

use anyhow::{Context, Result, anyhow, bail};
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use rustix::thread::UnshareFlags;

use super::namespaces::{isolate, join, unshare};
use crate::PARTS;

/// The longest host name that Linux takes.
const MAX_HOST_NAME_BYTES: usize = 64;

/// They last until this is dropped, or this process ends.
pub(crate) struct Sandbox {
    /// It ends when its standard input closes.
    init: Child,
    handle: OwnedFd,
}

impl Sandbox {
    pub(crate) fn new(lateen: &Path, host_name: &str) -> Result<Self> {
        let mut init = on_new_thread(|| {
            isolate(UnshareFlags::NEWPID | UnshareFlags::NEWUTS)?;
            rustix::system::sethostname(&host_name.as_bytes()[..host_name.len().min(MAX_HOST_NAME_BYTES)])?;
            let mut init = Command::new(lateen);
            init.args([PARTS, "init"]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
            // Out of the reach of a terminal's interrupt, so that pods stop in order.
            init.process_group(0).spawn().with_context(|| format!("cannot start {}", lateen.display()))
        })?;
        if init.stdout.take().is_none_or(|mut started| started.read_exact(&mut [0]).is_err()) {
            bail!("{}", String::from_utf8_lossy(&init.wait_with_output()?.stderr).trim());
        }
        init.stderr = None;
        let handle = pidfd_open(Pid::from_child(&init), PidfdFlags::empty())?;
        Ok(Self { init, handle })
    }

    pub(crate) fn pid(&self) -> u32 {
        self.init.id()
    }

    /// Does `work` on a thread in the pod, where the processes that it starts will be.
    pub(crate) fn within<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        on_new_thread(|| {
            join(&self.handle, false).context("cannot enter the pod, which takes Linux 5.8 or later")?;
            work()
        })
    }

    /// The same, but what `work` mounts is seen only by the processes that it starts.
    pub(crate) fn within_own_view<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        self.within(|| unshare(UnshareFlags::NEWNS).context("cannot create a mount namespace").and_then(|()| work()))
    }

    pub(crate) async fn ended(&self) {
        let _ = super::ended(&self.handle).await;
    }

    /// Kills all of the pod's processes. It returns once their parents have waited for them.
    pub(crate) async fn close(mut self) {
        self.init.stdin = None;
        self.ended().await;
        let _ = self.init.try_wait();
    }
}

pub(crate) fn on_new_thread<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    thread::scope(|scope| {
        let thread = thread::Builder::new().spawn_scoped(scope, work).context("cannot start a thread")?;
        thread.join().map_err(|_| anyhow!("a thread has panicked"))?
    })
}
