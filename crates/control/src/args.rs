//! The flags of `lateen control`.

use std::{net::SocketAddr, path::PathBuf};

#[derive(clap::Args, Clone, Debug)]
#[group(id = "control")]
pub struct Args {
    /// Files and folders of manifests, which are watched for changes
    #[arg(long, value_name = "PATH", num_args = 1..)]
    pub config: Vec<PathBuf>,

    /// Read resources from this cluster [default: the one that this pod runs in, unless --config is given]
    #[arg(long, value_name = "FILE", conflicts_with = "config")]
    pub kubeconfig: Option<PathBuf>,

    /// Where to serve xDS and the certificate authority over TLS
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:15012")]
    pub secure_addr: SocketAddr,

    /// Where to serve xDS without TLS, and so without secrets
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:15010")]
    pub plaintext_addr: SocketAddr,

    /// Where to serve metrics and readiness
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:15014")]
    pub monitoring_addr: SocketAddr,

    /// The names in the TLS port's certificate
    #[arg(long, value_name = "NAME", default_value = "istiod.istio-system.svc", value_delimiter = ',')]
    pub server_name: Vec<String>,

    /// The cluster's DNS suffix
    #[arg(long, value_name = "SUFFIX", default_value = "cluster.local")]
    pub domain: String,

    /// The cluster's name, as in the label topology.istio.io/cluster
    #[arg(long, value_name = "NAME", default_value = "Kubernetes")]
    pub cluster_id: String,

    #[command(flatten)]
    pub ca: lateen_ca::Args,
}
