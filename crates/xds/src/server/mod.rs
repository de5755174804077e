//! The ports: accepting connections, and handing each gRPC call to its service.

mod ads;
mod connection;
mod cork;
mod feed;
mod metrics;

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use prometheus_client::registry::Registry;
use rustls::ServerConfig;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;

pub use feed::{Event, Feed, Peer, StreamId};

use crate::Variant;
use metrics::Metrics;

/// Per port. Further connections wait in the kernel's queue.
const MAX_CONNECTIONS: usize = 100_000;
/// Accepting fails while the process is out of descriptors, and would at once fail again.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// How long clients get to take their GOAWAY.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);

pub(crate) fn method_path(variant: Variant) -> &'static str {
    match variant {
        Variant::Delta => "/envoy.service.discovery.v3.AggregatedDiscoveryService/DeltaAggregatedResources",
        Variant::StateOfTheWorld => "/envoy.service.discovery.v3.AggregatedDiscoveryService/StreamAggregatedResources",
    }
}

/// The discovery service. Clones share their callback, metrics and stream numbers, and can serve different ports.
#[derive(Clone)]
pub struct Server(Arc<Shared>);

struct Shared {
    report: Box<dyn Fn(Event) + Send + Sync>,
    metrics: Metrics,
    next_stream: AtomicU64,
}

impl Server {
    /// `report` runs on the runtime's threads, so it must not block.
    pub fn new(registry: &mut Registry, report: impl Fn(Event) + Send + Sync + 'static) -> Self {
        let metrics = Metrics::register(registry);
        Self(Arc::new(Shared { report: Box::new(report), metrics, next_stream: AtomicU64::new(1) }))
    }

    /// Serves a port until `shutdown` resolves, then sends its clients away and returns.
    ///
    /// With `tls`, clients must prove an identity. Without, they get no secrets.
    pub async fn serve(
        self,
        listener: TcpListener,
        tls: Option<Arc<ServerConfig>>,
        shutdown: impl Future<Output = ()>,
    ) {
        let mut shutdown = pin!(shutdown);
        let (stop, stopping) = watch::channel(());
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                () = &mut shutdown => break,
                Some(_) = connections.join_next() => {}
                accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                    Ok((socket, address)) => {
                        connections.spawn(connection::serve(self.clone(), socket, address, tls.clone(), stopping.clone()));
                    }
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept an xDS connection");
                        tokio::time::sleep(ACCEPT_PAUSE).await;
                    }
                },
            }
        }
        drop((listener, stop));
        let drained = async { while connections.join_next().await.is_some() {} };
        if tokio::time::timeout(SHUTDOWN_GRACE, drained).await.is_err() {
            connections.shutdown().await;
        }
    }
}
