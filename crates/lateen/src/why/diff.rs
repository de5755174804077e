//! `lateen diff`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use lateen_explain::DataPlane;
use lateen_survey::Survey;

use super::{MeshArgs, print, print_json, print_yaml};

#[derive(clap::Args)]
#[command(allow_missing_positional = true)]
pub(crate) struct Args {
    /// The manifests before the change: a file or folder [default: the mesh as it runs]
    old: Option<PathBuf>,

    /// The manifests after the change: a file or folder, or `-`. Both are laid over whatever the options name
    new: PathBuf,

    /// The proxy of the workloads that name none: `native` or `envoy`
    #[arg(long, value_name = "PROXY", default_value = "native")]
    proxy: DataPlane,

    /// Exit with 1 if any call is handled differently
    #[arg(long)]
    exit_code: bool,

    /// The form of the answer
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
    #[value(alias = "md")]
    Markdown,
}

pub(super) fn run(args: &Args) -> Result<ExitCode> {
    let inputs = args.old.iter().chain([&args.new]).chain(&args.mesh.source.files);
    ensure!(
        inputs.filter(|path| path.as_os_str() == "-").count() < 2,
        "standard input can be read only once; save one side to a file"
    );
    let read = |path: &PathBuf| Survey::of_paths(&[path], &args.mesh.namespace);
    let (old, new) = std::thread::scope(|scope| {
        let old = scope.spawn(|| args.old.as_ref().map(read).transpose());
        let new = read(&args.new);
        (old.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), new)
    });
    let (old, new) = (old?, new?);
    old.iter().chain([&new]).flat_map(Survey::reports).for_each(|report| eprintln!("{report}\n"));
    let (old, new) = match old {
        Some(old) if !args.mesh.source.names_any() => (old, new),
        old => {
            let base = args.mesh.survey()?;
            (old.unwrap_or_default().over(base.clone()), new.over(base))
        }
    };
    let diff = lateen_explain::diff(old, new, args.proxy);
    match args.output {
        Format::Text => print(&diff)?,
        Format::Json => print_json(&diff)?,
        Format::Yaml => print_yaml(&diff)?,
        Format::Markdown => print(diff.markdown())?,
    }
    Ok(if args.exit_code && !diff.is_empty() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
