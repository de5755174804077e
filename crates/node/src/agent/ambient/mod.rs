//! The node proxy in the agent's own process: its pods come by ZDS, and the mesh by the workload API.

mod accounts;
mod admin;
mod names;
mod packets;
mod workloads;
mod zds;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

pub(super) use admin::{answer, metrics};
use lateen_proxy::node::{NodeProxy, Options};
use tokio::sync::watch;
use tokio::task::JoinSet;
pub(super) use workloads::{subscriptions, take};

use super::native::{Host, LogFilter, room_for_connections};
use super::{Agent, Settings};

const IDLE_POLL: Duration = Duration::from_millis(100);

pub(super) struct Ambient {
    proxy: NodeProxy,
    accounts: accounts::Accounts,
    /// Whether it has had all the addresses, and all the policies.
    synced: watch::Sender<[bool; 2]>,
    has_pods: AtomicBool,
    is_draining: watch::Sender<bool>,
    log_filter: Box<dyn LogFilter>,
}

impl Ambient {
    pub(super) fn new(settings: &Settings, host: Host) -> Option<Self> {
        let (own, node) = (settings.native.as_ref()?, settings.node_proxy.as_ref()?);
        let options = Options {
            name: node.name.as_str().into(),
            network: node.network.as_str().into(),
            socket_mark: node.socket_mark,
            max_connections: room_for_connections(own),
            max_series: own.max_series.get() as usize,
            series_lifetime: own.series_lifetime,
        };
        let (accounts, synced, has_pods, is_draining) = Default::default();
        let proxy = NodeProxy::new(options, host.workers);
        Some(Self { proxy, accounts, synced, has_pods, is_draining, log_filter: host.log_filter })
    }

    pub(super) fn check_ready(&self) -> Result<(), &'static str> {
        match (*self.synced.borrow(), self.has_pods.load(Relaxed)) {
            ([true, true], true) => Ok(()),
            ([true, true], false) => Err("the node's agent has not named its pods yet"),
            _ => Err("the control plane has not sent the mesh yet"),
        }
    }

    pub(super) async fn drain_and_wait(&self, limit: Duration) {
        self.proxy.drain();
        self.is_draining.send_replace(true);
        tracing::info!(
            connections = self.proxy.open_connections(),
            ?limit,
            "keeping the open connections until they end"
        );
        let idle = async {
            // The first pause lets it take what its listeners have queued.
            tokio::time::sleep(IDLE_POLL).await;
            while self.proxy.open_connections() > 0 {
                tokio::time::sleep(IDLE_POLL).await;
            }
        };
        if tokio::time::timeout(limit, idle).await.is_err() {
            tracing::warn!(connections = self.proxy.open_connections(), "closing those that have outlasted the limit");
        }
    }
}

pub(super) fn start(agent: &Arc<Agent>, services: &mut JoinSet<()>) {
    let owned = agent.clone();
    services.spawn(async move {
        if let Some((ambient, settings)) = owned.ambient.as_ref().zip(owned.settings.node_proxy.as_ref()) {
            // A pod that is served earlier would send to the mesh's workloads as to strangers, in plaintext.
            let _ = ambient.synced.subscribe().wait_for(|synced| *synced == [true; 2]).await;
            zds::follow(&owned, ambient, &settings.agent_socket).await;
        }
    });
}
