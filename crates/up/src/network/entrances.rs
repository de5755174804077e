//! Publishing gateways on the host's loopback.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::Member;
use super::relay::{accept_each, relay};
use crate::console::say;
use crate::plan::Entrance;

/// Only root may listen below this.
const FIRST_FREE_PORT: u16 = 1024;
/// Makes 8080 of 80, and 8443 of 443.
const LOW_PORT_OFFSET: u16 = 8000;

pub(super) struct Entrances {
    host: Handle,
    open: BTreeMap<Entrance, Published>,
}

struct Published {
    url: String,
    /// The gateway's ready pods.
    targets: watch::Sender<Vec<SocketAddr>>,
    task: JoinHandle<()>,
}

/// On its loopback, and on any port if that one is taken.
pub(crate) async fn listen_on_host(host: &Handle, preferred: u16) -> io::Result<TcpListener> {
    let bind = async move {
        match TcpListener::bind((Ipv4Addr::LOCALHOST, preferred)).await {
            Err(_) => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await,
            listener => listener,
        }
    };
    host.spawn(bind).await?
}

impl Entrances {
    pub(super) fn new(host: Handle) -> Self {
        Self { host, open: BTreeMap::new() }
    }

    pub(super) fn urls(&self) -> Vec<String> {
        self.open.values().map(|published| published.url.clone()).collect()
    }

    pub(super) async fn update(&mut self, wanted: &BTreeSet<Entrance>, members: &[Member<'_>]) -> Result<()> {
        for (_, Published { task, .. }) in self.open.extract_if(.., |entrance, _| !wanted.contains(entrance)) {
            task.abort();
            // Its port may be wanted again at once.
            let _ = task.await;
        }
        for entrance in wanted {
            if !self.open.contains_key(entrance) {
                let published = self.publish(entrance).await;
                let published =
                    published.with_context(|| format!("cannot publish the gateway {}", entrance.gateway))?;
                say(format_args!("{}, port {}, is at {}", entrance.gateway, entrance.port, published.url));
                self.open.insert(entrance.clone(), published);
            }
        }
        for (Entrance { gateway, target, .. }, published) in &self.open {
            let own = members.iter().filter(|member| member.is_ready && member.pod.workload_name() == *gateway);
            published.targets.send_replace(own.map(|member| (member.address, *target).into()).collect());
        }
        Ok(())
    }

    async fn publish(&self, entrance: &Entrance) -> io::Result<Published> {
        let preferred = entrance.port + if entrance.port < FIRST_FREE_PORT { LOW_PORT_OFFSET } else { 0 };
        let listener = listen_on_host(&self.host, preferred).await?;
        let url = format!("{}://localhost:{}", entrance.scheme, listener.local_addr()?.port());
        let (targets, current) = watch::channel(Vec::new());
        let carry = move |(client, _): (TcpStream, _)| {
            let target = fastrand::choice(current.borrow().iter()).copied();
            async move { relay(client, target.ok_or(io::ErrorKind::HostUnreachable)?).await }
        };
        let task = tokio::spawn(async move { accept_each(|| listener.accept(), carry).await });
        Ok(Published { url, targets, task })
    }
}
