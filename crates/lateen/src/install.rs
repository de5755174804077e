//! `lateen install`, `uninstall`, `manifest`, `precheck`, `tag` and `version`

mod tag;
mod terminal;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use lateen_install::{Event, File, Installer, Manifest, Scope};
use terminal::{confirm, tell};

use crate::cluster::ClusterArgs;
use crate::terminal::{print, table};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Install a revision of the mesh in a cluster, or upgrade it
    Install {
        #[command(flatten)]
        settings: Settings,
        /// How long to wait for everything to be ready
        #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = lateen_ca::parse_duration)]
        readiness_timeout: Duration,
        /// Apply everything at once, and wait for nothing
        #[arg(long, conflicts_with = "readiness_timeout")]
        no_wait: bool,
        /// For scripts written for istioctl; installing asks no questions
        #[arg(long, short = 'y', hide = true)]
        skip_confirmation: bool,
        #[command(flatten)]
        cluster: ClusterArgs,
    },
    /// Show what `lateen install` would apply
    #[command(subcommand)]
    Manifest(ManifestCommand),
    /// Check that a cluster is ready for `lateen install`, and that its Istio resources will work
    Precheck {
        #[command(flatten)]
        settings: Settings,
        #[command(flatten)]
        cluster: ClusterArgs,
    },
    /// Give revisions second names, to move namespaces between them without relabelling
    Tag {
        #[command(subcommand)]
        command: tag::Command,
    },
    /// Remove a revision from a cluster, or everything
    Uninstall {
        /// The revision to remove, with its tags and gateways
        #[arg(long, short, value_name = "NAME", required_unless_present = "purge")]
        revision: Option<String>,
        /// Remove every revision, the root certificate, and the CRDs with all their resources
        #[arg(long, conflicts_with = "revision")]
        purge: bool,
        /// How long to wait for everything to be gone
        #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = lateen_ca::parse_duration)]
        timeout: Duration,
        /// Do not ask first
        #[arg(long, short = 'y')]
        skip_confirmation: bool,
        #[command(flatten)]
        cluster: ClusterArgs,
    },
    /// Show the versions of this program, and of a cluster's control planes and proxies
    Version {
        /// Whether to ask the cluster
        #[arg(long, value_name = "BOOL", default_value_t = true, action = clap::ArgAction::Set)]
        remote: bool,
        #[command(flatten)]
        cluster: ClusterArgs,
    },
}

#[derive(clap::Subcommand)]
pub(crate) enum ManifestCommand {
    /// Print the manifests, without a cluster
    Generate(Settings),
}

#[derive(clap::Args)]
pub(crate) struct Settings {
    /// An IstioOperator, or values of the chart `control`; `-` is standard input
    #[arg(long, short, value_name = "FILE")]
    filename: Vec<PathBuf>,
    /// One setting, such as `profile=demo`, `hub=registry.example` or `meshConfig.accessLogFile=/dev/stdout`
    #[arg(long, short, value_name = "PATH=VALUE")]
    set: Vec<String>,
    /// The revision, which runs beside any others [default: default]
    #[arg(long, short, value_name = "NAME")]
    revision: Option<String>,
}

impl Settings {
    fn manifest(mut self) -> Result<Manifest> {
        let read = |path: &PathBuf| {
            let name = path.display().to_string();
            let text = if name == "-" { io::read_to_string(io::stdin()) } else { std::fs::read_to_string(path) };
            Ok(File { text: text.with_context(|| format!("cannot read `{name}`"))?, name })
        };
        let files = self.filename.iter().map(read).collect::<Result<Vec<_>>>()?;
        self.set.extend(self.revision.map(|name| format!("revision={name}")));
        let manifest = Manifest::generate(&files, &self.set)?;
        manifest.warnings().iter().for_each(|warning| tell(Event::Warning(warning.clone())));
        Ok(manifest)
    }
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(command: Command) -> Result<ExitCode> {
    Ok(crate::up::conclude(execute(command).await.map(|()| ExitCode::SUCCESS)))
}

async fn execute(command: Command) -> Result<()> {
    match command {
        Command::Install { settings, readiness_timeout, no_wait, cluster, .. } => {
            let manifest = settings.manifest()?;
            connect(&cluster).await?.install(&manifest, (!no_wait).then_some(readiness_timeout)).await
        }
        Command::Manifest(ManifestCommand::Generate(settings)) => print(&settings.manifest()?.to_yaml()?),
        Command::Precheck { settings, cluster } => {
            let manifest = settings.manifest()?;
            connect(&cluster).await?.precheck(&manifest).await
        }
        Command::Tag { command } => tag::run(command).await,
        Command::Uninstall { revision, timeout, skip_confirmation, cluster, .. } => {
            let installer = connect(&cluster).await?;
            let removal = installer.plan_removal(revision.map_or(Scope::Everything, Scope::Revision)).await?;
            removal.consequences.iter().for_each(|consequence| tell(Event::Warning(consequence.clone())));
            if !skip_confirmation && !removal.consequences.is_empty() && io::stdin().is_terminal() {
                confirm()?;
            }
            installer.remove(removal, timeout).await
        }
        Command::Version { remote, cluster } => {
            print(concat!("lateen ", env!("CARGO_PKG_VERSION"), "\n"))?;
            if remote && let Err(error) = remote_versions(&cluster).await {
                tell(Event::Warning(format!("{error:#}")));
            }
            Ok(())
        }
    }
}

async fn remote_versions(cluster: &ClusterArgs) -> Result<()> {
    let installer = connect(cluster).await?;
    let parts = [("control plane", installer.control_planes().await?), ("proxy", installer.proxies().await?)];
    ensure!(parts.iter().any(|(_, running)| !running.is_empty()), "no part of a mesh runs in the cluster");
    let rows = parts.into_iter().flat_map(|(part, running)| {
        running.into_iter().map(move |it| [part.into(), it.revision, it.pods.to_string(), it.image])
    });
    print(&format!("\n{}", table(["PART", "REVISION", "PODS", "IMAGE"], rows)))
}

async fn connect(cluster: &ClusterArgs) -> Result<Installer> {
    Ok(Installer::new(cluster.connect().await?.client(), tell))
}
