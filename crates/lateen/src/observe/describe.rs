//! `lateen describe`

use anyhow::Result;
use lateen_compile::Settings;
use lateen_debug::{
    describe::{self, Described},
    pods::Target,
};
use lateen_kube::{Cluster, Revision};

use crate::{
    arguments::warn_of_idle,
    source::{Reading, SourceArgs},
    terminal::print,
};

#[derive(clap::Args)]
#[group(id = "describe")]
#[command(mut_args = |arg| arg.global(true))]
pub(crate) struct Args {
    #[command(subcommand)]
    subject: Subject,
    /// Its namespace [default: in a cluster, kubectl's; otherwise the one that has it]
    #[arg(long, short, value_name = "NAME")]
    namespace: Option<String>,
    /// Give no warning about pods without a proxy
    #[arg(long = "ignoreUnmeshed")]
    ignore_unmeshed: bool,
    /// Where in the cluster the control plane is
    #[arg(long, short, alias = "istioNamespace", value_name = "NAME", default_value = "istio-system")]
    istio_namespace: String,
    /// The revision whose settings count
    #[arg(long, short, value_name = "NAME", default_value = Revision::DEFAULT)]
    revision: String,
    /// The cluster's DNS suffix
    #[arg(long, value_name = "SUFFIX", default_value = "cluster.local")]
    domain: String,
    #[arg(long, hide = true)]
    proxy_admin_port: Option<u16>,
    #[command(flatten)]
    source: SourceArgs,
}

#[derive(clap::Subcommand)]
enum Subject {
    /// A pod's services, how they are called, and what it asks of its callers
    #[command(visible_alias = "po")]
    Pod {
        /// A pod, or a workload such as `deployment/NAME`
        #[arg(value_name = "[TYPE/]NAME[.NAMESPACE]")]
        pod: Target,
    },
    /// A service's ports, routes, connections and policies
    #[command(visible_alias = "svc")]
    Service {
        /// A Service, or a ServiceEntry's host
        #[arg(value_name = "NAME[.NAMESPACE]")]
        name: String,
    },
}

pub(super) fn run(args: Args) -> Result<()> {
    warn_of_idle(&[(args.proxy_admin_port.is_some(), "--proxy-admin-port")], "this reads resources, not a proxy");
    let (revision, usual) = (Revision { name: args.revision, namespace: args.istio_namespace }, Reading::default());
    let reading = Reading { revision, namespace: args.namespace.clone().unwrap_or(usual.namespace), ..usual };
    let survey = args.source.survey_with(&reading)?;
    let cluster = &args.source.cluster;
    let namespace = match args.namespace {
        None if survey.has_cluster() => {
            Cluster::namespace_for_user(cluster.kubeconfig.as_deref(), cluster.context.as_deref())
        }
        given => given,
    };
    let settings = Settings { domain: args.domain.into(), ..Settings::default() };
    let Described { text, is_meshed } = match &args.subject {
        Subject::Pod { pod } => describe::pod(&survey, settings, pod, namespace.as_deref())?,
        Subject::Service { name } => describe::service(&survey, settings, name, namespace.as_deref())?,
    };
    if !is_meshed && !args.ignore_unmeshed {
        eprintln!("warning: a pod without a proxy is not part of the mesh, and no policy protects it");
    }
    print(&text)
}
