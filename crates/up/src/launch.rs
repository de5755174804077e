//! Starting and stopping a mesh. The order matters, since a thread or process inherits its maker's namespaces.

use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::process::{self, Child, Command, ExitCode};

use anyhow::{Context, Result, bail};
use lateen_api::Scope;
use lateen_files::{Batch, Files, Severity};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open};
use tokio::runtime::{Builder, Handle};
use tokio::sync::mpsc;

use crate::console::say;
use crate::network::{self, Network};
use crate::plan::Manifests;
use crate::pod::Machine;
use crate::supervisor::{Supervisor, take_batch};
use crate::system::{self, Privileges, StopSignals, Tools};
use crate::{Options, PARTS, dashboard, status};

/// Runs a mesh until a signal comes, or its command ends. The process must have one thread.
pub fn up(options: &Options) -> Result<ExitCode> {
    let (files, first) = match Files::open_in(Scope::Cluster, &options.paths) {
        Ok(opened) => opened,
        Err(reports) => {
            say(reports);
            return Ok(ExitCode::FAILURE);
        }
    };
    let mut manifests = Manifests::default();
    let has_errors = first.reports.iter().any(|report| report.severity == Severity::Error);
    let is_whole = take_batch(&mut manifests, &first).len() == first.changes.len();
    // A test must not pass against a mesh that lacks part of its configuration.
    if (has_errors || !is_whole) && !options.command.is_empty() {
        bail!("the command is not run, since the manifests have errors");
    }
    let tools = Tools::find()?;
    let unnamed = if options.command.is_empty() { status::DEFAULT_MESH.into() } else { process::id().to_string() };
    let mesh = options.mesh.clone().unwrap_or(unnamed);
    let socket = status::listen(&mesh)?;
    // Started now, so that it is outside the user namespace.
    let mut command = start_command(&tools, &mesh, options)?;

    let outcome = run(options, tools, manifests, files, socket, command.as_ref());
    let Some(command) = &mut command else { return outcome.map(|()| ExitCode::SUCCESS) };
    system::send(Some(command.id()), Signal::TERM);
    let status = command.wait()?;
    outcome.map(|()| system::exit_code(status))
}

fn start_command(tools: &Tools, mesh: &str, options: &Options) -> Result<Option<Child>> {
    let mut waiter = Command::new(&tools.lateen);
    waiter.args([PARTS, "when-ready", "--", mesh, &options.timeout.as_millis().to_string()]).args(&options.command);
    (!options.command.is_empty()).then(|| waiter.spawn()).transpose().context("cannot start the command")
}

fn run(
    options: &Options,
    tools: Tools,
    manifests: Manifests,
    files: Files,
    socket: UnixListener,
    command: Option<&Child>,
) -> Result<()> {
    let machine = Machine {
        folder: working_folder(&options.paths)?,
        envoy: system::find_program(&options.envoy).ok_or(options.envoy.clone()),
        is_quiet: options.quiet,
        privileges: Privileges::acquire()?,
        tools,
    };
    let host = Builder::new_multi_thread().worker_threads(1).thread_name("host").enable_all().build()?;
    let (changed, edits) = mpsc::unbounded_channel();
    let _watcher = files.watch(move |batch| drop(changed.send(batch)));

    network::become_router(&machine.tools)?;
    let router = Builder::new_multi_thread().worker_threads(2).thread_name("router").enable_all().build()?;
    let outcome = router.block_on(serve(options, machine, manifests, edits, socket, command, host.handle()));
    // A look-up of a name cannot be cancelled, and must not hold up the exit.
    router.shutdown_background();
    host.shutdown_background();
    outcome
}

async fn serve(
    options: &Options,
    machine: Machine,
    manifests: Manifests,
    edits: mpsc::UnboundedReceiver<Batch>,
    socket: UnixListener,
    command: Option<&Child>,
    host: &Handle,
) -> Result<()> {
    let mut signals = StopSignals::new()?;
    let command = command.map(|child| pidfd_open(Pid::from_child(child), PidfdFlags::empty())).transpose()?;
    let network = Network::start(host.clone()).await?;
    let mut supervisor = Supervisor::start(options, machine, network, manifests).await?;
    let dashboard = dashboard::start(host).await?;
    status::serve(socket, supervisor.status(), dashboard, &options.paths)?;
    let outcome = tokio::select! {
        failure = supervisor.run(edits) => failure,
        _ = signals.next() => {
            say("Stopping the pods. A second Ctrl-C kills them.");
            Ok(())
        }
        Some(_) = async { Some(system::ended(command.as_ref()?).await) } => Ok(()),
    };
    tokio::select! {
        () = supervisor.stop() => {}
        // The kernel ends the pods when this process does.
        _ = signals.next() => {}
    }
    outcome
}

/// The first path, or the folder that it is in.
fn working_folder(paths: &[PathBuf]) -> Result<PathBuf> {
    let first = std::path::absolute(paths.first().context("there are no manifests")?)?;
    Ok(if first.is_dir() { first } else { first.parent().unwrap_or(Path::new("/")).into() })
}
