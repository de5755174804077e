//! `lateen up` and `lateen exec`

use std::io::{IsTerminal, stderr};
use std::process::ExitCode;

use tracing_subscriber::{filter::LevelFilter, layer::SubscriberExt, util::SubscriberInitExt};

pub(crate) fn run(options: &lateen_up::Options) -> ExitCode {
    // The control plane's findings, among the lines about pods.
    let filter = lateen_control::log_filter(LevelFilter::WARN);
    let log = tracing_subscriber::fmt::layer().with_writer(stderr).without_time().with_target(false);
    tracing_subscriber::registry().with(filter).with(log.with_ansi(stderr().is_terminal())).init();
    conclude(lateen_up::up(options))
}

/// Shows an error in the style of the reports on manifests.
pub(crate) fn conclude(outcome: anyhow::Result<ExitCode>) -> ExitCode {
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}
