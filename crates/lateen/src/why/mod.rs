//! `lateen explain`, `lateen diff` and `lateen test`

mod diff;
mod explain;
mod test;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use lateen_explain::DataPlane;
use lateen_survey::Survey;
use serde::Serialize;

use crate::source::{Reading, SourceArgs};

/// Apart from 1, which says that a test fails or that something differs.
const TROUBLE: u8 = 2;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Say what a change does: to access, routes, mutual TLS and proxies
    Diff(diff::Args),
    /// Say what the mesh does with a call, hop by hop, and which resource decides it
    Explain(Box<explain::Args>),
    /// Check a file of expectations about calls, without sending any
    Test(test::Args),
}

pub(crate) fn run(command: Command) -> ExitCode {
    let outcome = match command {
        Command::Diff(args) => diff::run(&args),
        Command::Explain(args) => explain::run(*args),
        Command::Test(args) => test::run(&args),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(TROUBLE)
    })
}

#[derive(clap::Args)]
struct MeshArgs {
    /// The namespace of names and resources that have none
    #[arg(long, short = 'n', default_value = "default")]
    namespace: String,

    #[command(flatten)]
    source: SourceArgs,
}

impl MeshArgs {
    fn reading(&self) -> Reading {
        Reading { namespace: self.namespace.clone(), ..Reading::default() }
    }

    fn survey(&self) -> Result<Survey> {
        self.source.survey_with(&self.reading())
    }

    fn compile(&self) -> Result<&'static mut lateen_explain::Mesh> {
        // Freeing it would take a tenth of the command's time.
        Ok(Box::leak(Box::new(lateen_explain::Mesh::new(self.survey()?, DataPlane::default()))))
    }
}

/// Styles are kept only for a terminal.
fn print(text: impl Display) -> Result<()> {
    match anstream::stdout().write_all(text.to_string().as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

fn print_json(value: &impl Serialize) -> Result<()> {
    crate::terminal::print(&(serde_json::to_string_pretty(value)? + "\n"))
}

fn print_yaml(value: &impl Serialize) -> Result<()> {
    crate::terminal::print(&serde_saphyr::to_string(value)?)
}
