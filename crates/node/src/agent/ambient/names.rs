//! A pod's name server, which answers for the mesh's services.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use lateen_proxy::node::{Namespace, PodName};
use socket2::{Domain, Socket, Type};
use tokio::net::{TcpListener, UdpSocket};
use tokio::task::JoinSet;

use crate::agent::Agent;
use crate::agent::dns::{self, Found, Scope};
use crate::agent::settings::Dns;

const PORT: u16 = 15053;

struct PodScope {
    agent: Arc<Agent>,
    namespace: String,
    /// The pod's first search domain, after a dot.
    search_suffix: String,
    sockets: Namespace,
}

impl Scope for PodScope {
    fn settings(&self) -> Option<&Dns> {
        Some(&self.agent.settings.node_proxy.as_ref()?.dns)
    }

    fn find<'n>(&self, name: &'n str) -> Option<Found<'n>> {
        let proxy = &self.agent.ambient.as_ref()?.proxy;
        dns::find(name, Some(&self.search_suffix), |host| proxy.addresses_of(host, &self.namespace))
    }

    /// From within the pod, so that its network policies hold.
    fn socket(&self, domain: Domain, kind: Type) -> io::Result<Socket> {
        self.sockets.socket(domain, kind)
    }
}

pub(super) fn serve(agent: &Arc<Agent>, pod: &PodName, sockets: &Namespace) -> io::Result<JoinSet<()>> {
    let services_domain = agent.settings.domain.split_once('.').map_or("", |(_, rest)| rest);
    let search_suffix = format!(".{}.{services_domain}", pod.namespace);
    let scope = Arc::new(PodScope {
        agent: agent.clone(),
        namespace: pod.namespace.to_string(),
        search_suffix,
        sockets: sockets.clone(),
    });
    let bind = |ip: IpAddr| {
        let bind = |kind| sockets.bind(SocketAddr::new(ip, PORT), kind);
        io::Result::Ok((
            UdpSocket::from_std(bind(Type::DGRAM)?.into())?,
            TcpListener::from_std(bind(Type::STREAM)?.into())?,
        ))
    };
    let mut tasks = JoinSet::new();
    // Many pods have no IPv6.
    for (udp, tcp) in [bind(Ipv4Addr::LOCALHOST.into())?].into_iter().chain(bind(Ipv6Addr::LOCALHOST.into())) {
        dns::serve(scope.clone(), udp, tcp, &mut tasks);
    }
    Ok(tasks)
}
