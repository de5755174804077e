//! `lateen agent`, with the flags and environment of `pilot-agent proxy`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use lateen_node::agent::{self, Environment, Flags, Host, Role, Settings, hooks};
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(crate) struct Args {
    #[command(subcommand)]
    hook: Option<Hook>,
    #[arg(value_enum, default_value = "sidecar")]
    role: RoleName,
    /// The pod's DNS domain [default: NAMESPACE.svc.cluster.local]
    #[arg(long)]
    domain: Option<String>,
    /// A mesh configuration, read for its `defaultConfig` if it exists [default: ./etc/istio/config/mesh]
    #[arg(long, alias = "meshConfig", value_name = "FILE")]
    mesh_config: Option<PathBuf>,
    /// Envoy's worker threads, or 0 for one on each core
    #[arg(long)]
    concurrency: Option<u32>,
    /// Envoy's log level
    #[arg(long, alias = "proxyLogLevel", default_value = "warning")]
    proxy_log_level: String,
    /// Levels for Envoy's components, such as `misc:error,http:debug`
    #[arg(long, alias = "proxyComponentLogLevel", default_value = "")]
    proxy_component_log_level: String,
    /// The agent's log level, unless LATEEN_LOG is set
    #[arg(long, alias = "log_output_level", default_value = "info")]
    log_level: String,
}

#[derive(clap::Subcommand)]
enum Hook {
    /// Wait until this pod's proxy is ready
    Wait {
        #[command(flatten)]
        status: StatusPort,
        /// When to give up
        #[arg(long, default_value_t = 60, value_name = "SECONDS")]
        timeout: u64,
    },
    /// Have this pod's proxy ask its callers to leave
    Drain(StatusPort),
}

#[derive(clap::Args)]
struct StatusPort {
    /// The agent's status port
    #[arg(long, default_value_t = 15020)]
    port: u16,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum RoleName {
    /// Beside an application
    Sidecar,
    /// A gateway
    Router,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    if let Some(hook) = args.hook {
        return run_hook(&hook).map(|()| ExitCode::SUCCESS);
    }
    // Istio writes levels as `scope:level`, and only its default scope has a meaning here.
    let mut levels = args.log_level.split(',').map(|level| level.trim_start_matches("default:"));
    let level = levels.find(|level| !level.contains(':')).unwrap_or("info");
    let filter = EnvFilter::try_from_env("LATEEN_LOG").unwrap_or_else(|_| EnvFilter::new(level));
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    log.with_ansi(std::io::stderr().is_terminal()).with_target(false).init();

    let flags = Flags {
        role: match args.role {
            RoleName::Sidecar => Role::Sidecar,
            RoleName::Router => Role::Router,
        },
        domain: args.domain,
        mesh_config: args.mesh_config,
        concurrency: args.concurrency,
        envoy_log_levels: format!("{},{}", args.proxy_log_level, args.proxy_component_log_level),
        native: None,
    };
    serve(Settings::read(flags, Environment::of_process())?, None)
}

fn run_hook(hook: &Hook) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    match hook {
        Hook::Wait { status, timeout } => runtime.block_on(hooks::wait(status.port, Duration::from_secs(*timeout))),
        Hook::Drain(status) => runtime.block_on(hooks::drain(status.port)),
    }
}

pub(crate) fn serve(settings: Settings, host: Option<Host>) -> anyhow::Result<ExitCode> {
    // One thread is plenty, and there is an agent in every pod.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let stop = async {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        };
        agent::run(settings, host, stop).await
    });
    // A look-up of the control plane's name cannot be cancelled, and must not hold up the exit.
    runtime.shutdown_background();
    outcome
}
