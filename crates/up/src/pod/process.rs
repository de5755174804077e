//! Keeping one of a pod's programs running.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::process::Signal;
use tokio::net::unix::pipe;
use tokio::process::Child;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::time::timeout;

use super::Instance;
use crate::console::{Output, say};
use crate::system::send_to_group;

const FIRST_DELAY: Duration = Duration::from_millis(250);
const MAX_DELAY: Duration = Duration::from_secs(16);
/// After running this long, a program's earlier failures are forgotten.
const HEALTHY_RUN: Duration = Duration::from_secs(30);
/// From `SIGTERM` to `SIGKILL`.
const GRACE: Duration = Duration::from_secs(5);
/// For an ended program's last lines to be read.
const LAST_WORDS: Duration = Duration::from_millis(200);

pub(super) struct Backoff {
    delay: Duration,
    last_failure: Instant,
}

impl Backoff {
    pub(super) fn new() -> Self {
        Self { delay: Duration::ZERO, last_failure: Instant::now() }
    }

    /// How long to wait after a failure.
    pub(super) fn next(&mut self) -> Duration {
        let was_healthy = self.last_failure.elapsed() > self.delay + HEALTHY_RUN;
        self.delay = if was_healthy { FIRST_DELAY } else { (self.delay * 2).clamp(FIRST_DELAY, MAX_DELAY) };
        self.last_failure = Instant::now();
        self.delay
    }
}

/// A child that leads a group, and the pipe that has both its outputs.
pub(super) struct Started(Child, pipe::Receiver);

/// Starts a command in the calling thread's namespaces.
pub(super) fn spawn(mut command: Command, runtime: &Handle) -> Result<Started> {
    let _entered = runtime.enter();
    let (reader, writer) = io::pipe()?;
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).process_group(0);
    let program = command.get_program().display().to_string();
    let child = tokio::process::Command::from(command).spawn().with_context(|| format!("cannot run `{program}`"))?;
    Ok(Started(child, pipe::Receiver::from_owned_fd(reader.into())?))
}

pub(super) struct Process<'a> {
    pod: &'a Instance,
    kind: &'static str,
    pub(super) is_running: watch::Sender<bool>,
}

impl<'a> Process<'a> {
    pub(super) fn new(pod: &'a Instance, kind: &'static str) -> Self {
        Self { pod, kind, is_running: watch::Sender::new(false) }
    }

    pub(super) async fn keep_running(&self, start: impl Fn() -> Result<Started>, stop: impl Future<Output = ()>) {
        let (mut stop, mut backoff) = (std::pin::pin!(stop), Backoff::new());
        loop {
            let failure = match start() {
                Ok(started) => self.attend(started, stop.as_mut()).await,
                Err(error) => Some(format!("{error:#}")),
            };
            let (Some(failure), delay) = (failure, backoff.next()) else { return };
            say(format_args!("{}: the {} has ended ({failure}); restarting it in {delay:?}", self.pod.name, self.kind));
            if timeout(delay, stop.as_mut()).await.is_ok() {
                return;
            }
        }
    }

    /// How it has ended, unless it was told to.
    async fn attend(&self, Started(mut child, pipe): Started, stop: impl Future<Output = ()>) -> Option<String> {
        let label = format!("{} {}", self.pod.name, self.kind);
        let reading = tokio::spawn(Output::read(label, pipe, self.pod.machine.is_quiet));
        let group = child.id();
        self.is_running.send_replace(true);
        let failure = tokio::select! {
            status = child.wait() => Some(status.map_or_else(|error| error.to_string(), |status| status.to_string())),
            () = stop => {
                send_to_group(group, Signal::TERM);
                let _ = timeout(GRACE, child.wait()).await;
                None
            }
        };
        self.is_running.send_replace(false);
        // What it has left behind might hold its ports.
        send_to_group(group, Signal::KILL);
        let _ = child.wait().await;
        if let (Ok(Ok(withheld)), Some(_)) = (timeout(LAST_WORDS, reading).await, &failure) {
            withheld.show();
        }
        failure
    }
}
