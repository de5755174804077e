//! Receiving and sending the signals that end a process.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, getpgrp, kill_process, kill_process_group};
use tokio::signal::unix::{self, SignalKind, signal};

pub(crate) struct StopSignals([unix::Signal; 3]);

impl StopSignals {
    /// From now on they do not end the process by themselves.
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?]))
    }

    pub(crate) async fn next(&mut self) -> Signal {
        let [interrupt, terminate, hangup] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => Signal::INT,
            _ = terminate.recv() => Signal::TERM,
            _ = hangup.recv() => Signal::HUP,
        }
    }
}

/// Waits for the child that a pidfd stands for, and leaves it to be reaped.
pub(crate) async fn ended(child: &OwnedFd) -> io::Result<()> {
    let mut exits = signal(SignalKind::child())?;
    while retry_on_intr(|| poll(&mut [PollFd::new(child, PollFlags::IN)], Some(&Timespec::default())))? == 0 {
        exits.recv().await;
    }
    Ok(())
}

/// If so, a terminal's Ctrl-C reaches this process's children too.
pub(crate) fn is_in_foreground() -> bool {
    File::open("/dev/tty").is_ok_and(|terminal| rustix::termios::tcgetpgrp(terminal) == Ok(getpgrp()))
}

/// To a child, unless it has ended.
pub(crate) fn send(child: Option<u32>, signal: Signal) {
    let _ = pid(child).map(|pid| kill_process(pid, signal));
}

/// To what is left of the group that a child leads.
pub(crate) fn send_to_group(leader: Option<u32>, signal: Signal) {
    let _ = pid(leader).map(|pid| kill_process_group(pid, signal));
}

fn pid(id: Option<u32>) -> Option<Pid> {
    Pid::from_raw(id?.try_into().ok()?)
}
