//! `lateen up` and `lateen exec`

use std::io::{IsTerminal, stderr};
use std::process::ExitCode;

use tracing_subscriber::EnvFilter;

pub(crate) fn run(options: &lateen_up::Options) -> ExitCode {
    // The control plane's findings, among the lines about pods.
    let filter = EnvFilter::try_from_env("LATEEN_LOG").unwrap_or_else(|_| EnvFilter::new("warn"));
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(stderr).without_time();
    log.with_ansi(stderr().is_terminal()).with_target(false).init();
    conclude(lateen_up::up(options))
}

/// Shows an error in the style of the reports on manifests.
pub(crate) fn conclude(outcome: anyhow::Result<ExitCode>) -> ExitCode {
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}
