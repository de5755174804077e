//! `lateen dashboard`, `top` and `tap`

mod place;
mod tap;
mod top;

use std::net::SocketAddr;

use anyhow::{Context, Result};
use place::{ControlArgs, Place};
use tokio::{net::TcpListener, runtime::Builder};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Serve a web console that shows the mesh's traffic, routes, policies and proxies
    Dashboard {
        /// Where to serve it. It asks for no login, so anyone who can reach this address sees what you may
        #[arg(long, value_name = "ADDR", default_value_t = lateen_console::DEFAULT_ADDRESS)]
        address: SocketAddr,
        #[command(flatten)]
        control: ControlArgs,
    },
    /// Show each request that a workload's native proxies handle, without credentials
    Tap(tap::Args),
    /// Show the live rate, errors and latency between services
    Top(top::Args),
}

pub(crate) fn run(command: Command) -> Result<()> {
    match command {
        Command::Dashboard { address, control } => block_on(dashboard(address, &control)),
        Command::Tap(args) => tap::run(&args),
        Command::Top(args) => block_on(top::run(&args)),
    }
}

fn block_on(work: impl Future<Output = Result<()>>) -> Result<()> {
    Builder::new_current_thread().enable_all().build()?.block_on(work)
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

/// Text from the network must not move the cursor or change colours.
fn inert(text: &str) -> String {
    text.chars().map(|letter| if letter.is_control() { char::REPLACEMENT_CHARACTER } else { letter }).collect()
}
