//! The pods that the node's agent hands over. They stay served while that agent is away.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Result};
use lateen_proto::zds::{Ack, AddWorkload, Hello, Payload, Request, Response, VERSION};
use lateen_proxy::node::{Enrolment, PodName};
use tokio::task::JoinSet;

use super::packets::Packets;
use super::{Ambient, accounts::Account, names};
use crate::agent::Agent;
use crate::agent::backoff::Backoff;

/// Pods cannot start until it is back.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

struct Served {
    enrolment: Enrolment,
    _account: Arc<Account>,
    _name_servers: JoinSet<()>,
}

struct Pods<'a> {
    agent: &'a Arc<Agent>,
    ambient: &'a Ambient,
    by_uid: BTreeMap<String, Served>,
}

/// Never ends.
pub(super) async fn follow(agent: &Arc<Agent>, ambient: &Ambient, socket: &Path) {
    let (mut pods, mut backoff) = (Pods { agent, ambient, by_uid: BTreeMap::new() }, Backoff::default());
    let serve = async {
        let mut last_trouble = None;
        loop {
            let Err(error) = pods.converse(socket, &mut backoff).await;
            if last_trouble.replace(error.kind()) != Some(error.kind()) {
                tracing::warn!(%error, "no connection to the node's agent at {}", socket.display());
            }
            tokio::time::sleep(backoff.next(LONGEST_PAUSE)).await;
        }
    };
    // The agent gives new pods to the newest proxy that is connected, which must not be one that is leaving.
    let mut is_draining = ambient.is_draining.subscribe();
    tokio::select! {
        () = serve => {}
        _ = is_draining.wait_for(|it| *it) => {}
    }
    std::future::pending().await
}

impl Pods<'_> {
    async fn converse(&mut self, socket: &Path, backoff: &mut Backoff) -> io::Result<Infallible> {
        let packets = Packets::connect(socket)?;
        packets.send(&Hello { version: VERSION }).await?;
        let mut named = BTreeSet::new();
        loop {
            let (Request { payload }, namespace) = packets.receive().await?;
            let outcome = match payload {
                Some(Payload::Add(pod)) => {
                    named.insert(pod.uid.clone());
                    self.add(pod, namespace)
                }
                Some(Payload::Keep(pod)) => {
                    let is_served = self.by_uid.contains_key(&pod.uid);
                    named.insert(pod.uid);
                    is_served.then_some(()).context("this proxy does not have the pod")
                }
                Some(Payload::Delete(pod)) => {
                    named.remove(&pod.uid);
                    self.by_uid.remove(&pod.uid);
                    Ok(())
                }
                Some(Payload::SnapshotSent(())) => {
                    self.by_uid.retain(|uid, _| named.contains(uid));
                    tracing::info!(pods = self.by_uid.len(), "the node's agent has named its pods");
                    self.ambient.has_pods.store(true, Relaxed);
                    *backoff = Backoff::default();
                    Ok(())
                }
                None => None.context("this proxy does not know the request"),
            };
            let error = outcome.err().map(|error| format!("{error:#}"));
            error.iter().for_each(|error| tracing::warn!("{error}"));
            packets.send(&Response { ack: Some(Ack { error: error.unwrap_or_default() }) }).await?;
        }
    }

    fn add(&mut self, AddWorkload { uid, info }: AddWorkload, namespace: Option<OwnedFd>) -> Result<()> {
        let (info, namespace) =
            info.zip(namespace).context("a pod has come without its names or its network namespace")?;
        if self.by_uid.get(&uid).is_some_and(|known| known.enrolment.namespace().is(&namespace)) {
            return Ok(());
        }
        let account = Some(info.service_account.as_str()).filter(|it| !it.is_empty()).unwrap_or("default").into();
        let name = PodName { namespace: info.namespace.into(), name: info.name.into(), account };
        let account = self.ambient.accounts.get(self.agent, &name);
        let start = || {
            let enrolment = self.ambient.proxy.enrol(name.clone(), namespace, account.credentials.clone())?;
            let name_servers = names::serve(self.agent, &name, enrolment.namespace())?;
            io::Result::Ok(Served { enrolment, _account: account, _name_servers: name_servers })
        };
        let served = start().with_context(|| format!("cannot serve the pod {}/{}", name.namespace, name.name))?;
        tracing::info!("serving the pod {}/{}", name.namespace, name.name);
        self.by_uid.insert(uid, served);
        Ok(())
    }
}
