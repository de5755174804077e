//! The node proxy of ambient mode. It holds sockets inside each pod's network namespace, and relays the pod's
//! connections without reading them: out through HBONE where the other end takes it, and in past the pod's policies.
//!
//! As for a sidecar, its owner passes in what the control plane sends and each pod's certificate.

mod dump;
mod inbound;
mod mesh;
mod namespace;
mod outbound;
mod pod;
mod report;

use std::{
    io,
    net::IpAddr,
    os::fd::OwnedFd,
    sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard, Weak},
    time::Duration,
};

use lateen_model::Text;
pub use mesh::Change;
use mesh::Mesh;
pub use namespace::Namespace;
use pod::Pod;
pub use pod::{Credentials, Enrolment, PodName};
use tokio::{
    runtime::Handle,
    sync::{Semaphore, watch},
};

use crate::{SWEEP_INTERVAL, lock, telemetry::Registry, upstream::Resolver};

pub struct Options {
    /// Of the Kubernetes Node.
    pub name: Text,
    pub network: Text,
    /// Set on every socket in a pod, so that its capture rules let it through.
    pub socket_mark: u32,
    pub max_connections: usize,
    pub max_series: usize,
    pub series_lifetime: Duration,
}

#[derive(Clone)]
pub struct NodeProxy(Arc<Node>);

struct Node {
    options: Options,
    workers: Handle,
    mesh: RwLock<Mesh>,
    /// Wakes every inbound connection, so it is only for policies and this node's own workloads.
    rules_changed: watch::Sender<()>,
    is_draining: watch::Sender<bool>,
    pods: Mutex<Vec<Weak<Pod>>>,
    room: Arc<Semaphore>,
    /// Each connection that is being relayed holds a clone.
    open: Arc<()>,
    registry: Registry,
    resolver: Resolver,
}

impl Node {
    fn mesh(&self) -> RwLockReadGuard<'_, Mesh> {
        self.mesh.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn pods(&self) -> Vec<Arc<Pod>> {
        let mut pods = lock(&self.pods);
        pods.retain(|pod| pod.strong_count() > 0);
        pods.iter().filter_map(Weak::upgrade).collect()
    }
}

impl NodeProxy {
    /// Traffic is handled on `workers`.
    pub fn new(options: Options, workers: Handle) -> Self {
        let node = Arc::new(Node {
            mesh: RwLock::new(Mesh::new(options.name.clone(), options.network.clone())),
            rules_changed: watch::Sender::default(),
            is_draining: watch::Sender::default(),
            pods: Mutex::default(),
            room: Arc::new(Semaphore::new(options.max_connections)),
            open: Arc::default(),
            registry: Registry::new(options.max_series, options.series_lifetime),
            resolver: Resolver::default(),
            options,
            workers,
        });
        let weak = Arc::downgrade(&node);
        node.workers.spawn(async move {
            while let Some(node) = weak.upgrade() {
                node.registry.sweep();
                node.pods().iter().for_each(|pod| pod.tunnels.sweep());
                drop(node);
                tokio::time::sleep(SWEEP_INTERVAL).await;
            }
        });
        Self(node)
    }

    /// Traffic sees all of the changes or none.
    pub fn apply(&self, changes: impl IntoIterator<Item = Change>) {
        let mut mesh = self.0.mesh.write().unwrap_or_else(PoisonError::into_inner);
        let bear_on_rules = changes.into_iter().fold(false, |so_far, change| mesh.apply(change) | so_far);
        drop(mesh);
        if bear_on_rules {
            self.0.rules_changed.send_replace(());
        }
    }

    /// Of the addresses and of the policies that it holds, by name.
    pub fn versions(&self) -> [Vec<(String, String)>; 2] {
        self.0.mesh().versions()
    }

    /// Listens in a pod's namespace until the result is dropped.
    pub fn enrol(&self, name: PodName, namespace: OwnedFd, credentials: Credentials) -> io::Result<Enrolment> {
        Pod::start(&self.0, name, Namespace::new(namespace, self.0.options.socket_mark)?, credentials)
    }

    /// The addresses of a service, as a pod in `namespace` is to be told them.
    pub fn addresses_of(&self, host: &str, namespace: &str) -> Option<Arc<[IpAddr]>> {
        self.0.mesh().addresses_of(host, namespace)
    }

    /// Leaves new connections to the proxy that takes this one's place. Those that are open go on.
    pub fn drain(&self) {
        self.0.is_draining.send_replace(true);
    }

    pub fn open_connections(&self) -> usize {
        Arc::strong_count(&self.0.open) - 1
    }

    /// Prometheus's text format, some whole lines at a time.
    pub fn metrics(&self) -> impl Iterator<Item = String> + Send + use<> {
        let (workloads, services) = self.0.mesh().counts();
        let gauges = [
            ("open_connections", self.open_connections()),
            ("pods", self.0.pods().iter().filter(|pod| pod.is_enrolled()).count()),
            ("known_workloads", workloads),
            ("known_services", services),
        ];
        let own =
            gauges.map(|(name, value)| format!("# TYPE lateen_proxy_{name} gauge\nlateen_proxy_{name} {value}\n"));
        self.0.registry.page().chain(own)
    }
}
