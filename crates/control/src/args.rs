//! The flags of `lateen control`.

use std::{net::SocketAddr, path::PathBuf};

use lateen_kube::Revision;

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

    /// Where to serve the webhooks, if the source is a cluster
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:15017")]
    pub webhook_addr: SocketAddr,

    /// The names in the TLS ports' certificate [default: istiod[-REVISION].NAMESPACE.svc]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub server_name: Vec<String>,

    /// Which of a cluster's control planes this is
    #[arg(long, value_name = "NAME", env = "REVISION", default_value = Revision::DEFAULT)]
    pub revision: String,

    /// Where in a cluster its settings, its CA's files and its Leases are
    #[arg(long, value_name = "NAME", env = "POD_NAMESPACE", default_value = "istio-system")]
    pub namespace: String,

    /// The cluster's DNS suffix
    #[arg(long, value_name = "SUFFIX", default_value = "cluster.local")]
    pub domain: String,

    /// The cluster's name, as in the label topology.istio.io/cluster
    #[arg(long, value_name = "NAME", default_value = "Kubernetes")]
    pub cluster_id: String,

    #[command(flatten)]
    pub ca: lateen_ca::Args,
}

impl Args {
    pub(crate) fn revision(&self) -> Revision {
        let name = if self.revision.is_empty() { Revision::DEFAULT } else { &self.revision };
        Revision { name: name.into(), namespace: self.namespace.clone() }
    }

    pub(crate) fn server_names(&self) -> Vec<String> {
        let own = || format!("{}.{}.svc", self.revision().name_of("istiod"), self.namespace);
        if self.server_name.is_empty() { vec![own()] } else { self.server_name.clone() }
    }
}
