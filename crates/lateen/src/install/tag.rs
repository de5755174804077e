//! `lateen tag`

use anyhow::Result;

use super::connect;
use crate::cluster::ClusterArgs;
use crate::terminal::{print, table};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Point a tag at a revision. The tag `default` also takes the namespaces with `istio-injection=enabled`
    Set {
        #[command(flatten)]
        target: Target,
        /// Move it if it points elsewhere, even at a revision of Istio
        #[arg(long)]
        overwrite: bool,
    },
    /// Print the manifests of a tag, without applying them
    Generate(Target),
    /// List the tags, and the namespaces that use them
    List(ClusterArgs),
    /// Remove a tag
    Remove {
        /// The tag's name
        tag: String,
        /// Even if namespaces use it
        #[arg(long, short_alias = 'y')]
        force: bool,
        #[command(flatten)]
        cluster: ClusterArgs,
    },
}

#[derive(clap::Args)]
pub(crate) struct Target {
    /// The tag's name
    tag: String,
    /// The revision that the tag stands for
    #[arg(long, short, value_name = "NAME")]
    revision: String,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub(super) async fn run(command: Command) -> Result<()> {
    match command {
        Command::Set { target: Target { tag, revision, cluster }, overwrite } => {
            connect(&cluster).await?.set_tag(&tag, &revision, overwrite).await
        }
        Command::Generate(Target { tag, revision, cluster }) => {
            print(&connect(&cluster).await?.generate_tag(&tag, &revision).await?)
        }
        Command::List(cluster) => {
            let tags = connect(&cluster).await?.tags().await?;
            let rows = tags.into_iter().map(|tag| [tag.name, tag.revision, tag.namespaces.join(",")]);
            print(&table(["TAG", "REVISION", "NAMESPACES"], rows))
        }
        Command::Remove { tag, force, cluster } => connect(&cluster).await?.remove_tag(&tag, force).await,
    }
}
