//! `lateen admin`

use anyhow::Result;
use lateen_debug::{levels::show_scopes, text::Format};

use super::place::ControlArgs;
use crate::{arguments::warn_of_idle, terminal::print};

#[derive(clap::Args)]
#[group(id = "admin")]
#[command(mut_args = |arg| arg.global(true))]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
    /// Only control-plane pods with these labels
    #[arg(long, short = 'l', value_name = "LABELS")]
    selector: Option<String>,
    #[arg(long, short, hide = true)]
    namespace: Option<String>,
    #[command(flatten)]
    control: ControlArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show or change the levels of the control plane's log
    #[command(visible_alias = "l")]
    Log {
        /// One replica [default: change all, and show the first]
        pod: Option<String>,
        /// Such as `ads:debug,ca:warn`, or `all:debug`. The levels are none, error, warn, info and debug
        #[arg(long, value_name = "LEVELS")]
        level: Option<String>,
        /// Set every scope to `info`
        #[arg(long, alias = "log-reset", conflicts_with = "level")]
        reset: bool,
        /// Only this revision's control plane [default: all]
        #[arg(long, short, value_name = "NAME")]
        revision: Option<String>,
        /// How to show the scopes
        #[arg(long, short, value_name = "FORMAT", default_value = "short")]
        output: Format,
        /// The control plane's monitoring port [default: 15014]
        #[arg(long = "ctrlz_port", value_name = "PORT", conflicts_with = "control")]
        port: Option<u16>,
        #[arg(long, hide = true)]
        stack_trace_level: Option<String>,
        #[arg(long, hide = true)]
        stack_trace_reset: bool,
    },
}

pub(super) async fn run(Args { command, selector, namespace, control }: Args) -> Result<()> {
    let Command::Log { pod, level, reset, revision, output, port, stack_trace_level, stack_trace_reset } = command;
    let traces = [(stack_trace_level.is_some(), "--stack-trace-level"), (stack_trace_reset, "--stack-trace-reset")];
    warn_of_idle(&traces, "the log has no stack traces");
    warn_of_idle(&[(namespace.is_some(), "--namespace")], "the control plane's is given with -i");
    let mut replicas = control.replicas(revision.as_deref(), selector.as_deref()).await?;
    replicas.port = port.unwrap_or(replicas.port);
    if let Some(pod) = &pod {
        let namespace = &control.istio_namespace;
        replicas.narrow(pod.strip_suffix(&format!(".{namespace}")).unwrap_or(pod), namespace)?;
    }
    match (level.as_deref().or(reset.then_some("info")), replicas.all.first()) {
        (None, Some(first)) => print(&show_scopes(&replicas.scopes(first).await?, output)?),
        (wanted, _) => replicas.set_levels(wanted.unwrap_or_default()).await,
    }
}
