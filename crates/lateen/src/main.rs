//! The command line. Each subcommand is a module with its `Args` and a `run`.

mod agent;
mod analyze;
mod arguments;
mod ca;
mod capture;
mod check_inject;
mod cluster;
mod cni;
mod completion;
mod control;
mod inject;
mod install;
mod observe;
mod proxy;
#[cfg(test)]
mod reference;
mod source;
mod terminal;
mod up;
mod validate;
mod waypoint;
mod why;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// A service mesh that takes Istio's place.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run beside a workload: its certificates, its Envoy, its probes and its DNS
    Agent(agent::Args),
    /// Find what is wrong with a mesh's resources, in files or in a cluster
    Analyze(Box<analyze::Args>),
    /// Manage the certificate authority
    Ca(ca::Args),
    /// Redirect a pod's traffic to its sidecar
    Capture(Box<capture::Args>),
    /// Say which injection webhooks are called for a pod, and why
    CheckInject(check_inject::Args),
    /// Run on a node: install the CNI plugin, capture pods' traffic, and hand ambient pods to the node's proxy
    Cni(cni::Args),
    /// Print a shell's script for completing commands
    Completion(completion::Args),
    /// Run the control plane
    Control(Box<control::Args>),
    /// Run a command as a workload of the mesh that `lateen up` runs
    Exec(lateen_up::ExecOptions),
    #[command(flatten)]
    Inject(inject::Command),
    #[command(flatten)]
    Install(install::Command),
    #[command(flatten)]
    Observe(Box<observe::Command>),
    /// Run the native proxy, as a sidecar, gateway, waypoint or node proxy
    Proxy(proxy::Args),
    /// Run a whole mesh on this machine, from a folder of manifests
    Up(lateen_up::Options),
    #[command(name = lateen_up::PARTS, subcommand, hide = true)]
    UpPart(lateen_up::Part),
    /// Check that each resource in some manifests is valid by itself
    #[command(alias = "v")]
    Validate(validate::Args),
    /// Manage the waypoints of ambient mode
    #[command(subcommand)]
    Waypoint(waypoint::Command),
    #[command(flatten)]
    Why(why::Command),
}

fn main() -> anyhow::Result<ExitCode> {
    if lateen_cni::is_plugin() {
        return Ok(lateen_cni::run_plugin());
    }
    match arguments::parse::<Cli>().command {
        Command::Agent(args) => agent::run(args),
        Command::Analyze(args) => Ok(up::conclude(analyze::run(&args))),
        Command::Ca(args) => ca::run(&args),
        Command::Capture(args) => capture::run(*args),
        Command::CheckInject(args) => Ok(up::conclude(check_inject::run(&args))),
        Command::Cni(args) => Ok(up::conclude(cni::run(args))),
        Command::Completion(args) => completion::run(&args),
        Command::Control(args) => control::run(&args),
        Command::Exec(options) => Ok(up::conclude(lateen_up::exec(&options))),
        Command::Inject(command) => inject::run(command),
        Command::Install(command) => install::run(command),
        Command::Observe(command) => Ok(up::conclude(observe::run(*command).map(|()| ExitCode::SUCCESS))),
        Command::Up(options) => Ok(up::run(&options)),
        Command::UpPart(part) => Ok(up::conclude(part.run())),
        Command::Proxy(args) => proxy::run(args),
        Command::Validate(args) => validate::run(&args),
        Command::Waypoint(command) => Ok(up::conclude(waypoint::run(command).map(|()| ExitCode::SUCCESS))),
        Command::Why(command) => Ok(why::run(command)),
    }
}
