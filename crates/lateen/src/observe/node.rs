//! `lateen ztunnel-config`

use std::path::PathBuf;

use anyhow::{Context, Result};
use lateen_debug::{
    node::{self, Filter, Part},
    pods::Target,
    site::{ADMIN_PORT, Admin},
    text::Format,
};

use super::place::PlaceArgs;

const SELECTOR: &str = "app=ztunnel";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to show
    part: Part,
    /// A node proxy's pod, as NAME[.NAMESPACE] [default: any that runs]
    pod: Option<Target>,
    /// Ask the proxy of this node
    #[arg(long, value_name = "NAME", conflicts_with = "pod")]
    node: Option<String>,
    /// Read a saved /config_dump in place of a pod's
    #[arg(long, short, value_name = "FILE", conflicts_with_all = ["pod", "node"])]
    file: Option<PathBuf>,
    /// The namespace of the node proxies [default: any]
    #[arg(long, short, value_name = "NAME")]
    namespace: Option<String>,
    /// Show only what is in this namespace
    #[arg(long, value_name = "NAME", aliases = ["service-namespace", "policy-namespace"])]
    workload_namespace: Option<String>,
    /// Show only the workloads on this node
    #[arg(long, value_name = "NAME")]
    workload_node: Option<String>,
    /// Show only what has this address
    #[arg(long, value_name = "IP")]
    address: Option<String>,
    /// The form of the answer
    #[arg(long, short, value_name = "FORMAT", default_value = "short")]
    output: Format,
    #[command(flatten)]
    place: PlaceArgs,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let dump = match &args.file {
        Some(file) => std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?,
        None => ask(&args).await?,
    };
    let filter = Filter { namespace: args.workload_namespace, node: args.workload_node, address: args.address };
    crate::terminal::print(&node::show(&dump, args.part, &filter, args.output)?)
}

async fn ask(Args { pod, node, namespace, place, .. }: &Args) -> Result<Vec<u8>> {
    let site = place.site().await?;
    let pods = site.pods(namespace.as_deref(), SELECTOR).await?;
    let pod = match pod {
        Some(target) => target.choose(&pods, namespace.as_deref())?,
        None => {
            let chosen = pods.iter().find(|it| it.is_running && node.as_ref().is_none_or(|node| *node == it.node));
            let place = node.as_ref().map(|node| format!(" on the node `{node}`")).unwrap_or_default();
            chosen.with_context(|| {
                format!("no node proxy runs{place}; `lateen install --set profile=ambient` adds them")
            })?
        }
    };
    Ok(Admin { site: &site, pod, port: ADMIN_PORT }.raw_dump().await?.into())
}
