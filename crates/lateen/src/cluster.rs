//! The flags of every command that talks to a cluster on a user's behalf.

use std::path::PathBuf;

use lateen_kube::{Cluster, Impersonation};

#[derive(clap::Args, Clone, Debug)]
pub(crate) struct ClusterArgs {
    /// The Kubernetes configuration file [default: as kubectl finds it]
    #[arg(long, short = 'c', value_name = "FILE")]
    pub(crate) kubeconfig: Option<PathBuf>,

    /// The context to use in it [default: its current one]
    #[arg(long, value_name = "NAME")]
    pub(crate) context: Option<String>,

    /// Act in the cluster as this user or service account
    #[arg(long = "as", value_name = "NAME")]
    as_user: Option<String>,

    /// And as a member of this group; may be repeated
    #[arg(long, value_name = "NAME", requires = "as_user")]
    as_group: Vec<String>,

    #[arg(long, hide = true, requires = "as_user")]
    as_uid: Option<String>,
}

impl ClusterArgs {
    /// Whether any of them is given, which says that the user means a cluster.
    pub(crate) fn is_named(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some() || self.as_user.is_some()
    }

    pub(crate) async fn connect(&self) -> anyhow::Result<Cluster> {
        let Self { kubeconfig, context, as_user, as_group: groups, as_uid: uid } = self.clone();
        let other = as_user.map(|user| Impersonation { user, groups, uid });
        Cluster::for_user(kubeconfig.as_deref(), context.as_deref(), other).await
    }
}
