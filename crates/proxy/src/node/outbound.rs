//! A connection that a pod makes.

use std::{
    io,
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use ::http::HeaderMap;
use lateen_model::{Families, Host};

use super::{
    mesh::{Way, Workload},
    pod::Pod,
    report::{Report, Side},
};
use crate::{
    io::Pipe,
    telemetry::{Peer, baggage_header},
    upstream::{Far, Passage},
};

pub(super) const CONNECT_TIME: Duration = Duration::from_secs(10);
const NAME_LIFETIME: Duration = Duration::from_secs(30);

pub(super) async fn serve(pod: &Pod, caller: Pipe, source: SocketAddr, destination: SocketAddr) {
    let mut report = Box::new(Report::new(Side::Source, source, destination));
    match Box::pin(open(pod, &mut report)).await {
        Ok(upstream) => report.relay(pod, caller, upstream, std::future::pending()).await,
        Err(error) => {
            report.fail(pod, &error);
            caller.reset();
        }
    }
}

async fn open(pod: &Pod, report: &mut Report) -> io::Result<Pipe> {
    let dialled = report.destination;
    if dialled.ip().is_loopback() {
        return Err(io::Error::other("it has dialled the proxy itself"));
    }
    let caller = report.caller.insert(pod.workload().await?).clone();
    let (service, way) = pod.node.mesh().way(&caller, dialled);
    report.service = service;
    let Way { workload, port, tunnel } = way.map_err(io::Error::other)?;
    report.callee.clone_from(&workload);
    let connect = async {
        let address = match &workload {
            Some(workload) => address_of(pod, workload, dialled.ip()).await?,
            None => dialled.ip(),
        };
        let Some(tunnel) = tunnel else { return pod.namespace.connect(SocketAddr::new(address, port), None).await };
        let (trust, identity) = pod.identity().await?;
        (report.own_identity, report.peer) = (Some(caller.identity()), tunnel.identities.first().cloned());
        let introduction =
            baggage_header(&Peer { workload: caller.kind.described.clone(), pod: pod.name.name.clone() });
        let passage = Passage {
            far: &Far { address, identities: tunnel.identities },
            destination: if tunnel.is_waypoint { dialled } else { SocketAddr::new(address, port) },
            headers: HeaderMap::from_iter(introduction),
            trust,
        };
        pod.tunnels.open(passage, &*identity, |far| pod.namespace.connect(far, None)).await
    };
    tokio::time::timeout(CONNECT_TIME, connect).await?
}

/// In the family that was dialled, if it has one.
async fn address_of(pod: &Pod, workload: &Workload, dialled: IpAddr) -> io::Result<IpAddr> {
    let host = &workload.kind.hostname;
    let mut addresses = workload.addresses.to_vec();
    if addresses.is_empty() && !host.is_empty() {
        addresses = pod.node.resolver.resolve(&Host::new(host), Families::Both, NAME_LIFETIME).await;
        fastrand::shuffle(&mut addresses);
    }
    let best = addresses.into_iter().min_by_key(|it| (*it != dialled, it.is_ipv4() != dialled.is_ipv4()));
    best.ok_or_else(|| {
        io::Error::other(format!("{} has no address", if host.is_empty() { &workload.name } else { host.as_str() }))
    })
}
