//! The ports: accepting connections, and handing each gRPC call to its service.

mod ads;
mod calls;
mod connection;
mod debug;
mod feed;
mod metrics;
mod roster;

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use lateen_identity::SpiffeId;
use prometheus_client::registry::Registry;
use rustls::ServerConfig;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;

pub use calls::{Authenticator, Credentials, Outcome, Proof, UnaryMethod};
pub use debug::{DEBUG_TYPE, Debugger};
pub use feed::{Event, Feed, Peer, Receipt, Standing, StreamId};
pub use roster::{OpenStream, Uptake};

use crate::{Status, Variant};
use calls::Services;
use metrics::Metrics;
use roster::Roster;

/// Per port. Further connections wait in the kernel's queue.
const MAX_CONNECTIONS: usize = 100_000;
/// Accepting fails while the process is out of descriptors, and would at once fail again.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// How long clients get to take their GOAWAY.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);

pub fn method_path(variant: Variant) -> &'static str {
    match variant {
        Variant::Delta => "/envoy.service.discovery.v3.AggregatedDiscoveryService/DeltaAggregatedResources",
        Variant::StateOfTheWorld => "/envoy.service.discovery.v3.AggregatedDiscoveryService/StreamAggregatedResources",
    }
}

/// The discovery service. Clones share their callback, metrics and stream numbers, and can serve different ports.
#[derive(Clone)]
pub struct Server {
    shared: Arc<Shared>,
    services: Arc<Services>,
}

struct Shared {
    report: Box<dyn Fn(Event) + Send + Sync>,
    metrics: Metrics,
    next_stream: AtomicU64,
    roster: Roster,
}

impl Server {
    /// `report` runs on the runtime's threads, so it must not block.
    pub fn new(registry: &mut Registry, report: impl Fn(Event) + Send + Sync + 'static) -> Self {
        let metrics = Metrics::register(registry);
        let shared =
            Shared { report: Box::new(report), metrics, next_stream: AtomicU64::new(1), roster: Roster::default() };
        Self { shared: Arc::new(shared), services: Arc::default() }
    }

    /// Lets `authenticator` judge each call on a TLS port. Without one, the handshake's certificate alone counts.
    #[must_use]
    pub fn with_authenticator(mut self, authenticator: Arc<dyn Authenticator>) -> Self {
        Arc::make_mut(&mut self.services).authenticator = Some(authenticator);
        self
    }

    /// Serves a further method on TLS ports.
    #[must_use]
    pub fn with_method(mut self, method: Arc<dyn UnaryMethod>) -> Self {
        Arc::make_mut(&mut self.services).methods.push(method);
        self
    }

    /// Answers the streams whose first request is of a [`DEBUG_TYPE`].
    #[must_use]
    pub fn with_debugger(mut self, debugger: Arc<dyn Debugger>) -> Self {
        Arc::make_mut(&mut self.services).debugger = Some(debugger);
        self
    }

    /// Whom the token of an HTTP request on another port proves, as it would on a TLS port.
    pub async fn identify(&self, head: &http::request::Parts) -> Result<SpiffeId, Status> {
        Ok(self.services.identify(head, &[]).await?.identity)
    }

    /// The discovery streams on all ports, oldest first.
    pub fn open_streams(&self) -> Vec<OpenStream> {
        self.shared.roster.list()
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
