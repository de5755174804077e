//! Between proxies: names, Services' addresses, and what takes a connection at a pod.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use lateen_api::Text;
use lateen_compile::{Cx, Role, inquiry};
use lateen_model::{
    Address, UpstreamId,
    evaluate::{Announced, Opening},
    words::short_host,
};

use super::{Call, Hello, Journey, Layer, Log, MAX_HOPS, MAX_VISITS, Station};
use crate::{
    explanation::{Delivery, Doubt, End, Fate, Topic},
    phrases::some_of,
    world::{Capture, Workload},
};

/// Stands for the address of a name outside the cluster. It is from a range that is kept for documentation.
pub(super) const UNKNOWN_ADDRESS: IpAddr = IpAddr::V4(Ipv4Addr::new(192, 0, 2, 1));
const NETWORK: Text = Text::new_static("the network");

/// Endpoints that are treated alike, of which the first is followed.
pub(super) struct Alike<T> {
    pub(super) address: Address,
    pub(super) port: u16,
    pub(super) detail: T,
    pub(super) pods: Vec<Text>,
}

impl<'w> Journey<'w> {
    /// As the proxy that `cx` is about would. Of a dual-stack answer, a client uses the first family.
    pub(super) fn look_up(&self, cx: &Cx, log: &mut Log, name: &str) -> (Vec<IpAddr>, inquiry::Resolved) {
        let found = inquiry::resolve(cx, name);
        let given = [name, found.host.as_str()].into_iter().find_map(|name| self.addresses.get(name));
        if let Some(address) = name.parse().ok().or(given.copied()) {
            return (vec![address], found);
        }
        let mut addresses = found.addresses.clone();
        addresses.retain(|it| Some(it.is_ipv4()) == found.addresses.first().map(IpAddr::is_ipv4));
        addresses.sort();
        addresses.dedup();
        if let Some((service, origin)) = &found.service {
            let text = match &addresses[..] {
                [] => format!("{name} is the service {}, whose address is not the mesh's to give", service.host),
                some => format!("{name} is {}, at {}", found.host, some_of(some)),
            };
            log.cite(Topic::Name, text, Some(origin));
        }
        (addresses, found)
    }

    pub(super) fn group<T: PartialEq>(
        &self,
        endpoints: impl IntoIterator<Item = (f64, Address, u16, T)>,
    ) -> Vec<(f64, Alike<T>)> {
        let workload = |address: &Address| self.world.workload_at(address.ip()?);
        // A gateway's place decides where it sends the call next.
        let are_alike = |a: &Workload, b: &Workload| {
            (&a.id.namespace, &a.owner, &a.labels) == (&b.id.namespace, &b.owner, &b.labels)
                && (a.node == b.node || !lateen_survey::is_gateway(a.meta()))
        };
        let mut groups = Vec::<(f64, Alike<T>)>::new();
        for (share, address, port, detail) in endpoints {
            let own = workload(&address);
            let pods = Vec::from_iter(own.map(Workload::name));
            let same = groups.iter_mut().find(|(_, it)| {
                (it.port, &it.detail) == (port, &detail)
                    && own.zip(workload(&it.address)).is_some_and(|(a, b)| are_alike(a, b))
            });
            match same {
                Some((total, group)) => {
                    *total += share;
                    group.pods.extend(pods);
                }
                None => groups.push((share, Alike { address, port, detail, pods })),
            }
        }
        groups
    }

    /// From an application, through its sidecar if it has one.
    pub(super) fn leave(&self, cx: &Cx, log: &mut Log, station: &Station<'w>, call: Call) -> End {
        let (workload, to) = (station.running.workload, call.destination);
        let is_local = to.ip().is_loopback() || workload.addresses.contains(&to.ip());
        let has_sidecar = station.running.role == Some(Role::Sidecar);
        let is_captured = !is_local && Capture(&workload.meta().annotations).takes_outbound(to);
        if has_sidecar && let Some(end) = self.go_out(cx, log, station, &call, is_captured) {
            return end;
        }
        if is_local {
            log.note(Topic::Network, "the call stays within the pod");
            return self.deliver(log, Some(station), call);
        }
        if workload.is_ambient {
            return self.leave_through_node(cx, log, station, call);
        }
        log.note(
            Topic::Network,
            if has_sidecar { "the pod's capture rules leave this connection out" } else { "it has no sidecar" },
        );
        self.cross_network(cx, log, call)
    }

    pub(super) fn cross_network(&self, cx: &Cx, log: &mut Log, call: Call) -> End {
        let (address, port) = (call.destination.ip(), call.destination.port());
        let Some(service) = self.world.service_at(address) else { return self.arrive(cx, log, call, Vec::new()) };
        let backends = inquiry::backends(cx, service, port).into_iter().filter_map(|(addresses, target)| {
            let same_family =
                addresses.into_iter().find(|it| it.ip().is_some_and(|ip| ip.is_ipv4() == address.is_ipv4()));
            Some((1.0, same_family?, target, ()))
        });
        let groups = self.group(backends);
        if groups.is_empty() {
            log.note(Topic::Network, format!("the {service} has no ready endpoint for port {port}"));
            return call.is_cut(NETWORK, false);
        }
        log.note(Topic::Network, format!("Kubernetes sends it to an endpoint of the {service}"));
        log.fork(groups, |log, Alike { address, port, pods, .. }| {
            let destination = SocketAddr::new(address.ip().unwrap_or(UNKNOWN_ADDRESS), port);
            self.arrive(cx, log, Call { destination, ..call.clone() }, pods)
        })
    }

    /// `pods` are those that the one at the call's destination stands for, if it stands for any others.
    pub(super) fn arrive(&self, cx: &Cx, log: &mut Log, mut call: Call, pods: Vec<Text>) -> End {
        (call.hops, call.was_mutual) = (call.hops + 1, false);
        self.visits.set(self.visits.get() + 1);
        if call.hops > MAX_HOPS || self.visits.get() > MAX_VISITS {
            log.note(Topic::Network, "the routes form a loop");
            return call.is_cut(NETWORK, false);
        }
        let Some(workload) = self.world.workload_at(call.destination.ip()) else {
            return self.deliver(log, None, call);
        };
        let station =
            Station { running: workload.running(cx), pods: if pods.is_empty() { vec![workload.name()] } else { pods } };
        let is_captured = Capture(&workload.meta().annotations).takes_inbound(call.destination.port());
        // To a sidecar, a tunnel is one more kind of the mesh's mutual TLS.
        if let Some(tunnel) = call.tunnel.take_if(|_| station.running.role == Some(Role::Sidecar)) {
            let announced = if call.opening() == Opening::Http { Announced::Http } else { Announced::Tcp };
            call.layers.push(Layer::Tls(Box::new(Hello {
                announced: Some(announced),
                certificate: Some(Some(tunnel.peer)),
                ..Hello::default()
            })));
        }
        match station.running.role {
            Some(Role::Gateway) => self.enter_gateway(cx, log, &station, call),
            Some(Role::Sidecar) => self.come_in(cx, log, &station, call, is_captured),
            Some(Role::Grpc) => self.reach_grpc_server(cx, log, &station, call),
            Some(Role::Waypoint) => self.enter_waypoint(cx, log, &station, call),
            None if workload.is_ambient => self.enter_through_node(cx, log, &station, call),
            Some(Role::Node) | None => self.deliver(log, Some(&station), call),
        }
    }

    /// To an application, in the cluster or outside it.
    pub(super) fn deliver(&self, log: &mut Log, station: Option<&Station>, call: Call) -> End {
        let (address, port) = (call.destination.ip(), call.destination.port());
        let outside =
            || call.outside_name.clone().filter(|_| address == UNKNOWN_ADDRESS).unwrap_or(address.to_string().into());
        let to = station.map_or_else(outside, |it| it.running.workload.owner_name());
        let pods = station.map(|it| it.pods.clone()).unwrap_or_default();
        let place = match &pods[..] {
            [] => ", outside the cluster".into(),
            [only] if *only == to => String::new(),
            some => format!(" ({})", some_of(some)),
        };
        log.note(Topic::Hop, format!("At {to}{place}, port {port}"));
        let hello =
            call.layers.iter().rev().find_map(|layer| if let Layer::Tls(hello) = layer { Some(hello) } else { None });
        if let Some(hello) = hello {
            if hello.announced.is_some() && station.is_some() {
                log.note(Topic::Tls, "no proxy takes this port, and an application cannot answer the mesh's handshake");
                return call.is_cut(to, false);
            } else if hello.announced.is_some() {
                log.doubt(Doubt::Certificate, "only a proxy of the mesh can answer this handshake", None);
            } else if hello.verification.is_some() {
                log.doubt(Doubt::Certificate, "the server's certificate must pass the proxy's checks", None);
            }
        }
        let (service, subset) = match &call.upstream {
            Some(UpstreamId::Outbound { host, subset, .. } | UpstreamId::Relay { host, subset, .. }) => {
                (Some(short_host(host.as_str()).into()), Some(subset.clone()).filter(|it| !it.is_empty()))
            }
            _ => (None, None),
        };
        let (host, path) = call.request.as_ref().map(|it| (it.authority.clone(), it.target.clone())).unzip();
        if let Some(request) = &call.request {
            log.note(
                Topic::Network,
                format!("it gets {} {}, for the host {}", request.method, request.target, request.authority),
            );
        }
        let (mutual_tls, tls) = (call.was_mutual, hello.is_some());
        End::Fate(Fate::Delivered(Delivery { to, pods, port, service, subset, mutual_tls, tls, host, path }))
    }
}
