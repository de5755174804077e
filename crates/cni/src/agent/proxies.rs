//! The node's proxies, over ZDS. There are two during an upgrade: the newer gets new pods, and both hear of removals.

use std::collections::BTreeMap;
use std::os::fd::BorrowedFd;

use anyhow::{Context, Result, anyhow, ensure};
use lateen_proto::zds::{self, AddWorkload, DeleteWorkload, Hello, KeepWorkload, Payload, Response, WorkloadInfo};
use prost::Message;

use super::networks::Network;
use crate::packets::Link;

#[derive(Clone, Copy)]
pub(super) struct Workload<'a> {
    pub(super) uid: &'a str,
    pub(super) info: &'a WorkloadInfo,
    pub(super) network: &'a Network,
}

pub(super) struct Proxy {
    link: Link,
    /// The namespace in which it serves each pod.
    serves: BTreeMap<String, u64>,
    /// A late answer would be taken for that of the next request.
    is_broken: bool,
}

impl Proxy {
    pub(super) fn greet(link: Link) -> Result<Self> {
        let Hello { version } = Hello::decode(&link.receive()?.0[..])?;
        ensure!(version == zds::VERSION, "it speaks version {version} of ZDS");
        Ok(Self { link, serves: BTreeMap::new(), is_broken: false })
    }

    fn call(&mut self, payload: Payload, network: Option<BorrowedFd<'_>>) -> Result<()> {
        ensure!(!self.is_broken, "the node's proxy has gone");
        let exchange = || -> Result<_> {
            self.link.send(&zds::Request { payload: Some(payload) }.encode_to_vec(), network)?;
            Response::decode(&self.link.receive()?.0[..])?.ack.ok_or_else(|| anyhow!("its answer is empty"))
        };
        let ack = exchange().inspect_err(|_| self.is_broken = true).context("the node's proxy does not answer")?;
        ensure!(ack.error.is_empty(), "the node's proxy refuses: {}", ack.error);
        Ok(())
    }

    fn add(&mut self, Workload { uid, info, network }: Workload<'_>) -> Result<()> {
        if self.serves.get(uid) != Some(&network.inode) {
            let workload = AddWorkload { uid: uid.into(), info: Some(info.clone()) };
            self.call(Payload::Add(workload), Some(network.descriptor()))?;
            self.serves.insert(uid.into(), network.inode);
        }
        Ok(())
    }
}

/// The oldest first.
#[derive(Default)]
pub(super) struct Proxies(Vec<Proxy>);

impl Proxies {
    /// Sends the snapshot. `kept` are the pods that the proxy may have, and whose namespaces the agent has not found.
    pub(super) fn admit<'a>(
        &mut self,
        mut proxy: Proxy,
        workloads: impl Iterator<Item = Workload<'a>>,
        kept: impl Iterator<Item = &'a String>,
    ) -> Result<()> {
        for workload in workloads {
            // A refusal concerns one pod, which is offered again.
            let _ = proxy.add(workload);
        }
        for uid in kept {
            let _ = proxy.call(Payload::Keep(KeepWorkload { uid: uid.clone() }), None);
        }
        proxy.call(Payload::SnapshotSent(()), None)?;
        self.0.push(proxy);
        Ok(())
    }

    /// Returns once the newest proxy listens in the pod.
    pub(super) fn add(&mut self, workload: Workload<'_>) -> Result<()> {
        self.newest()?.add(workload)
    }

    pub(super) fn newest(&mut self) -> Result<&mut Proxy> {
        self.0.retain(|proxy| !proxy.is_broken && proxy.link.is_idle());
        self.0.last_mut().context("no proxy runs on this node")
    }

    pub(super) fn delete(&mut self, uid: &str) {
        for proxy in &mut self.0 {
            proxy.serves.remove(uid);
            // One that does not answer is dropped, and learns of it from its next snapshot.
            let _ = proxy.call(Payload::Delete(DeleteWorkload { uid: uid.into() }), None);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::thread::{self, JoinHandle};
    use std::time::Duration;

    use super::*;
    use crate::packets::Listener;

    /// A proxy that refuses the pod `bad`, leaves after some requests, and returns them.
    fn proxy(requests: usize) -> (Proxy, JoinHandle<Vec<String>>) {
        let (folder, patience) = (tempfile::tempdir().unwrap(), Duration::from_secs(60));
        let listener = Listener::bind(&folder.path().join("zds")).unwrap();
        let link = Link::connect(&folder.path().join("zds"), patience).unwrap();
        link.send(&Hello { version: zds::VERSION }.encode_to_vec(), None).unwrap();
        let serve = move |_| {
            let (packet, network) = link.receive().unwrap();
            let heard = match (zds::Request::decode(&packet[..]).unwrap().payload.unwrap(), network) {
                (Payload::Add(it), Some(_)) => format!("add {}", it.uid),
                (Payload::Keep(it), None) => format!("keep {}", it.uid),
                (Payload::Delete(it), None) => format!("delete {}", it.uid),
                (Payload::SnapshotSent(()), None) => "sent".into(),
                other => panic!("{other:?}"),
            };
            let error = if heard == "add bad" { "no" } else { "" }.into();
            link.send(&Response { ack: Some(zds::Ack { error }) }.encode_to_vec(), None).unwrap();
            heard
        };
        let heard = thread::spawn(move || (0..requests).map(serve).collect());
        (Proxy::greet(listener.accept(patience).unwrap()).unwrap(), heard)
    }

    #[test]
    fn the_newest_proxy_gets_pods_and_an_older_one_takes_over_when_it_goes() {
        let (info, network) = (WorkloadInfo::default(), Network::new(tempfile::tempfile().unwrap()).unwrap());
        let pod = |uid| Workload { uid, info: &info, network: &network };
        let ((old, old_heard), (new, new_heard), mut proxies) = (proxy(6), proxy(4), Proxies::default());
        assert!(proxies.add(pod("a")).is_err());
        proxies.admit(old, ["a", "bad"].map(pod).into_iter(), ["k".to_owned()].iter()).unwrap();
        proxies.admit(new, [pod("a")].into_iter(), [].iter()).unwrap();
        ["a", "b"].into_iter().for_each(|uid| proxies.add(pod(uid)).unwrap());
        proxies.delete("a");
        assert_eq!(new_heard.join().unwrap(), ["add a", "sent", "add b", "delete a"]);
        proxies.add(pod("b")).unwrap();
        assert_eq!(old_heard.join().unwrap(), ["add a", "add bad", "keep k", "sent", "delete a", "add b"]);
    }
}
