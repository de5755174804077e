//! The way to a mesh's pods, in a cluster or under `lateen up`. It takes no right that the user does not have.

mod central;
mod control;

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::Bytes;
pub use central::{Central, Proof};
pub use control::{Replica, Replicas};
use http::Method;
use lateen_kube::Cluster;
use lateen_up::Destination;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpStream, ToSocketAddrs},
};

use crate::{
    dump::Dump,
    levels::Loggers,
    pods::{Pod, Target, TargetKind, unknown},
};

pub const ADMIN_PORT: u16 = 15000;
pub const TIMEOUT: Duration = Duration::from_secs(30);
/// An Envoy that holds a large mesh whole dumps hundreds of megabytes.
const MAX_ANSWER_BYTES: usize = 1 << 30;

trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

#[derive(Clone)]
pub enum Site {
    Cluster(Cluster),
    /// By the mesh's name.
    Up(String),
}

impl Site {
    /// Under `lateen up` a name is looked for in all of them.
    pub fn default_namespace(&self) -> Option<String> {
        match self {
            Self::Cluster(cluster) => Some(cluster.client().default_namespace().into()),
            Self::Up(_) => None,
        }
    }

    /// Those that match a label selector, which may be empty.
    pub async fn pods(&self, namespace: Option<&str>, selector: &str) -> Result<Vec<Pod>> {
        let mesh = match self {
            Self::Cluster(cluster) => return cluster.pods(namespace, selector).await,
            Self::Up(mesh) => mesh,
        };
        ensure!(selector.is_empty(), "labels choose pods only in a cluster; name a pod or a workload");
        let pods = lateen_up::pods_of(mesh)?.into_iter().filter(|pod| namespace.is_none_or(|it| pod.namespace == it));
        let pod = |lateen_up::PodEntry { namespace, name, workload, has_proxy }| Pod {
            namespace,
            name,
            workload,
            has_proxy,
            is_running: true,
            ..Pod::default()
        };
        Ok(pods.map(pod).collect())
    }

    pub async fn find(&self, target: &Target, namespace: Option<&str>) -> Result<Pod> {
        let default = self.default_namespace();
        let namespace = target.namespace.as_deref().or(namespace).or(default.as_deref());
        if target.kind == TargetKind::Service {
            return self.behind(&target.name, namespace).await;
        }
        match target.choose(&self.pods(namespace, "").await?, namespace) {
            Ok(pod) => Ok(pod.clone()),
            // The likeliest mistake is the namespace, but the user may lack the right to look into others.
            Err(missing) => target.choose(&self.pods(None, "").await.map_err(|_| missing)?, namespace).cloned(),
        }
    }

    /// One of a Service's pods.
    async fn behind(&self, service: &str, namespace: Option<&str>) -> Result<Pod> {
        let (Self::Cluster(cluster), Some(within)) = (self, namespace) else {
            bail!("under `lateen up`, name a pod or a workload")
        };
        let selectors = cluster.selectors(within).await?;
        let known = || selectors.keys().map(|name| (name.clone(), within.into())).collect();
        let selector = selectors.get(service).ok_or_else(|| unknown("service", service, namespace, &known()))?;
        let pods = if selector.is_empty() { Vec::new() } else { self.pods(namespace, selector).await? };
        let best = pods.into_iter().min_by_key(|pod| !pod.is_running);
        best.with_context(|| format!("the Service {within}/{service} selects no pod"))
    }

    async fn dial(&self, pod: &Pod, port: u16) -> Result<Box<dyn Socket>> {
        let (namespace, name) = (pod.namespace.clone(), pod.name.clone());
        Ok(match self {
            Self::Cluster(cluster) => Box::new(cluster.forward(&namespace, &name, port).await?),
            Self::Up(mesh) => Box::new(lateen_up::forward(mesh, &Destination::Pod { namespace, name, port })?),
        })
    }
}

/// A proxy's admin port.
pub struct Admin<'a> {
    pub site: &'a Site,
    pub pod: &'a Pod,
    pub port: u16,
}

impl Admin<'_> {
    pub(crate) async fn call(&self, method: Method, target: &str) -> Result<Bytes> {
        let Self { site, pod, port } = self;
        let socket = site.dial(pod, *port).await?;
        let answer = in_time(TIMEOUT, lateen_web::call(socket, method, target, Bytes::new(), MAX_ANSWER_BYTES)).await;
        answer.map_err(|error| match error.is::<lateen_web::Refusal>() {
            true => error.context(format!("the proxy of {pod} has refused")),
            false if pod.has_proxy => error.context(format!("the proxy of {pod} does not answer on port {port}")),
            false => anyhow!("{pod} has no proxy; `lateen check-inject` says why a pod gets none"),
        })
    }

    async fn read(&self, target: &str) -> Result<Dump> {
        Dump::read(&self.call(Method::GET, target).await?).with_context(|| format!("cannot use {}'s dump", self.pod))
    }

    pub async fn raw_dump(&self) -> Result<Bytes> {
        self.call(Method::GET, "/config_dump").await
    }

    pub async fn dump(&self) -> Result<Dump> {
        self.read("/config_dump").await
    }

    pub async fn dump_with_endpoints(&self) -> Result<Dump> {
        let dump = self.dump().await?;
        Ok(if dump.is_native() { dump } else { dump.with_endpoints_of(self.read("/clusters?format=json").await?) })
    }

    pub async fn loggers(&self) -> Result<Loggers> {
        Ok(Loggers::read(&String::from_utf8_lossy(&self.call(Method::POST, "/logging").await?)))
    }

    /// Without `wanted`, it goes back to the default.
    pub async fn set_levels(&self, wanted: Option<&str>) -> Result<()> {
        let loggers = self.loggers().await?;
        for target in loggers.requests(wanted.unwrap_or(loggers.default_level()))? {
            self.call(Method::POST, &target).await?;
        }
        Ok(())
    }
}

/// To an address that the user has given with the `flag`.
async fn connect(address: impl ToSocketAddrs, flag: &str) -> Result<TcpStream> {
    let socket = TcpStream::connect(address).await;
    socket.map_err(|error| anyhow!("{error}; check that it runs, and the address in {flag}"))
}

async fn in_time<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| bail!("no answer came within {limit:?}"))
}
