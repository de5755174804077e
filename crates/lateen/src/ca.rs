//! `lateen ca`

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use lateen_ca::rotation::{self, Progress};

/// In a large mesh the counts change at every look.
const REPORT_INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Replace the root certificate in steps that break no connection, or resume or undo that
    Rotate(rotation::Args),
}

pub(crate) fn run(Args { command: Command::Rotate(args) }: &Args) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut last: Option<(Progress, Instant)> = None;
    let authority = runtime.block_on(rotation::rotate(args, |progress| {
        match &last {
            Some((shown, at)) if shown.step == progress.step => {
                let only_counts_moved =
                    shown.waiting.count > 0 && progress.waiting.count > 0 && shown.problems == progress.problems;
                if shown == progress || only_counts_moved && at.elapsed() < REPORT_INTERVAL {
                    return;
                }
            }
            _ => say(&progress.step.to_string()),
        }
        say(&format!("  {progress}"));
        last = Some((progress.clone(), Instant::now()));
    }))?;
    let root = &authority.trust_bundle()[0].fingerprint;
    say(&format!("{} The root's SHA-256 fingerprint is {root}", if args.rollback { "Rolled back." } else { "Done." }));
    Ok(ExitCode::SUCCESS)
}

/// A closed terminal is no reason to stop between two steps.
fn say(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}
