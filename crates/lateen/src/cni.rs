//! `lateen cni`

use std::io::{IsTerminal, stderr};
use std::process::ExitCode;

use tracing_subscriber::{filter::LevelFilter, layer::SubscriberExt, util::SubscriberInitExt};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    options: lateen_cni::Options,
    /// Start nothing, and exit with 0 if the agent that runs here has installed the plugin
    #[arg(long)]
    check: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    if args.check {
        return lateen_cni::check(&args.options).map(|()| ExitCode::SUCCESS);
    }
    let log = tracing_subscriber::fmt::layer().with_writer(stderr).with_ansi(stderr().is_terminal()).with_target(false);
    tracing_subscriber::registry().with(lateen_control::log_filter(LevelFilter::INFO)).with(log).init();
    lateen_cni::run_agent(args.options).map(|()| ExitCode::SUCCESS)
}
