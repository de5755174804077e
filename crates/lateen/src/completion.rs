//! `lateen completion`

use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;

use crate::{Cli, terminal};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The shell that is to load it, as in `source <(lateen completion bash)`
    shell: Shell,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<ExitCode> {
    // Into memory, since the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "lateen", &mut script);
    terminal::print(&String::from_utf8(script)?).map(|()| ExitCode::SUCCESS)
}
