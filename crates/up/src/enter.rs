//! Running a user's command: as a workload, or on the host once the mesh is ready.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open};
use tokio::signal::unix::{SignalKind, signal};

use crate::console::say;
use crate::plan::Name;
use crate::pod::{self, State};
use crate::status::{PodStatus, Status};
use crate::{ExecOptions, dashboard, system};

/// How long a pod that is starting is waited for.
const START_TIMEOUT: Duration = Duration::from_secs(30);

/// The process must have one thread.
pub fn exec(options: &ExecOptions) -> Result<ExitCode> {
    let mut command = command(&options.command)?;
    // Entering a pod moves to its root folder.
    command.current_dir(std::env::current_dir().context("cannot find the working folder")?);
    pod::describe_to(&mut command, &enter(options)?);
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(run_as_child(command))
}

/// Moves the process, which must have one thread, to a pod's network. Only the mesh's own user can.
pub fn join_pod(mesh: &str, namespace: Option<&str>, workload: &str) -> Result<()> {
    let (mesh, namespace, workload) = (mesh.into(), namespace.map(Into::into), workload.into());
    enter(&ExecOptions { workload, namespace, mesh, command: Vec::new() }).map(drop)
}

fn enter(options: &ExecOptions) -> Result<Name> {
    let is_settled =
        |status: &Status| !matches!(choose(&status.pods, options), Ok(pod) if pod.state == State::Starting);
    let status = Status::wait(&options.mesh, START_TIMEOUT, is_settled)?;
    let pod = choose(&status.pods, options)?;
    let (State::Running { init } | State::Ready { init }) = pod.state else {
        bail!("the pod {} has not started\n  = help: `lateen up` shows why", pod.name);
    };
    let enter = || {
        let init = Pid::from_raw(init.cast_signed()).ok_or(ErrorKind::NotFound)?;
        system::join(&pidfd_open(init, PidfdFlags::empty())?, status.has_user_namespace)
    };
    enter().with_context(|| format!("cannot enter the pod {}", pod.name))?;
    Ok(pod.name.clone())
}

/// Only a child can be among the pod's processes.
async fn run_as_child(command: Command) -> Result<ExitCode> {
    let mut command = tokio::process::Command::from(command);
    let mut stop = system::StopSignals::new()?;
    // A terminal sends this to the command too.
    let _quit = signal(SignalKind::quit())?;
    let mut child = match command.spawn() {
        Ok(child) => child,
        Err(error) => return Ok(cannot_run(command.as_std(), &error)),
    };
    loop {
        tokio::select! {
            status = child.wait() => return Ok(system::exit_code(status?)),
            received = stop.next() => if received != Signal::INT || !system::is_in_foreground() {
                system::send(child.id(), received);
            }
        }
    }
}

/// Becomes the command once the mesh is ready.
pub(crate) fn run_when_ready(mesh: &str, patience: Duration, words: &[OsString]) -> Result<ExitCode> {
    // A mesh that has failed says why itself.
    let Ok(status) = Status::wait(mesh, patience, |status| status.is_ready) else { return Ok(ExitCode::FAILURE) };
    if !status.is_ready {
        let late = status.pods.iter().filter(|pod| !pod.state.is_ready()).map(|pod| format!("\n  {}", pod.name));
        bail!("the mesh is not ready after {patience:?}; it waits for:{}", late.collect::<String>());
    }
    let mut command = command(words)?;
    command.envs(status.dashboard.map(|address| ("LATEEN_DASHBOARD", dashboard::url(address))));
    command.env("LATEEN_MESH", mesh).envs(status.gateways.first().map(|url| ("LATEEN_GATEWAY", url)));
    let error = command.exec();
    Ok(cannot_run(&command, &error))
}

fn command(words: &[OsString]) -> Result<Command> {
    let (program, arguments) = words.split_first().context("there is no command to run")?;
    let mut command = Command::new(program);
    command.args(arguments);
    Ok(command)
}

/// With a shell's codes.
fn cannot_run(command: &Command, error: &io::Error) -> ExitCode {
    say(format_args!("error: cannot run `{}`: {error}", command.get_program().display()));
    ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
}

/// The pod of that name, or the workload's first that has got furthest.
fn choose<'a>(pods: &'a [PodStatus], options: &ExecOptions) -> Result<&'a PodStatus> {
    let ExecOptions { workload: wanted, namespace, .. } = options;
    let in_scope = pods.iter().filter(|pod| namespace.as_ref().is_none_or(|it| pod.name.namespace == it));
    let matching: Vec<_> = in_scope.filter(|pod| pod.workload == wanted || pod.name.name == wanted).collect();
    let Some(best) = matching.iter().min_by_key(|pod| (!pod.state.is_ready(), pod.state == State::Starting)) else {
        let mut known: Vec<_> =
            pods.iter().map(|pod| format!("{} (-n {})", pod.workload, pod.name.namespace)).collect();
        known.dedup();
        let place = namespace.as_ref().map(|it| format!(" in the namespace `{it}`")).unwrap_or_default();
        let known = if known.is_empty() { "no pods".into() } else { known.join(", ") };
        bail!("there is no workload or pod `{wanted}`{place}\n  = help: the mesh has {known}");
    };
    if let Some(other) = matching.iter().find(|pod| pod.name.namespace != best.name.namespace) {
        let (one, other) = (&best.name.namespace, &other.name.namespace);
        bail!("`{wanted}` is in the namespaces `{one}` and `{other}`\n  = help: choose with `-n NAMESPACE`");
    }
    Ok(best)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workload_stands_for_its_readiest_pod() {
        let pods = [
            ("a", "web-0", State::Starting),
            ("a", "web-1", State::Ready { init: 1 }),
            ("b", "web-2", State::Running { init: 2 }),
        ];
        let pods = pods.map(|(namespace, name, state)| PodStatus {
            name: Name { namespace: namespace.into(), name: name.into() },
            workload: "web".into(),
            has_proxy: true,
            state,
        });
        let chosen = |namespace: Option<&str>, workload: &str| {
            let (namespace, workload) = (namespace.map(String::from), workload.into());
            let options = ExecOptions { namespace, workload, mesh: String::new(), command: Vec::new() };
            choose(&pods, &options).map_or_else(|error| error.to_string(), |pod| pod.name.to_string())
        };
        assert_eq!([chosen(Some("a"), "web"), chosen(None, "web-0")], ["a/web-1", "a/web-0"]);
        assert!(chosen(None, "web").starts_with("`web` is in the namespaces `a` and `b`"));
        assert!(chosen(None, "db").ends_with("the mesh has web (-n a), web (-n b)"));
    }
}
