//! `lateen kube-inject`

mod documents;
mod settings;

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use lateen_api::limits::MAX_FILE_BYTES;
use lateen_inject::{Outcome, workloads};

use documents::Document;
use settings::{Settings, Sources};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Print manifests with the sidecar added to their pods
    KubeInject(Args),
}

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The manifests, or `-` for standard input
    #[arg(long, short, value_name = "FILE")]
    filename: PathBuf,
    /// Where to write them [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The namespace of manifests that name none
    #[arg(long, short, default_value = "default", value_name = "NAME")]
    namespace: String,
    #[command(flatten)]
    sources: Sources,
}

pub(crate) fn run(Command::KubeInject(args): Command) -> Result<ExitCode> {
    Ok(crate::up::conclude(kube_inject(&args)))
}

fn kube_inject(args: &Args) -> Result<ExitCode> {
    let name = if args.filename == Path::new("-") { Path::new("standard input") } else { &args.filename };
    let unreadable = || format!("cannot read {}", name.display());
    let text = read(&args.filename).with_context(unreadable)?;
    let mut documents = documents::read(&text).with_context(unreadable)?;
    let mut settings = args.sources.read()?;
    documents.iter().for_each(|document| settings.learn_from(&document.value, &args.namespace));

    let mut refusals = 0;
    for document in &mut documents {
        refusals += inject(document, &settings, &args.namespace)?;
    }
    // Nothing is printed then, or a pipe to kubectl would apply a part of the file.
    if refusals > 0 {
        return Ok(ExitCode::FAILURE);
    }
    let text = documents::write(&documents);
    match args.output.as_deref().filter(|path| *path != "-") {
        Some(path) => fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))?,
        None => match io::stdout().write_all(text.as_bytes()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
            written => written?,
        },
    }
    Ok(ExitCode::SUCCESS)
}

fn read(path: &Path) -> Result<String> {
    let source: Box<dyn Read> = if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    source.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() <= MAX_FILE_BYTES,
        "it is larger than {} MiB; split it into several files",
        MAX_FILE_BYTES >> 20
    );
    String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).context("it is not UTF-8 text; save it as UTF-8")
}

/// Reports on each workload, and returns how many were refused.
fn inject(document: &mut Document<'_>, settings: &Settings, default_namespace: &str) -> Result<usize> {
    let (mut refusals, mut is_changed) = (0, false);
    for mut workload in workloads(&mut document.value) {
        let surroundings = settings.surroundings(workload.namespace().unwrap_or(default_namespace));
        let title = workload.title();
        match workload.inject(&settings.injector, &surroundings) {
            Ok(Outcome::Injected { warnings, .. }) => {
                warnings.iter().for_each(|warning| eprintln!("warning: {title}: {warning}"));
                is_changed = true;
            }
            Ok(Outcome::Skipped(reason)) => eprintln!("note: {title} gets no sidecar: {reason}"),
            Err(refusal) => {
                eprintln!("error: {title}: {refusal}");
                refusals += 1;
            }
        }
    }
    if is_changed {
        document.rewrite()?;
    }
    Ok(refusals)
}
