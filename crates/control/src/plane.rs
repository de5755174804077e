//! Starting and stopping the control plane.

use std::{
    net::SocketAddr,
    sync::{Arc, mpsc},
    thread,
};

use anyhow::{Context, anyhow};
use lateen_api::Resource;
use lateen_ca::{Ca, Platform, TokenReviewer};
use lateen_compile::Settings;
use lateen_files::{Batch, Change, Files, Watcher};
use lateen_kube::Duties;
use lateen_xds::Server;
use prometheus_client::registry::Registry;
use tokio::{
    net::{TcpListener, TcpSocket},
    sync::{oneshot, watch},
    task::JoinSet,
};

use crate::{
    Args, Mesh,
    admin::Admin,
    cluster::Synced,
    debug::Debug,
    driver::{ClusterWork, Driver, Message, log_reports},
    inspect::Inspector,
    keys::Keys,
    metrics::Metrics,
    nodes::Nodes,
};

/// A whole fleet may connect in the same instant.
const BACKLOG: u32 = 4096;

/// Where it really listens, which matters when a port was given as 0.
#[derive(Clone, Copy, Debug)]
pub struct Addresses {
    pub secure: SocketAddr,
    pub plaintext: SocketAddr,
    pub monitoring: SocketAddr,
}

pub struct ControlPlane {
    pub addresses: Addresses,
    pub ca: Ca,
    messages: mpsc::Sender<Message>,
    /// Closes when the compiler's thread ends, for whatever reason.
    compiler_ended: oneshot::Receiver<()>,
    stop: watch::Sender<()>,
    ports: JoinSet<()>,
    _background: JoinSet<()>,
    duties: Option<Duties>,
    _watcher: Option<Watcher>,
}

impl ControlPlane {
    /// Loads everything, and only then listens. A file that cannot be read is a [`lateen_files::Error`].
    pub async fn start(args: &Args) -> anyhow::Result<Self> {
        if args.config.is_empty() {
            return Self::start_in_cluster(args).await;
        }
        let (files, first) = Files::open(&args.config)?;
        let plane = Self::start_from(args, first, Vec::new()).await?;
        Ok(Self { _watcher: Some(files.watch(plane.source())), ..plane })
    }

    async fn start_in_cluster(args: &Args) -> anyhow::Result<Self> {
        let channel = mpsc::channel();
        let (cluster, resources, platform, work) = Synced::new(args, &channel.0).await?;
        Self::serve(args, resources, platform, Some((cluster, work)), channel).await
    }

    /// Starts with resources that the caller has read, and accepts the tokens that one of `reviewers` does.
    pub async fn start_from(args: &Args, first: Batch, reviewers: Vec<Box<dyn TokenReviewer>>) -> anyhow::Result<Self> {
        log_reports(&first);
        let resources = first.changes.into_iter().filter_map(|change| match change {
            Change::Put(resource) => Some(resource),
            Change::Remove(_) => None,
        });
        Self::serve(args, resources.collect(), Platform { reviewers, ..Platform::default() }, None, mpsc::channel())
            .await
    }

    async fn serve(
        args: &Args,
        resources: Vec<Resource>,
        platform: Platform,
        cluster: Option<(Synced, ClusterWork)>,
        (messages, inbox): (mpsc::Sender<Message>, mpsc::Receiver<Message>),
    ) -> anyhow::Result<Self> {
        let (count, (cluster, work)) = (resources.len(), cluster.unzip());

        let mut registry = Registry::default();
        let nodes = Arc::new(Nodes { messages: messages.clone(), needs_pod: cluster.is_some() });
        let platform = Platform { nodes: Some(nodes), ..platform };
        let ca = Ca::start_with(&args.ca, &trust_domain(&resources), &mut registry, platform)?;
        let tls = ca.server_config(&args.server_names().iter().map(String::as_str).collect::<Vec<_>>())?;
        let settings = Settings {
            domain: args.domain.as_str().into(),
            cluster: args.cluster_id.as_str().into(),
            reviews_accounts: cluster.is_some(),
            presumes_secrets: false,
        };
        let (keys, metrics) = (Keys::new(args.ca.fetch_options(), messages.clone()), Metrics::register(&mut registry));
        let compiler_ended = start_compiler(settings, resources, ca.clone(), keys, metrics, work, inbox).await?;

        // Once the compiler has gone the process is ending, so a message that cannot be sent is not missed.
        let sender = messages.clone();
        let xds =
            ca.attach(Server::new(&mut registry, move |event| drop(sender.send(Message::Stream(Box::new(event))))));
        let inspector = Arc::new(Inspector::new(messages.clone(), &args.config));
        let debug = Arc::new(Debug::new(inspector.clone(), args));
        let xds = xds.with_debugger(debug.clone());
        let mut background = JoinSet::new();
        background.spawn(forward_trust_bundle(ca.trust_bundle(), messages.clone()));

        let (secure, plaintext, monitoring) =
            (listen(args.secure_addr)?, listen(args.plaintext_addr)?, listen(args.monitoring_addr)?);
        let addresses = Addresses {
            secure: secure.local_addr()?,
            plaintext: plaintext.local_addr()?,
            monitoring: monitoring.local_addr()?,
        };
        let duties =
            cluster.map(|it| it.run(args, &ca, messages.clone(), &mut registry, &mut background)).transpose()?;
        let (stop, stopping) = watch::channel(());
        let mut ports = JoinSet::new();
        for (listener, tls) in [(secure, Some(tls)), (plaintext, None)] {
            let mut stopping = stopping.clone();
            ports.spawn(xds.clone().serve(listener, tls, async move { drop(stopping.changed().await) }));
        }
        background.spawn(Admin { registry, ca: ca.clone(), xds, inspector, debug }.serve(monitoring));
        let Addresses { secure, plaintext, monitoring } = addresses;
        tracing::info!(%secure, %plaintext, %monitoring, "serving {count} resources");
        Ok(Self {
            addresses,
            ca,
            messages,
            compiler_ended,
            stop,
            ports,
            _background: background,
            duties,
            _watcher: None,
        })
    }

    /// Takes the changes that follow the first load.
    pub fn source(&self) -> impl Fn(Batch) + Send + use<> {
        let sender = self.messages.clone();
        move |batch| drop(sender.send(Message::Files(batch)))
    }

    /// Serves until `shutdown` resolves, then sends the proxies away. They keep their configuration.
    pub async fn run_until(mut self, shutdown: impl Future<Output = ()>) -> anyhow::Result<()> {
        let result = tokio::select! {
            () = shutdown => Ok(()),
            _ = &mut self.compiler_ended => Err(anyhow!("the compiler has stopped")),
        };
        drop(self.stop);
        if let Some(duties) = self.duties {
            duties.hand_over().await;
        }
        while self.ports.join_next().await.is_some() {}
        drop(self.messages.send(Message::Stop));
        result
    }
}

pub(crate) fn trust_domain(resources: &[Resource]) -> lateen_api::Text {
    let stored = resources.iter().find_map(|resource| match resource {
        Resource::MeshConfig(mesh) => Some(mesh.spec.trust_domain.clone()),
        _ => None,
    });
    stored.unwrap_or_else(|| lateen_api::mesh::MeshConfig::default().trust_domain)
}

/// Returns when the first compilation is done, with a channel that closes when the thread ends.
async fn start_compiler(
    settings: Settings,
    resources: Vec<Resource>,
    ca: Ca,
    keys: Keys,
    mut metrics: Metrics,
    cluster: Option<ClusterWork>,
    inbox: mpsc::Receiver<Message>,
) -> anyhow::Result<oneshot::Receiver<()>> {
    let ((loaded, is_loaded), (ended, has_ended)) = (oneshot::channel(), oneshot::channel());
    thread::Builder::new().name("compiler".into()).spawn(move || {
        let _ended = ended;
        resources.iter().for_each(|resource| metrics.census.count(&resource.id(), Some(resource), false));
        let mut mesh = Mesh::new(settings, resources);
        mesh.set_trust_bundle(ca.trust_bundle().borrow().clone());
        let mut driver = Driver::new(mesh, ca, keys, metrics, cluster);
        driver.load(&inbox);
        if loaded.send(()).is_ok() {
            driver.run(&inbox);
        }
    })?;
    is_loaded.await.context("the first compilation failed")?;
    Ok(has_ended)
}

async fn forward_trust_bundle(mut bundle: watch::Receiver<lateen_xds::Table>, messages: mpsc::Sender<Message>) {
    loop {
        let current = bundle.borrow_and_update().clone();
        if messages.send(Message::TrustBundle(current)).is_err() || bundle.changed().await.is_err() {
            return;
        }
    }
}

pub(crate) fn listen(address: SocketAddr) -> anyhow::Result<TcpListener> {
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    bind().with_context(|| format!("cannot listen on {address}"))
}
