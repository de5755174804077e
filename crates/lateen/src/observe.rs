//! The commands about a running mesh.

mod admin;
mod config;
mod describe;
mod node;
mod place;
mod report;
mod status;
mod tap;
mod top;

use std::net::SocketAddr;

use anyhow::{Context, Result, anyhow};
use lateen_debug::text::{inert, inert_lines};
use place::{ControlArgs, Place};
use tokio::{net::TcpListener, runtime::Builder};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Manage the control plane
    #[command(visible_alias = "istiod")]
    Admin(admin::Args),
    /// Look at authorization
    Authz(config::AuthzArgs),
    /// Write an archive with the mesh's resources, logs and dumps, and no secrets
    BugReport(report::Args),
    /// Serve a web console that shows the mesh's traffic, routes, policies and proxies
    Dashboard {
        /// Where to serve it. It asks for no login, so anyone who can reach this address sees what you may
        #[arg(long, value_name = "ADDR", default_value_t = lateen_console::DEFAULT_ADDRESS)]
        address: SocketAddr,
        #[command(flatten)]
        control: ControlArgs,
    },
    /// Show what is in effect for a pod or a service, and where it is written
    #[command(visible_alias = "des")]
    Describe(describe::Args),
    /// Print one of the control plane's debug pages
    InternalDebug(status::DebugArgs),
    /// Show what a proxy holds
    #[command(visible_alias = "pc")]
    ProxyConfig(config::Args),
    /// Show whether each proxy has what the control plane has sent it
    #[command(visible_alias = "ps")]
    ProxyStatus(status::Args),
    /// Show each request that a workload's native proxies handle, without credentials
    Tap(tap::Args),
    /// Show the live rate, errors and latency between services
    Top(top::Args),
    /// Show what a node proxy holds: workloads, services, policies and certificates
    #[command(visible_alias = "zc")]
    ZtunnelConfig(node::Args),
}

pub(crate) fn run(command: Command) -> Result<()> {
    let outcome = match command {
        Command::Admin(args) => block_on(admin::run(args)),
        Command::Authz(args) => block_on(config::authz(args)),
        Command::BugReport(args) => report::run(args),
        Command::Describe(args) => describe::run(args),
        Command::InternalDebug(args) => block_on(status::debug(&args)),
        Command::ProxyConfig(args) => block_on(config::run(args)),
        Command::ProxyStatus(args) => block_on(status::run(&args)),
        Command::Dashboard { address, control } => block_on(dashboard(address, &control)),
        Command::Tap(args) => tap::run(&args),
        Command::Top(args) => block_on(top::run(&args)),
        Command::ZtunnelConfig(args) => block_on(node::run(args)),
    };
    // An error may quote a server.
    outcome.map_err(|error| anyhow!("{}", inert_lines(&format!("{error:#}")).trim_end()))
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(work);
    // A look-up of a name cannot be cancelled, and must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

async fn dashboard(address: SocketAddr, control: &ControlArgs) -> Result<()> {
    if let Place::Up { dashboard, .. } = control.place()?
        && address == lateen_console::DEFAULT_ADDRESS
    {
        return crate::terminal::print(&format!(
            "`lateen up` serves the console at http://localhost:{}\n",
            dashboard.port()
        ));
    }
    let mesh = control.connect().await?;
    mesh.proxies().await?;
    let listener = TcpListener::bind(address).await;
    let listener = listener.with_context(|| format!("cannot listen on {address}; choose another with `--address`"))?;
    crate::terminal::print(&format!("The console is at http://{}\n", listener.local_addr()?))?;
    lateen_console::serve(listener, mesh).await;
    Ok(())
}
