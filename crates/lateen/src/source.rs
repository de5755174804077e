//! The flags that choose which resources a command reads.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use lateen_kube::{Revision, Unreachable};
use lateen_survey::Survey;

use crate::cluster::ClusterArgs;

#[derive(clap::Args, Clone, Debug)]
pub(crate) struct SourceArgs {
    /// A file or folder of manifests, or `-` for standard input; may be repeated
    #[arg(long = "filename", short = 'f', value_name = "PATH")]
    pub(crate) files: Vec<PathBuf>,

    /// Read the cluster, and lay any files over it [default: without files, or with --kubeconfig or --context]
    #[arg(long, short = 'k', value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub(crate) use_kube: Option<bool>,

    /// Read a mesh that `lateen up` runs [default: without files, `default` if that is running]
    #[arg(long, env = "LATEEN_MESH", value_name = "NAME")]
    pub(crate) mesh: Option<String>,

    #[command(flatten)]
    pub(crate) cluster: ClusterArgs,
}

/// What only some commands let the user choose.
pub(crate) struct Reading {
    /// Of a file's resources that name none.
    pub(crate) namespace: String,
    pub(crate) revision: Revision,
    /// How long a cluster may take to list everything.
    pub(crate) patience: Duration,
    /// Whether files and documents that are no manifests are passed over.
    pub(crate) ignores_unknown: bool,
    /// Whether the files will do if the cluster cannot be reached.
    pub(crate) is_cluster_optional: bool,
}

impl Default for Reading {
    fn default() -> Self {
        let revision = Revision { name: Revision::DEFAULT.into(), namespace: "istio-system".into() };
        Self {
            namespace: "default".into(),
            revision,
            patience: Duration::from_secs(30),
            ignores_unknown: false,
            is_cluster_optional: false,
        }
    }
}

impl SourceArgs {
    /// Warnings go to standard error. It must not be called from within a Tokio runtime.
    pub(crate) fn survey_with(&self, reading: &Reading) -> Result<Survey> {
        let names_cluster = self.cluster.is_named();
        if names_cluster && self.use_kube == Some(false) {
            eprintln!("warning: --kubeconfig, --context and --as have no effect with --use-kube=false");
        }
        let mut use_kube = self.use_kube.unwrap_or(names_cluster);
        let running = match &self.mesh {
            _ if use_kube => None,
            Some(mesh) => Some(lateen_up::manifests_of(mesh)?),
            None if self.files.is_empty() => lateen_up::manifests_of(lateen_up::DEFAULT_MESH).ok(),
            None => None,
        };
        if self.files.is_empty() && running.is_none() {
            ensure!(
                self.use_kube != Some(false),
                "there is nothing to read; give files, or leave out --use-kube=false"
            );
            use_kube = true;
        }
        let read = if reading.ignores_unknown { Survey::of_manifests_among } else { Survey::of_paths };
        let files = read(&self.files, &reading.namespace)?;
        let survey = match running {
            Some(paths) if self.files.is_empty() => Survey::of_paths(&paths, "default")?,
            Some(paths) => files.over(Survey::of_paths(&paths, "default")?),
            None if use_kube => match self.read_cluster(reading) {
                Err(error) if reading.is_cluster_optional && error.is::<Unreachable>() => {
                    eprintln!("warning: only the files are read: {error}");
                    files
                }
                cluster => files.over(cluster?),
            },
            None => files,
        };
        survey.reports().iter().for_each(|report| eprintln!("{report}\n"));
        Ok(survey)
    }

    /// Whether the user has said what to read.
    pub(crate) fn names_any(&self) -> bool {
        let names_cluster = self.cluster.kubeconfig.is_some() || self.cluster.context.is_some();
        !self.files.is_empty() || self.mesh.is_some() || self.use_kube.unwrap_or(names_cluster)
    }

    fn read_cluster(&self, reading: &Reading) -> Result<Survey> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let snapshot = async { self.cluster.connect().await?.snapshot(&reading.revision, reading.patience).await };
        let snapshot = runtime.block_on(snapshot);
        // A look-up of a name cannot be cancelled, and must not hold up the exit.
        runtime.shutdown_background();
        let snapshot = snapshot?;
        snapshot.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
        Ok(Survey::of_cluster(snapshot.resources, snapshot.unknown))
    }
}
