//! A pod that the proxy serves, and its listeners.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use lateen_model::{HBONE_PORT, Text};
use socket2::{SockRef, Type};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{OwnedSemaphorePermit, watch},
    time::timeout,
};

use super::{Namespace, Node, inbound, mesh::Workload, outbound};
use crate::{Identity, listen, lock, upstream::Tunnels};

const OUTBOUND_PORT: u16 = 15001;
const PLAINTEXT_PORT: u16 = 15006;
/// A connection that is relayed to one of these would come back to the proxy.
pub(super) const OWN_PORTS: [u16; 3] = [OUTBOUND_PORT, PLAINTEXT_PORT, HBONE_PORT];
/// A new pod's connections wait this long for the control plane to name it, and for its certificate.
const START_TIME: Duration = Duration::from_secs(10);
/// What the connections of a pod that has left the mesh have, to end by themselves.
const FAREWELL_TIME: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodName {
    pub namespace: Text,
    pub name: Text,
    pub account: Text,
}

/// The certificate of a pod's account, with a number that grows with each new one.
pub type Credentials = watch::Receiver<Option<(u64, Arc<Identity>)>>;

pub(super) struct Pod {
    pub(super) node: Arc<Node>,
    pub(super) name: PodName,
    pub(super) namespace: Namespace,
    pub(super) credentials: Credentials,
    pub(super) tunnels: Tunnels,
    is_released: watch::Sender<bool>,
}

/// The pod is served until this is dropped.
pub struct Enrolment(Arc<Pod>);

impl Enrolment {
    pub fn namespace(&self) -> &Namespace {
        &self.0.namespace
    }
}

impl Drop for Enrolment {
    fn drop(&mut self) {
        self.0.is_released.send_replace(true);
    }
}

impl Pod {
    pub(super) fn start(
        node: &Arc<Node>,
        name: PodName,
        namespace: Namespace,
        credentials: Credentials,
    ) -> io::Result<Enrolment> {
        let (tunnels, is_released) = Default::default();
        let pod = Arc::new(Self { node: node.clone(), name, namespace, credentials, tunnels, is_released });
        let _runtime = node.workers.enter();
        let mut listeners = Vec::new();
        for port in OWN_PORTS {
            let (v4, v6) = match port {
                OUTBOUND_PORT => (Ipv4Addr::LOCALHOST, Ipv6Addr::LOCALHOST),
                _ => (Ipv4Addr::UNSPECIFIED, Ipv6Addr::UNSPECIFIED),
            };
            let bind =
                |ip: IpAddr| TcpListener::from_std(pod.namespace.bind(SocketAddr::new(ip, port), Type::STREAM)?.into());
            let first = bind(v4.into())
                .map_err(|error| io::Error::new(error.kind(), format!("cannot listen on port {port}: {error}")));
            // Many pods have no IPv6.
            listeners.extend([first?].into_iter().chain(bind(v6.into())).map(|listener| (listener, port)));
        }
        for (listener, port) in listeners {
            tokio::spawn(pod.clone().accept(listener, port));
        }
        lock(&node.pods).push(Arc::downgrade(&pod));
        Ok(Enrolment(pod))
    }

    pub(super) fn is_enrolled(&self) -> bool {
        !*self.is_released.borrow()
    }

    /// Resolves when new connections are no longer this proxy's to take.
    pub(super) async fn closed(&self) {
        tokio::select! {
            () = becomes_true(&self.is_released) => {}
            () = becomes_true(&self.node.is_draining) => {}
        }
    }

    /// Resolves when the pod's open connections must end.
    pub(super) async fn gone(&self) {
        becomes_true(&self.is_released).await;
        Box::pin(tokio::time::sleep(FAREWELL_TIME)).await;
    }

    async fn accept(self: Arc<Self>, listener: TcpListener, port: u16) {
        let serve = async {
            loop {
                let accepted = listener.accept().await;
                match (accepted, self.node.room.clone().acquire_owned().await) {
                    (Ok((socket, source)), permit) => self.clone().spawn(socket, source, port, permit.ok()),
                    (Err(error), _) => {
                        tracing::warn!(%error, "cannot accept a connection in {}/{}", self.name.namespace, self.name.name);
                        tokio::time::sleep(listen::ACCEPT_PAUSE).await;
                    }
                }
            }
        };
        tokio::select! {
            biased;
            () = self.closed() => {}
            () = serve => {}
        }
        // Closing a listener resets the connections in its queue.
        while let Ok((socket, source)) = SockRef::from(&listener).accept() {
            let socket = socket.set_nonblocking(true).and_then(|()| TcpStream::from_std(socket.into()));
            if let (Ok(socket), Some(source)) = (socket, source.as_socket()) {
                self.clone().spawn(socket, source, port, None);
            }
        }
    }

    fn spawn(self: Arc<Self>, socket: TcpStream, source: SocketAddr, port: u16, permit: Option<OwnedSemaphorePermit>) {
        let Ok(destination) = listen::destination(&socket, source, (port != HBONE_PORT).then_some(false)) else {
            return;
        };
        // A tunnel that carries nothing does not hold up a drain.
        let held = (permit, (port != HBONE_PORT).then(|| self.node.open.clone()));
        tokio::spawn(async move {
            match port {
                OUTBOUND_PORT => outbound::serve(&self, socket.into(), source, destination).await,
                PLAINTEXT_PORT => inbound::serve_plaintext(&self, socket.into(), source, destination).await,
                _ => Box::pin(inbound::serve_tunnel(self, socket.into(), source)).await,
            }
            drop(held);
        });
    }

    /// What the control plane says of the pod.
    pub(super) async fn workload(&self) -> io::Result<Arc<Workload>> {
        let mut changes = self.node.rules_changed.subscribe();
        let known = async {
            loop {
                if let Some(workload) = self.node.mesh().own(&self.name) {
                    return workload.clone();
                }
                // It cannot fail, since the node has the sender.
                let _ = changes.changed().await;
            }
        };
        timeout(START_TIME, known).await.map_err(|_| io::Error::other("the control plane has not named the pod"))
    }

    pub(super) async fn identity(&self) -> io::Result<(u64, Arc<Identity>)> {
        let mut credentials = self.credentials.clone();
        let issued = timeout(START_TIME, credentials.wait_for(Option::is_some)).await;
        issued
            .ok()
            .and_then(|it| it.ok()?.clone())
            .ok_or_else(|| io::Error::other("the pod's account has no certificate"))
    }
}

async fn becomes_true(flag: &watch::Sender<bool>) {
    // It cannot fail while there is a sender.
    let _ = flag.subscribe().wait_for(|it| *it).await;
}
