//! `lateen proxy`: the native data plane, which is its own agent.

use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use lateen_node::agent::{Environment, Flags, Host, LogFilter, NativeFlags, Role, Settings};
use tokio::runtime::{Builder, Handle};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Registry, reload};

/// As for Envoy under Istio.
const DEFAULT_WORKERS: usize = 2;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(long, value_enum, default_value = "sidecar")]
    role: RoleName,
    /// The control plane, such as https://istiod.istio-system.svc:15012 [default: the ProxyConfig's discoveryAddress]
    #[arg(long, value_name = "URL")]
    control: Option<String>,
    /// A folder with cert-chain.pem, key.pem and root-cert.pem, to use in place of the CA
    #[arg(long, value_name = "DIR")]
    certs: Option<PathBuf>,
    /// Threads for traffic, or 0 for one on each core [default: the ProxyConfig's concurrency, or 2]
    #[arg(long, value_name = "N")]
    workers: Option<u32>,
    /// The pod's DNS domain [default: NAMESPACE.svc.cluster.local]
    #[arg(long)]
    domain: Option<String>,
    /// A mesh configuration, read for its `defaultConfig` if it exists [default: ./etc/istio/config/mesh]
    #[arg(long, value_name = "FILE")]
    mesh_config: Option<PathBuf>,
    /// What to log, such as `info,lateen_proxy=debug`
    #[arg(long, env = "LATEEN_LOG", default_value = "info", value_name = "FILTER")]
    log_level: String,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum RoleName {
    /// Beside an application
    Sidecar,
    /// At the edge of the mesh
    Gateway,
    /// In front of ambient services, for their routes and HTTP policies
    Waypoint,
    /// For all the ambient pods on a node
    Node,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let (filter, handle) = reload::Layer::new(parse_filter(&args.log_level)?);
    let log = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_ansi(std::io::stderr().is_terminal());
    tracing_subscriber::registry().with(filter).with(log).init();

    // glibc gives free memory back once there is twice the largest block that has been freed, and under load would
    // then fault it in again and again.
    drop(std::hint::black_box(Vec::<u8>::with_capacity(2 << 20)));

    let flags = Flags {
        role: match args.role {
            RoleName::Sidecar => Role::Sidecar,
            RoleName::Gateway => Role::Router,
            RoleName::Waypoint => Role::Waypoint,
            RoleName::Node => Role::Node,
        },
        domain: args.domain,
        mesh_config: args.mesh_config,
        native: Some(NativeFlags { control: args.control, certs: args.certs }),
        ..Flags::default()
    };
    let settings = Settings::read(flags, Environment::of_process())?;
    let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let configured =
        args.workers.or(settings.concurrency()).map(|count| if count == 0 { cores } else { count as usize });
    let workers = start_workers(configured.unwrap_or(cores.min(DEFAULT_WORKERS)))?;
    crate::agent::serve(settings, Some(Host { workers, log_filter: Box::new(Filter(handle)) }))
}

/// They run until the process ends. The agent has a thread of its own, so that load cannot make it miss a probe.
fn start_workers(count: usize) -> Result<Handle> {
    let mut builder = if count == 1 { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    let runtime = builder.worker_threads(count).thread_name("worker").enable_all().build()?;
    let handle = runtime.handle().clone();
    std::thread::Builder::new().name("worker".into()).spawn(move || runtime.block_on(std::future::pending::<()>()))?;
    Ok(handle)
}

struct Filter(reload::Handle<Targets, Registry>);

impl LogFilter for Filter {
    fn get(&self) -> String {
        self.0.with_current(ToString::to_string).unwrap_or_default()
    }

    fn set(&self, directives: &str) -> Result<()> {
        Ok(self.0.reload(parse_filter(directives)?)?)
    }
}

/// A lone word must be a level: taken for a module's name, a mistyped one would silence the log.
fn parse_filter(text: &str) -> Result<Targets> {
    let text = text.replace("warning", "warn").replace("critical", "error");
    let is_level = |word: &str| word.parse::<tracing_subscriber::filter::LevelFilter>().is_ok();
    if let Some(word) = text.split(',').find(|word| word.is_empty() || !word.contains('=') && !is_level(word)) {
        anyhow::bail!("{word:?} is not a log level: use error, warn, info or debug, or MODULE=LEVEL");
    }
    Ok(text.parse()?)
}
