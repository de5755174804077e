//! Which mesh a command looks at, and the way to its control plane.

use std::net::SocketAddr;

use anyhow::{Context, Result};
use bytes::Bytes;
use futures_util::future::{BoxFuture, join_all};
use lateen_console::{
    Direct, Mesh, Replicas,
    report::{Manifest, Reference},
};
use lateen_debug::site::{self, Replica, Site};
use lateen_kube::Cluster;

use crate::cluster::ClusterArgs;

const MONITORING_PORT: u16 = 15014;

#[derive(clap::Args)]
pub(crate) struct PlaceArgs {
    /// A mesh that `lateen up` runs [default: `default` if that is running, and else kubectl's cluster]
    #[arg(long, env = "LATEEN_MESH", value_name = "NAME")]
    mesh: Option<String>,
    #[command(flatten)]
    pub(super) cluster: ClusterArgs,
}

#[derive(clap::Args)]
pub(crate) struct ControlArgs {
    #[command(flatten)]
    pub(super) place: PlaceArgs,
    /// The monitoring port of a `lateen control` on this machine
    #[arg(long, value_name = "ADDR", conflicts_with_all = ["kubeconfig", "context", "as_user"])]
    pub(super) control: Option<SocketAddr>,
    /// Where in the cluster the control plane is
    #[arg(long, short, alias = "istioNamespace", value_name = "NAME", default_value = "istio-system")]
    pub(super) istio_namespace: String,
}

pub(super) enum Place {
    Up { mesh: String, dashboard: SocketAddr },
    Elsewhere,
}

impl PlaceArgs {
    pub(super) async fn site(&self) -> Result<Site> {
        Ok(match self.place()? {
            Place::Up { mesh, .. } => Site::Up(mesh),
            Place::Elsewhere => Site::Cluster(self.cluster.connect().await?),
        })
    }

    pub(super) fn place(&self) -> Result<Place> {
        let up = |mesh: &str| lateen_up::dashboard_of(mesh).map(|dashboard| Place::Up { mesh: mesh.into(), dashboard });
        match &self.mesh {
            _ if self.cluster.is_named() => Ok(Place::Elsewhere),
            Some(mesh) => up(mesh),
            None => Ok(up(lateen_up::DEFAULT_MESH).unwrap_or(Place::Elsewhere)),
        }
    }
}

impl ControlArgs {
    pub(super) fn place(&self) -> Result<Place> {
        if self.control.is_some() { Ok(Place::Elsewhere) } else { self.place.place() }
    }

    pub(super) async fn replicas(&self, revision: Option<&str>, labels: Option<&str>) -> Result<site::Replicas> {
        let revision = revision.map(|name| format!("istio.io/rev={name}"));
        let selector: Vec<_> = revision.into_iter().chain(labels.map(String::from)).collect();
        let replicas = match self.control {
            Some(address) => Replica::Local(address).into(),
            None => site::Replicas::of(&self.place.site().await?, &self.istio_namespace, &selector).await?,
        };
        if !selector.is_empty() && !matches!(replicas.all[..], [Replica::Pod(..), ..]) {
            eprintln!("warning: a revision or labels have no effect outside a cluster");
        }
        Ok(replicas)
    }

    pub(super) async fn connect(&self) -> Result<Mesh> {
        Ok(match (self.place()?, self.control) {
            (Place::Up { dashboard: address, .. }, _) | (_, Some(address)) => Mesh::new(Direct(address)),
            _ => Mesh::new(InCluster {
                cluster: self.place.cluster.connect().await?,
                namespace: self.istio_namespace.clone(),
            }),
        })
    }
}

struct InCluster {
    cluster: Cluster,
    namespace: String,
}

impl Replicas for InCluster {
    fn ask<'a>(&'a self, target: &'a str, limit: usize) -> BoxFuture<'a, Result<Vec<Bytes>>> {
        Box::pin(async move {
            let pods = self.cluster.control_planes(&self.namespace).await?;
            let asks = pods.iter().take(limit).map(|pod| async move {
                let socket = self.cluster.forward(&self.namespace, pod, MONITORING_PORT).await?;
                lateen_web::fetch(socket, target, Mesh::MAX_REPORT_BYTES)
                    .await
                    .with_context(|| format!("cannot ask {pod}"))
            });
            join_all(asks).await.into_iter().collect()
        })
    }

    /// From the API server, which checks the user's right to it.
    fn manifest<'a>(&'a self, reference: &'a Reference) -> BoxFuture<'a, Result<Option<Manifest>>> {
        Box::pin(async move {
            for id in reference.candidates() {
                if let Some(text) = self.cluster.manifest(&id).await? {
                    return Ok(Manifest::cut(self.cluster.address(), text.as_bytes(), &id, &reference.field));
                }
            }
            Ok(None)
        })
    }
}
