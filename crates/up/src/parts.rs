//! The processes that `lateen up` starts from its own binary.

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use crate::{demo, enter, system};

/// The hidden subcommand under which the binary offers [`Part`].
pub const PARTS: &str = "up-part";

#[derive(clap::Subcommand)]
pub enum Part {
    /// A pod's first process
    Init,
    /// The demo application
    Demo { ports: Vec<u16> },
    /// The command after `--`
    WhenReady { mesh: String, milliseconds: u64, command: Vec<OsString> },
}

impl Part {
    pub fn run(&self) -> Result<ExitCode> {
        match self {
            Self::Init => system::init().map(|()| ExitCode::SUCCESS),
            Self::Demo { ports } => demo::serve(ports).map(|()| ExitCode::SUCCESS),
            Self::WhenReady { mesh, milliseconds, command } => {
                enter::run_when_ready(mesh, Duration::from_millis(*milliseconds), command)
            }
        }
    }
}
