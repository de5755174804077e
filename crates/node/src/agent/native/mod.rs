//! The native proxy in the agent's own process, in Envoy's place.

mod admin;
mod memory;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use lateen_model::{HBONE_PORT, Text};
use lateen_proxy::{Identity, Options, Proxy};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::runtime::Handle;

pub(super) use admin::{answer, answer_logging, tap};
pub(super) use memory::release_after_start;

use super::identity::Holder;
use super::{Agent, Role, Settings, settings};

/// For logs, certificates, the control plane and probes.
const SPARE_DESCRIPTORS: u64 = 256;
const IDLE_POLL: Duration = Duration::from_millis(100);
/// How long a proxy that is leaving waits for its collectors.
const EXPORT_GRACE: Duration = Duration::from_secs(2);

/// What the program lends the proxy.
pub struct Host {
    /// The runtime that handles traffic.
    pub workers: Handle,
    pub log_filter: Box<dyn LogFilter>,
}

pub trait LogFilter: Send + Sync {
    fn get(&self) -> String;
    fn set(&self, directives: &str) -> Result<()>;
}

pub(super) struct Native {
    pub(super) proxy: Proxy,
    /// Of the pieces that the proxy holds, so that a new stream sends only what has changed.
    pub(super) versions: Mutex<BTreeMap<Text, Text>>,
    log_filter: Box<dyn LogFilter>,
}

impl Native {
    pub(super) fn new(settings: &Settings, host: Host) -> Option<Self> {
        let own = settings.native.as_ref()?;
        let options = Options {
            addresses: settings.pod.ips.clone(),
            hbone_port: (settings.role == Role::Sidecar).then_some(HBONE_PORT),
            system_roots: settings.system_roots.clone(),
            socket_mark: own.socket_mark,
            max_connections: room_for_connections(own),
            unused_piece_lifetime: own.unused_lifetime,
            pod_name: settings.pod.name.as_str().into(),
            node_id: settings.node["id"].as_str().unwrap_or_default().into(),
            istio_version: settings.node["metadata"]["ISTIO_VERSION"].as_str().unwrap_or_default().into(),
            max_series: own.max_series.get() as usize,
            series_lifetime: own.series_lifetime,
        };
        Some(Self { proxy: Proxy::new(options, host.workers), versions: Mutex::default(), log_filter: host.log_filter })
    }

    pub(super) async fn flush_telemetry(&self) {
        self.proxy.flush_logs();
        let _ = tokio::time::timeout(EXPORT_GRACE, self.proxy.flush_exports()).await;
    }

    pub(super) async fn drain_and_wait(&self, settings: &Settings) {
        self.proxy.drain();
        if !settings.envoy.exits_when_idle {
            return tokio::time::sleep(settings.proxy.termination_drain_duration).await;
        }
        tokio::time::sleep(settings.envoy.minimum_drain).await;
        while self.proxy.open_connections() > 0 {
            tokio::time::sleep(IDLE_POLL).await;
        }
    }
}

/// It first takes all the descriptors that it may have.
pub(super) fn room_for_connections(settings: &settings::Native) -> usize {
    let descriptors = getrlimit(Resource::Nofile).maximum;
    // If this fails, accepting pauses at the lower limit.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: descriptors, maximum: descriptors });
    // Each caller may need a connection to an upstream too.
    let room = descriptors.map_or(u64::MAX, |limit| (limit.saturating_sub(SPARE_DESCRIPTORS) / 2).max(1));
    room.min(settings.max_connections.get().into()) as usize
}

/// Gives the proxy each new certificate and trust bundle.
pub(super) async fn pass_identity(agent: Arc<Agent>, proxy: Proxy, holder: Holder) {
    let mut changes = agent.store.changes();
    loop {
        let current = changes.borrow_and_update().clone();
        if let Some(current) = current {
            let (certificate, roots) = (&current.certificate, current.roots_pem(&agent.settings));
            match Identity::from_pem(certificate.chain_pem.as_bytes(), certificate.key_pem.as_bytes(), roots.as_bytes())
            {
                Ok(identity) => {
                    proxy.set_identity(identity);
                    holder.uses(current.generation);
                }
                Err(error) => tracing::warn!("cannot use the workload's certificate: {error}"),
            }
        }
        // It cannot fail, since the agent has the sender.
        let _ = changes.changed().await;
    }
}
