//! `lateen validate`

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use lateen_files::{Check, Severity, Summary};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Files and folders of manifests, or `-` for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let mut check = Check::default();
    for path in &args.paths {
        if path.as_os_str() == "-" {
            check.stream("<stdin>", io::stdin().lock());
        } else {
            check.path(path);
        }
    }
    let summary = check.finish();
    match print(&summary) {
        // A reader such as `head` has seen enough; the verdict stands.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
        result => result?,
    }
    Ok(if count(&summary, Severity::Error) == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn count(summary: &Summary, severity: Severity) -> usize {
    summary.reports.iter().filter(|report| report.severity == severity).count()
}

fn print(summary: &Summary) -> io::Result<()> {
    let mut out = BufWriter::new(io::stderr().lock());
    for report in &summary.reports {
        writeln!(out, "{report}\n")?;
    }
    write!(out, "Checked {} in {}", plural(summary.resources, "resource"), plural(summary.files, "file"))?;
    if summary.skipped > 0 {
        write!(out, " (skipped {} of other kinds)", summary.skipped)?;
    }
    write!(out, ": {}", plural(count(summary, Severity::Error), "error"))?;
    match count(summary, Severity::Warning) {
        0 => writeln!(out)?,
        warnings => writeln!(out, ", {}", plural(warnings, "warning"))?,
    }
    out.flush()
}

fn plural(count: usize, noun: &str) -> String {
    match count {
        0 => format!("no {noun}s"),
        1 => format!("1 {noun}"),
        _ => format!("{count} {noun}s"),
    }
}
