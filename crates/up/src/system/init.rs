//! A pod's first process. When it ends, the kernel kills the pod's others and frees its namespaces.

use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::mount::{MountFlags, mount};
use rustix::process::{WaitOptions, getpid, wait};

const REAP_INTERVAL: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

/// Runs until standard input closes, which it does however `lateen up` ends.
pub(crate) fn init() -> Result<()> {
    ensure!(getpid().is_init(), "only `lateen up` can start this");
    mount("proc", "/proc", "proc", MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC, None)
        .context("cannot mount /proc; a container must allow that, as with `--privileged`")?;
    writeln!(io::stdout())?;
    let lifeline = io::stdin();
    while !matches!(poll(&mut [PollFd::new(&lifeline, PollFlags::IN)], Some(&REAP_INTERVAL)), Ok(1..)) {
        while let Ok(Some(_orphan)) = wait(WaitOptions::NOHANG) {}
    }
    Ok(())
}
