//! `lateen test`

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::SystemTime;

use anyhow::{Context, Result};
use lateen_explain::Expectations;

use super::{MeshArgs, print, print_json, print_yaml};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// YAML files of expectations
    #[arg(required = true, value_name = "TESTS")]
    tests: Vec<PathBuf>,

    /// Also write a JUnit report to this file
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,

    /// The form of the results
    #[arg(long, short = 'o', value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    mesh: MeshArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Yaml,
    Junit,
}

pub(super) fn run(args: &Args) -> Result<ExitCode> {
    let files = args.tests.iter().map(|path| read(path)).collect::<Result<Vec<_>>>()?;
    let verdicts = args.mesh.compile()?.test(&files, &args.mesh.namespace, SystemTime::now());
    match args.output {
        Format::Text => print(&verdicts)?,
        Format::Json => print_json(&verdicts)?,
        Format::Yaml => print_yaml(&verdicts)?,
        Format::Junit => print(verdicts.junit())?,
    }
    if let Some(path) = &args.junit {
        fs::write(path, verdicts.junit().to_string()).with_context(|| format!("cannot write {path:?}"))?;
    }
    Ok(if verdicts.have_passed() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn read(path: &Path) -> Result<Expectations> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(Expectations::MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.map_err(|error| {
        anyhow::anyhow!("cannot read {path:?}: {error}; give a file of expectations, and manifests with -f")
    })?;
    Ok(Expectations::parse(&path.to_string_lossy(), &bytes)?)
}
