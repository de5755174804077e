//! The flags of `lateen proxy-config` and `lateen authz`.

use std::path::PathBuf;

use lateen_debug::{
    config::{ClusterFilter, ListenerFilter},
    pods::Target,
    site::ADMIN_PORT,
    text::Format,
};

use crate::observe::place::PlaceArgs;

#[derive(clap::Args)]
#[group(id = "proxy-config")]
#[command(mut_args = |arg| arg.global(true))]
pub(crate) struct Args {
    #[command(subcommand)]
    pub(super) part: Part,
    /// How to show it [default: short, and json for `bootstrap`]
    #[arg(long, short, value_name = "FORMAT")]
    pub(super) output: Option<Format>,
    #[command(flatten)]
    pub(super) from: DumpArgs,
}

#[derive(clap::Args)]
pub(super) struct DumpArgs {
    /// The pod's namespace [default: kubectl's; under `lateen up`, the one that has it]
    #[arg(long, short, value_name = "NAME")]
    pub(super) namespace: Option<String>,
    /// Read a dump, or standard input for `-`, in place of a pod
    #[arg(long, short, value_name = "FILE")]
    pub(super) file: Option<PathBuf>,
    /// The proxy's admin port
    #[arg(long, value_name = "PORT", default_value_t = ADMIN_PORT)]
    pub(super) proxy_admin_port: u16,
    #[arg(long, short, alias = "istioNamespace", hide = true)]
    pub(super) istio_namespace: Option<String>,
    #[command(flatten)]
    pub(super) place: PlaceArgs,
}

#[derive(clap::Args)]
pub(super) struct Pod {
    /// A pod, or a workload such as `deployment/NAME`
    #[arg(value_name = "[TYPE/]NAME[.NAMESPACE]")]
    pub(super) pod: Option<Target>,
}

#[derive(clap::Subcommand)]
pub(super) enum Part {
    /// Every table, or as a document the whole dump
    #[command(visible_alias = "a")]
    All {
        #[command(flatten)]
        pod: Pod,
        #[command(flatten)]
        clusters: ClusterArgs,
        #[command(flatten)]
        listeners: ListenerArgs,
        #[command(flatten)]
        routes: RouteArgs,
        /// Only clusters and listeners of this port
        #[arg(long)]
        port: Option<u16>,
        #[command(flatten)]
        detail: Detail,
        /// Give each table a title
        #[arg(long)]
        with_headers: bool,
    },
    /// What the proxy started with
    #[command(visible_alias = "b")]
    Bootstrap(Pod),
    /// The destinations that it knows
    #[command(visible_aliases = ["clusters", "c"])]
    Cluster {
        #[command(flatten)]
        pod: Pod,
        #[command(flatten)]
        clusters: ClusterArgs,
        /// Only those of this port
        #[arg(long)]
        port: Option<u16>,
    },
    /// The addresses behind its clusters
    #[command(visible_aliases = ["endpoints", "ep"])]
    Endpoint {
        #[command(flatten)]
        pod: Pod,
        /// Only those at this address
        #[arg(long)]
        address: Option<String>,
        /// Only those on this port
        #[arg(long)]
        port: Option<u16>,
        /// Only those of this cluster, such as `outbound|80||HOST`
        #[arg(long, value_name = "NAME")]
        cluster: Option<String>,
        /// Only those in this state, such as `healthy`
        #[arg(long)]
        status: Option<String>,
    },
    /// What it does with a connection
    #[command(visible_aliases = ["listeners", "l"])]
    Listener {
        #[command(flatten)]
        pod: Pod,
        #[command(flatten)]
        listeners: ListenerArgs,
        /// Only those on this port
        #[arg(long)]
        port: Option<u16>,
        #[command(flatten)]
        detail: Detail,
    },
    /// Show or change its log's levels
    #[command(visible_alias = "o")]
    Log(LogArgs),
    /// What it does with an HTTP request
    #[command(visible_aliases = ["routes", "r"])]
    Route {
        #[command(flatten)]
        pod: Pod,
        #[command(flatten)]
        routes: RouteArgs,
        #[command(flatten)]
        detail: Detail,
    },
    /// Its certificates, without their keys
    #[command(visible_aliases = ["secrets", "s"])]
    Secret(Pod),
}

#[derive(clap::Args)]
#[group(id = "clusters")]
pub(super) struct ClusterArgs {
    /// Only clusters whose host name contains this
    #[arg(long, value_name = "TEXT")]
    fqdn: Option<String>,
    /// Only clusters whose subset's name contains this
    #[arg(long, value_name = "TEXT")]
    subset: Option<String>,
    /// Only clusters of this direction
    #[arg(long, value_parser = ["inbound", "outbound"])]
    direction: Option<String>,
}

#[derive(clap::Args)]
pub(super) struct ListenerArgs {
    /// Only listeners on this address
    #[arg(long)]
    address: Option<String>,
    /// Only listeners of this type
    #[arg(long = "type", value_name = "TYPE", value_parser = ["HTTP", "TCP", "HTTP+TCP", "UNKNOWN"], ignore_case = true)]
    kind: Option<String>,
}

#[derive(clap::Args)]
pub(super) struct RouteArgs {
    /// Only the route table of this name
    #[arg(long)]
    pub(super) name: Option<String>,
}

#[derive(clap::Args)]
pub(super) struct Detail {
    /// A row for each chain and route
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, action = clap::ArgAction::Set)]
    #[arg(default_value_t = true, default_missing_value = "true")]
    pub(super) verbose: bool,
}

#[derive(clap::Args)]
pub(super) struct LogArgs {
    #[command(flatten)]
    pub(super) pod: Pod,
    /// All pods with these labels
    #[arg(long, short = 'l', value_name = "LABELS", conflicts_with = "pod")]
    pub(super) selector: Option<String>,
    /// Such as `debug`, `http:debug,rbac:info` for Envoy, or `lateen_proxy:debug` for the native proxy
    #[arg(long, value_name = "LEVELS")]
    pub(super) level: Option<String>,
    /// Go back to `warning` for Envoy, or `info` for the native proxy
    #[arg(long, short, conflicts_with = "level")]
    pub(super) reset: bool,
}

#[derive(clap::Args)]
#[command(mut_args = |arg| arg.global(true))]
pub(crate) struct AuthzArgs {
    #[command(subcommand)]
    pub(super) command: Authz,
    #[command(flatten)]
    pub(super) from: DumpArgs,
}

#[derive(clap::Subcommand)]
pub(super) enum Authz {
    /// List the AuthorizationPolicies that a pod's proxy enforces
    Check(Pod),
}

impl ClusterArgs {
    pub(super) fn filter(self, port: Option<u16>) -> ClusterFilter {
        ClusterFilter { fqdn: self.fqdn, subset: self.subset, direction: self.direction, port }
    }
}

impl ListenerArgs {
    pub(super) fn filter(self, port: Option<u16>) -> ListenerFilter {
        ListenerFilter { address: self.address, kind: self.kind, port }
    }
}
