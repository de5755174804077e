//! Asking the control planes whether every proxy has taken a step.

use std::fmt;
use std::time::Duration;

use tokio::time::timeout;

use super::{Proxies, RotationError, Step};
use crate::http::{Client, HttpError, Url};
use crate::status::{self, Fingerprints, Status};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
const NAMES_SHOWN: usize = 5;

/// How far a step is, over all control planes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Progress {
    pub step: Step,
    pub done: usize,
    pub waiting: Proxies,
    /// Connected over TLS, but not subscribed to the trust bundle.
    pub unable: Proxies,
    /// Why control planes could not be counted.
    pub problems: Vec<String>,
}

pub(super) struct Gate {
    client: Client,
    controls: Vec<Url>,
}

impl Gate {
    pub(super) fn new(controls: &[String]) -> Result<Self, RotationError> {
        let parse = |base: &String| {
            Url::parse(&format!("{}/ca/status", base.trim_end_matches('/')))
                .map_err(|_| RotationError::Control(base.clone()))
        };
        let controls = controls.iter().map(parse).collect::<Result<_, _>>()?;
        Ok(Self { client: Client { allow_loopback: true, roots_file: crate::args::roots_file() }, controls })
    }

    pub(super) async fn progress(&self, step: Step, expected: &Fingerprints) -> Progress {
        let (waiting, unable, problems) = Default::default();
        let mut progress = Progress { step, done: 0, waiting, unable, problems };
        for control in &self.controls {
            match self.status(control).await {
                Ok(status) if status.fingerprints == *expected => {
                    progress.done += status.done;
                    progress.waiting.add(status.waiting.count, status.waiting.names);
                    progress.unable.add(status.unable.count, status.unable.names);
                }
                Ok(Status { folder_error: Some(error), .. }) => progress.problems.push(format!("{control}: {error}")),
                Ok(_) => progress.problems.push(format!("{control} has not loaded the folder's files")),
                Err(error) => progress.problems.push(format!("{control}: {error}")),
            }
        }
        progress
    }

    async fn status(&self, control: &Url) -> Result<Status, String> {
        let answer = timeout(REQUEST_TIMEOUT, self.client.get(control.clone())).await;
        let (_, body) = answer.unwrap_or(Err(HttpError::Timeout)).map_err(|error| error.to_string())?;
        let status = serde_json::from_slice(&body).ok().filter(|status: &Status| status.format == status::FORMAT);
        status.ok_or_else(|| "its answer is not a status that this version of lateen reads".into())
    }
}

impl Progress {
    pub(super) fn is_complete(&self, leave_behind: bool) -> bool {
        self.problems.is_empty() && self.waiting.count == 0 && (leave_behind || self.unable.count == 0)
    }
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} proxies done", self.done, self.done + self.waiting.count + self.unable.count)?;
        for (label, Proxies { count, names }) in [("waiting for", &self.waiting), ("unable to follow:", &self.unable)] {
            // A proxy chooses its own name, which must not drive the operator's terminal.
            let shown: Vec<_> = names.iter().take(NAMES_SHOWN).map(|name| name.escape_debug().to_string()).collect();
            match (shown.join(", "), count.saturating_sub(shown.len())) {
                _ if *count == 0 => {}
                (shown, 0) => write!(f, "; {label} {shown}")?,
                (shown, others) if shown.is_empty() => write!(f, "; {label} {others}")?,
                (shown, others) => write!(f, "; {label} {shown} and {others} more")?,
            }
        }
        self.problems.iter().try_for_each(|problem| write!(f, "; {problem}"))
    }
}
