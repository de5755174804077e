//! The flags of every command that talks to a cluster on a user's behalf.

use std::path::PathBuf;

use lateen_kube::Cluster;

#[derive(clap::Args, Clone, Debug)]
pub(crate) struct ClusterArgs {
    /// The Kubernetes configuration file [default: as kubectl finds it]
    #[arg(long, short = 'c', value_name = "FILE")]
    pub(crate) kubeconfig: Option<PathBuf>,

    /// The context to use in it [default: its current one]
    #[arg(long, value_name = "NAME")]
    pub(crate) context: Option<String>,
}

impl ClusterArgs {
    pub(crate) async fn connect(&self) -> anyhow::Result<Cluster> {
        Cluster::for_user(self.kubeconfig.as_deref(), self.context.as_deref()).await
    }
}
