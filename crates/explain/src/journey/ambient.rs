//! Ambient mode: the node proxies at either end, and the waypoint between them.

use std::net::SocketAddr;

use lateen_api::Text;
use lateen_compile::{Cx, inquiry, waypoint_surface};
use lateen_model::{
    Address, Binding, HBONE_PORT, Host, ServiceKey,
    access::Attempt,
    ambient::{Choice, Service, Workload},
    words::short_host,
};

use super::{
    Call, Journey, Log, Station, access,
    call::Tunnel,
    listener::listening,
    network::{Alike, UNKNOWN_ADDRESS},
};
use crate::{
    explanation::{End, Topic},
    phrases::some_of,
};

impl<'w> Journey<'w> {
    fn known(&self, cx: &Cx) -> &(Vec<Workload>, Vec<Service>) {
        self.known_to_nodes.get_or_init(|| inquiry::known_to_nodes(cx))
    }

    pub(super) fn leave_through_node(&self, cx: &Cx, log: &mut Log, station: &Station<'w>, call: Call) -> End {
        log.note(Topic::Hop, format!("Out through {}", station.name()));
        let ((workloads, services), dialled) = (self.known(cx), call.destination);
        let namespace = &station.running.workload.id.namespace;
        let workload = workloads.iter().find(|it| !it.host_network && it.addresses.contains(&dialled.ip()));
        let visible = services.iter().filter(|it| !it.private || it.key.namespace == *namespace);
        let fitting =
            visible.filter_map(|it| Some((it.addresses.iter().find(|block| block.contains(&dialled.ip()))?, it)));
        let fitting = fitting.filter(|(block, _)| workload.is_none() || block.prefix_len() == block.max_prefix_len());
        let best = fitting.max_by_key(|(block, it)| (block.prefix_len(), it.key.namespace == *namespace, it.canonical));
        let service = best.map(|(_, service)| service);

        if let Some(waypoint) = service.map_or(workload.and_then(|it| it.waypoint.as_ref()), |it| it.waypoint.as_ref())
        {
            log.note(Topic::Route, format!("the destination has the waypoint {}", short_host(waypoint.host.as_str())));
            return self.to_members(cx, log, station, (waypoint, HBONE_PORT), Some(dialled), call);
        }
        if let Some(service) = service.filter(|it| it.choice != Choice::Dialled) {
            log.note(
                Topic::Route,
                format!(
                    "it is for {}, which has no waypoint, so no route applies",
                    short_host(service.key.host.as_str())
                ),
            );
            return self.to_members(cx, log, station, (&service.key, dialled.port()), None, call);
        }
        let is_tunnelled = workload.is_some_and(|it| it.tunnel.is_some());
        let call = with_tunnel(log, station, is_tunnelled.then_some(dialled), call);
        if workload.is_some() { self.arrive(cx, log, call, Vec::new()) } else { self.cross_network(cx, log, call) }
    }

    /// `asked` is what a waypoint is asked for.
    fn to_members(
        &self,
        cx: &Cx,
        log: &mut Log,
        station: &Station<'w>,
        (key, port): (&ServiceKey, u16),
        asked: Option<SocketAddr>,
        call: Call,
    ) -> End {
        let (workloads, services) = self.known(cx);
        let service = services.iter().find(|it| it.key == *key);
        let caller = workloads.iter().find(|it| {
            (&it.namespace, &it.name) == (&station.running.workload.id.namespace, &station.running.workload.id.name)
        });
        let members = workloads.iter().filter(|it| it.ready || service.is_some_and(|it| it.includes_unready));
        let mut members: Vec<_> = members.filter_map(|it| Some((it, *it.services.get(key)?.get(&port)?))).collect();
        let choice = service.map_or(Choice::Any, |it| it.choice);
        let nearness = |member: &Workload| caller.map_or(0, |caller| choice.nearness(caller, member));
        let nearest = members.iter().map(|(it, _)| nearness(it)).max().max((choice == Choice::OnlyNode).then_some(1));
        members.retain(|(it, _)| Some(nearness(it)) == nearest);
        if members.is_empty() {
            log.note(Topic::Endpoints, format!("none is ready for port {port}"));
            return call.is_cut(station.name(), false);
        }
        log.note(
            Topic::Endpoints,
            some_of(
                &members.iter().map(|(it, port)| format!("{}/{}:{port}", it.namespace, it.name)).collect::<Vec<_>>(),
            ),
        );
        let endpoints = members.into_iter().filter_map(|(it, port)| {
            let own = it.addresses.iter().min_by_key(|ip| ip.is_ipv4() != call.destination.is_ipv4());
            let address =
                own.copied().map(Address::Ip).or(it.hostname.clone().map(|host: Host| Address::Name(host)))?;
            Some((f64::from(it.weight), address, port, it.tunnel.is_some()))
        });
        log.fork(self.group(endpoints), |log, way: Alike<bool>| {
            let own = SocketAddr::new(way.address.ip().unwrap_or(UNKNOWN_ADDRESS), way.port);
            let call = with_tunnel(log, station, asked.or(way.detail.then_some(own)), call.clone());
            self.dial(cx, log, way, call)
        })
    }

    pub(super) fn enter_through_node(&self, cx: &Cx, log: &mut Log, station: &Station<'w>, mut call: Call) -> End {
        log.note(Topic::Hop, format!("In through {}", station.name()));
        let peer = end_tunnel(log, &mut call);
        let rules = inquiry::node_access(cx, &station.running.workload.id);
        let decide = |attempt: &Attempt| access::decide(log, &rules, attempt);
        match access::with_attempt((peer.as_deref(), None), &call, call.source, None, decide) {
            true => self.deliver(log, Some(station), call),
            false => call.is_cut(station.name(), true),
        }
    }

    pub(super) fn enter_waypoint(&self, cx: &Cx, log: &mut Log, station: &Station<'w>, mut call: Call) -> End {
        cx.about(station.running.proxy.clone(), |cx| {
            self.begin_hop(cx, log, station, format!("Through {}", station.name()));
            let (peer, surface) = (end_tunnel(log, &mut call), cx.get(waypoint_surface, &()));
            let listener = listening(surface.all_listeners().map(|it| &**it), Binding::Virtual, call.destination);
            let Some(listener) = listener.filter(|_| peer.is_some()) else {
                log.note(Topic::Listener, format!("it takes no tunnel to {}", call.destination));
                return call.is_cut(station.name(), false);
            };
            self.admit(cx, log, station, (&surface, listener), peer, call)
        })
    }
}

/// Without a `destination`, the call goes as it is.
pub(super) fn with_tunnel(log: &mut Log, station: &Station, destination: Option<SocketAddr>, call: Call) -> Call {
    log.note(
        Topic::Tls,
        if destination.is_some() {
            "mutual TLS, in a tunnel"
        } else {
            "it adds none, since the other end takes no tunnel"
        },
    );
    let tunnel =
        destination.zip(station.running.identity.clone()).map(|(destination, peer)| Tunnel { peer, destination });
    Call { tunnel, ..call }
}

/// Gives the caller's identity.
fn end_tunnel(log: &mut Log, call: &mut Call) -> Option<Text> {
    let Tunnel { peer, destination } = call.tunnel.take()?;
    log.note(Topic::Tls, format!("it ends the tunnel; the caller is {peer}"));
    (call.destination, call.was_mutual) = (destination, true);
    Some(peer)
}
