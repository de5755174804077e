//! `lateen validate`

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use lateen_files::{Check, Severity, Summary};

use crate::arguments::warn_of_idle;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Files and folders of manifests, or `-` for standard input
    #[arg(required_unless_present = "filename", value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// The same, as istioctl takes them; may be repeated, or separated by commas
    #[arg(long, short, value_name = "PATH", value_delimiter = ',')]
    filename: Vec<PathBuf>,

    /// The namespace of the resources that name none
    #[arg(long, short, value_name = "NAME")]
    namespace: Option<String>,

    #[arg(long, short = 'x', hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    referential: Option<bool>,

    #[arg(long, short, alias = "istioNamespace", hide = true)]
    istio_namespace: Option<String>,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let idle = [(args.referential.is_some(), "--referential"), (args.istio_namespace.is_some(), "--istio-namespace")];
    warn_of_idle(&idle, "each resource is checked by itself; `lateen analyze` checks references");
    let mut check = args.namespace.as_deref().map_or_else(Check::default, Check::in_namespace);
    for path in args.paths.iter().chain(&args.filename) {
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
