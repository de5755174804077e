//! The native data plane. It evaluates the model directly, and knows neither resources nor how the model reaches it:
//! its owner passes in [`Update`]s and an [`Identity`], and asks for the pieces that it [wants](Proxy::wanted).
//!
//! A connection goes `listen` → `connection` (sniffing, TLS, the choice of a chain) → `tcp` or `http` → `upstream`.
//!
//! - Configuration is an immutable snapshot. Nothing holds one across a wait, so a change never waits for traffic.
//! - A connection is not tied to the configuration that admitted it: `connection::Session` decides again after a change.
//! - An idle connection holds no buffer. Reads go to per-thread space.
//! - Whatever happens ends in a `record`, from which `telemetry` and `tap` make all that is reported.
//! - Every connection and every HTTP/2 stream is a task of its own, so a panic ends only that.

mod access;
mod config;
mod connection;
mod http;
mod io;
mod listen;
pub mod node;
mod record;
pub mod tap;
mod tcp;
mod telemetry;
mod tls;
mod upstream;
pub mod wire;

use std::{
    collections::BTreeSet,
    net::IpAddr,
    path::PathBuf,
    pin::Pin,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
    task::Poll,
    time::Duration,
};

pub use config::{Certificates, Update};
use config::{Config, Demand, Store};
use lateen_model::{Text, native::Piece};
use record::Trouble;
pub use tls::Identity;
use tokio::{
    runtime::Handle,
    sync::{mpsc, watch},
};

/// How often idle connections to upstreams, and pieces and series that nothing uses, are looked over.
const SWEEP_INTERVAL: Duration = Duration::from_secs(5);

pub struct Options {
    /// The workload's own. HBONE is accepted only for these.
    pub addresses: Vec<IpAddr>,
    pub hbone_port: Option<u16>,
    pub system_roots: PathBuf,
    /// Set on connections to upstreams, for capture rules that cannot tell the proxy by its user.
    pub socket_mark: Option<u32>,
    /// More callers wait in the kernel's queue.
    pub max_connections: usize,
    /// A piece that was loaded on demand is given up after this long without use.
    pub unused_piece_lifetime: Duration,
    /// How the proxy is named to its peers and collectors.
    pub pod_name: Text,
    pub node_id: Text,
    /// The release whose proxy this one stands for.
    pub istio_version: Text,
    /// Of sets of labels. What would need another is counted in one for overflow.
    pub max_series: usize,
    /// A set of labels is forgotten after this long without traffic.
    pub series_lifetime: Duration,
}

#[derive(Clone)]
pub struct Proxy(Arc<Shared>);

struct Shared {
    options: Options,
    workers: Handle,
    store: Mutex<Store>,
    config: watch::Sender<Arc<Config>>,
    /// The snapshot's `admission`, for a check that takes no lock.
    admission: AtomicU64,
    /// Wakes every connection, so it is left alone by changes to routes and endpoints.
    admission_changed: watch::Sender<()>,
    arrivals: AtomicU64,
    demand: Demand,
    sockets: listen::Sockets,
    files: tls::Files,
    resolver: upstream::Resolver,
    tunnels: upstream::Tunnels,
    telemetry: telemetry::Telemetry,
}

impl Shared {
    fn config(&self) -> Arc<Config> {
        self.config.borrow().clone()
    }

    /// Tests now, and after each change that bears on open connections.
    async fn until(&self, mut holds: impl FnMut() -> bool) {
        let mut changes = self.admission_changed.subscribe();
        while !holds() {
            // It cannot fail, since `self` has the sender.
            let _ = changes.changed().await;
        }
    }
}

impl Proxy {
    /// Traffic is handled on `workers`. Nothing listens until there is an identity and a configuration.
    pub fn new(options: Options, workers: Handle) -> Self {
        let shared = Arc::new(Shared {
            sockets: listen::Sockets::new(options.max_connections),
            telemetry: telemetry::Telemetry::new(&options),
            options,
            workers,
            store: Mutex::default(),
            config: watch::Sender::default(),
            admission: AtomicU64::default(),
            admission_changed: watch::Sender::default(),
            arrivals: AtomicU64::default(),
            demand: Demand::default(),
            files: tls::Files::default(),
            resolver: upstream::Resolver::default(),
            tunnels: upstream::Tunnels::default(),
        });
        let weak = Arc::downgrade(&shared);
        shared.workers.spawn(async move {
            loop {
                tokio::time::sleep(SWEEP_INTERVAL).await;
                let Some(shared) = weak.upgrade() else { return };
                Self(shared).sweep();
            }
        });
        Self(shared)
    }

    /// Traffic sees all of the updates or none.
    pub fn apply(&self, updates: impl IntoIterator<Item = Update>) {
        self.change(|store, config| store.apply(&self.0, config, updates));
    }

    pub fn set_identity(&self, identity: Identity) {
        self.change(|_, config| config.set_identity(identity));
    }

    /// HTTP callers are asked to take their next request elsewhere. New connections are still served, since callers
    /// learn only gradually that this workload is leaving.
    pub fn drain(&self) {
        self.change(|_, config| {
            config.is_draining = true;
            config.admission += 1;
        });
    }

    /// The names of the pieces that are wanted beside the resident ones.
    pub fn wanted(&self) -> watch::Receiver<BTreeSet<Text>> {
        self.0.demand.wanted()
    }

    /// While there is no control plane, nothing is given up.
    pub fn set_connected(&self, is_connected: bool) {
        self.0.demand.set_connected(is_connected);
    }

    /// Says what the proxy still lacks, if anything.
    pub fn check_ready(&self) -> Result<(), String> {
        match self.0.config().is_complete() {
            true => self.0.sockets.check(),
            false => Err("the proxy has no configuration yet".into()),
        }
    }

    pub fn open_connections(&self) -> usize {
        self.0.sockets.open_connections()
    }

    /// How many requests and connections have come for a sidecar's application.
    pub fn arrivals(&self) -> u64 {
        self.0.arrivals.load(Ordering::Relaxed)
    }

    /// What is loaded, by name, without the index and the credentials.
    pub fn pieces(&self) -> Vec<(Text, Piece)> {
        self.0.config().pieces()
    }

    pub fn flush_logs(&self) {
        self.0.telemetry.flush_files();
    }

    /// Sends what is waiting for collectors. Each batch may take as long as its collector's timeout.
    pub async fn flush_exports(&self) {
        self.0.telemetry.flush_exports().await;
    }

    /// Prometheus's text format, some whole lines at a time.
    pub fn metrics(&self) -> impl Iterator<Item = String> + Send + use<> {
        self.0.metrics()
    }

    /// A line for each request that ends from now on, unless there are [`tap::MAX_LISTENERS`] already.
    pub fn tap(&self) -> Option<mpsc::Receiver<Box<tap::Line>>> {
        self.0.telemetry.tap.listen()
    }

    fn change(&self, edit: impl FnOnce(&mut Store, &mut Config)) {
        let shared = &self.0;
        let mut store = lock(&shared.store);
        let mut config = Config::clone(&shared.config());
        edit(&mut store, &mut config);
        let config = Arc::new(config);
        shared.config.send_replace(config.clone());
        if shared.admission.swap(config.admission, Ordering::Release) != config.admission {
            shared.admission_changed.send_replace(());
            shared.sockets.reconcile(shared, &config);
        }
    }

    fn sweep(&self) {
        let shared = &self.0;
        let config = shared.config();
        config.upstreams.values().for_each(|upstream| upstream.sweep(config.trust));
        shared.demand.give_up_unused(&config, shared.options.unused_piece_lifetime);
        shared.tunnels.sweep();
        shared.telemetry.registry.sweep();
        if shared.sockets.has_failures() {
            let _store = lock(&shared.store);
            shared.sockets.reconcile(shared, &shared.config());
        }
    }
}

/// A panic in one connection must not take the others with it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Never resolves without a limit.
async fn after(limit: Option<Duration>) {
    match limit {
        Some(limit) => tokio::time::sleep(limit).await,
        None => std::future::pending().await,
    }
}

/// Like `select!`, which would move both futures, and those of a request are large.
fn unless<T>(
    mut interruption: Pin<&mut (impl Future<Output = Trouble> + ?Sized)>,
    mut work: Pin<&mut impl Future<Output = Result<T, Trouble>>>,
) -> impl Future<Output = Result<T, Trouble>> {
    std::future::poll_fn(move |cx| match work.as_mut().poll(cx) {
        Poll::Pending => interruption.as_mut().poll(cx).map(Err),
        outcome => outcome,
    })
}

/// An idle timeout is an hour unless it is set, and zero is no limit.
fn idle_limit(setting: Option<Duration>) -> Option<Duration> {
    Some(setting.unwrap_or(Duration::from_secs(3600))).filter(|limit| !limit.is_zero())
}

fn happens(share: lateen_model::Fraction) -> bool {
    fastrand::u32(..1_000_000) < share.per_million()
}

/// The position of a random item.
fn by_weight<T>(items: &[T], weight: impl Fn(&T) -> u32) -> Option<usize> {
    let total: u64 = items.iter().map(|item| u64::from(weight(item))).sum();
    if items.len() < 2 || total == 0 {
        return items.first().map(|_| 0);
    }
    let mut left = fastrand::u64(..total);
    items.iter().position(|item| left.checked_sub(weight(item).into()).map(|rest| left = rest).is_none())
}
