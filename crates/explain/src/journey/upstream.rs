//! From a proxy to the endpoints of an upstream.

use std::{net::SocketAddr, sync::Arc};

use lateen_api::Text;
use lateen_compile::{
    Cx, Slot, built_in_upstreams, destinations, endpoints, inbound, locality, own_deployment, scope, upstream,
    workload_upstreams,
};
use lateen_model::{
    Address, Balancer, Discovery, Endpoints, Host, KeyPair, Tunnel, Upstream, UpstreamId, UpstreamTls,
    evaluate::{Announced, Callers, Weighted, shares},
};

use super::{
    Call, Hello, Journey, Layer, Log, Station,
    ambient::with_tunnel,
    network::{Alike, UNKNOWN_ADDRESS},
};
use crate::{
    explanation::{End, Topic},
    phrases::{self, counted, some_of},
};

/// What a route or chain asks of its upstream.
pub(super) struct Wish<'a> {
    pub(super) id: &'a UpstreamId,
    pub(super) announced: Announced,
    /// The host and port that the call names.
    pub(super) host: Option<Text>,
    pub(super) port: u16,
    pub(super) tunnel: Option<&'a Tunnel>,
    /// The answer to a request if there is no such upstream.
    pub(super) missing_status: Option<u16>,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Takes {
    mutual_tls: bool,
    /// With what it is asked for, if not the endpoint itself.
    tunnel: Option<Option<SocketAddr>>,
}

fn find(cx: &Cx, id: &UpstreamId) -> Option<(Upstream, Option<Slot>)> {
    let among = |all: &[Upstream]| Some((all.iter().find(|it| it.id == *id)?.clone(), None));
    match id {
        UpstreamId::Inbound { .. } | UpstreamId::InboundPassthrough => among(&cx.get(inbound, &()).upstreams),
        UpstreamId::Outbound { .. } | UpstreamId::Relay { .. } => {
            let slot = cx.get(destinations, &cx.get(scope, &())).slot(cx, id)?;
            Some((upstream(cx, &slot)?, Some(slot)))
        }
        _ => among(&cx.get(built_in_upstreams, &cx.get(scope, &()))),
    }
}

fn scaled<T>(items: Weighted<T>, whole: f64) -> impl Iterator<Item = (f64, T)> {
    let total: f64 = items.iter().map(|(weight, _)| weight).sum();
    items.into_iter().map(move |(weight, item)| (whole * weight / total, item))
}

impl<'w> Journey<'w> {
    pub(super) fn send(&self, cx: &Cx, log: &mut Log, station: &Station<'w>, wish: &Wish, mut call: Call) -> End {
        let of_pod = workload_upstreams(cx).into_iter().find(|(it, _)| it.id == *wish.id);
        let (of_pod, pod_endpoints) = of_pod.map(|(spec, endpoints)| ((spec, None), Arc::new(endpoints))).unzip();
        let Some((spec, slot)) = of_pod.or_else(|| find(cx, wish.id)) else {
            let why = match wish.id {
                UpstreamId::Outbound { subset, .. } if !subset.is_empty() => {
                    "no DestinationRule that it sees has that subset, or the service lacks that port"
                }
                _ => "it sees no such service and port",
            };
            log.note(Topic::Upstream, format!("{}: {why}", wish.id.in_words()));
            return wish
                .missing_status
                .map_or_else(|| call.is_cut(station.name(), false), |status| station.answers(status));
        };
        if matches!(spec.id, UpstreamId::Inbound { .. } | UpstreamId::InboundPassthrough) {
            if let Discovery::Fixed { port, .. } = &spec.discovery {
                call.destination.set_port(*port);
            }
            if spec.discovery != Discovery::Nowhere {
                return self.deliver(log, Some(station), call);
            }
        }
        if slot.is_some() {
            log.cite(Topic::Upstream, format!("{}, {}", spec.id.in_words(), balancing(&spec)), spec.origin.as_ref());
            call.upstream = Some(spec.id.clone());
        }
        let one = |address, port| vec![(1.0, Alike { address, port, detail: Takes::default(), pods: Vec::new() })];
        let ways = match (&spec.discovery, &slot) {
            (Discovery::Registry, Some(slot)) => self.balance(cx, log, &spec, &cx.get(endpoints, slot)),
            _ if let Some(endpoints) = &pod_endpoints => self.balance(cx, log, &spec, endpoints),
            (Discovery::Dns { endpoints, .. }, _) => self.balance(cx, log, &spec, endpoints),
            (Discovery::Dialled { port }, _) => {
                one(Address::Ip(call.destination.ip()), port.unwrap_or(call.destination.port()))
            }
            (Discovery::RequestedHost { .. }, _) => {
                wish.host.as_ref().map(|host| one(Address::parse(host), wish.port)).unwrap_or_default()
            }
            (Discovery::Fixed { address, port }, _) => one(address.clone(), *port),
            (Discovery::Nowhere | Discovery::Registry, _) => {
                log.note(
                    Topic::Endpoints,
                    "none can be used: it has no endpoints, or needs a certificate that the proxy lacks",
                );
                Vec::new()
            }
        };
        if ways.is_empty() {
            return call.is_cut(station.name(), false);
        }
        let own = &station.running.workload.addresses;
        log.fork(ways, |log, way| {
            let mut call = call.clone();
            let remote = call.source;
            call.source = own
                .iter()
                .copied()
                .find(|ip| way.address.ip().is_none_or(|to| to.is_ipv4() == ip.is_ipv4()))
                .unwrap_or(remote);
            if let Some(tunnel) = wish.tunnel {
                log.note(Topic::Upstream, format!("it asks that proxy for a tunnel to {}", tunnel.authority));
                (call.request, call.layers) = (None, Vec::new());
            }
            if way.detail.tunnel.is_none() || matches!(spec.tls, UpstreamTls::Originate(_)) {
                call.layers
                    .extend(hello(log, station, &spec, wish, way.detail.mutual_tls).map(Box::new).map(Layer::Tls));
            }
            if let Some(asked) = way.detail.tunnel {
                let own = SocketAddr::new(way.address.ip().unwrap_or(UNKNOWN_ADDRESS), way.port);
                call = with_tunnel(log, station, asked.or(Some(own)), call);
            }
            call.layers.extend(spec.proxy_protocol.map(|_| Layer::ProxyHeader(remote)));
            self.dial(cx, log, way, call)
        })
    }

    fn balance(&self, cx: &Cx, log: &mut Log, spec: &Upstream, all: &Arc<Endpoints>) -> Vec<(f64, Alike<Takes>)> {
        let (locality, fellows) = (locality(cx), cx.get(own_deployment, &()));
        let levels =
            shares(spec, all, Callers { locality: &locality, fellows: fellows.as_deref() }, |it| Some((it, true)));
        let sets = scaled(levels, 1.0).flat_map(|(share, sets)| scaled(sets, share));
        let used: Vec<_> = sets.flat_map(|(share, set)| scaled(set, share)).filter(|(share, _)| *share > 0.0).collect();
        let endpoints = || all.groups.iter().flat_map(|group| &group.endpoints);
        let (count, ready) = (endpoints().count(), endpoints().filter(|it| it.ready).count());
        let name = |address: &Address| Some(self.world.workload_at(address.ip()?)?.name().to_string());
        let named =
            used.iter().map(|(_, it)| format!("{}:{}", name(&it.address).unwrap_or(it.address.to_string()), it.port));
        let named: Vec<_> = named.collect();
        let text = match (count, used.len()) {
            (0, _) if matches!(&spec.id, UpstreamId::Outbound { subset, .. } if !subset.is_empty()) => {
                "none: no workload of the service has the subset's labels".into()
            }
            (0, _) => "none: no workload is behind the service".into(),
            (_, 0) => format!("none of the {count} is ready"),
            (_, used) if used < ready => format!("{}, of {ready} that are ready, by locality", some_of(&named)),
            _ if ready < count => format!("{}; {} not ready", some_of(&named), counted(count - ready, "is", "are")),
            _ => some_of(&named),
        };
        log.note(Topic::Endpoints, text);
        self.group(used.into_iter().map(|(share, it)| {
            (
                share,
                it.address.clone(),
                it.port,
                Takes { mutual_tls: it.mutual_tls, tunnel: it.hbone.as_ref().map(|it| it.destination) },
            )
        }))
    }

    pub(super) fn dial<T>(
        &self,
        cx: &Cx,
        log: &mut Log,
        Alike { address, port, pods, .. }: Alike<T>,
        mut call: Call,
    ) -> End {
        let addresses = match &address {
            Address::Ip(ip) => vec![*ip],
            Address::Name(name) => self.look_up(cx, log, name.as_str()).0,
            Address::Unix(_) => Vec::new(),
        };
        if addresses.is_empty() {
            (call.destination, call.outside_name) =
                (SocketAddr::new(UNKNOWN_ADDRESS, port), Some(address.to_string().into()));
            return self.arrive(cx, log, call, pods);
        }
        log.fork(addresses.into_iter().map(|address| (1.0, address)).collect(), |log, address| {
            let call = Call { destination: SocketAddr::new(address, port), ..call.clone() };
            if pods.is_empty() { self.cross_network(cx, log, call) } else { self.arrive(cx, log, call, pods.clone()) }
        })
    }
}

fn balancing(spec: &Upstream) -> &'static str {
    match (&spec.discovery, spec.balancer) {
        (Discovery::Dialled { .. }, _) => "at the address that was dialled",
        (Discovery::RequestedHost { .. }, _) => "at the host that is asked for",
        (_, None | Some(Balancer::LeastRequest)) => "the least busy endpoint",
        (_, Some(Balancer::RoundRobin)) => "each endpoint in turn",
        (_, Some(Balancer::Random)) => "an endpoint at random",
        (_, Some(Balancer::RingHash { .. } | Balancer::Maglev { .. })) => "an endpoint by a hash",
    }
}

fn hello(log: &mut Log, station: &Station, spec: &Upstream, wish: &Wish, accepts_mutual_tls: bool) -> Option<Hello> {
    let Some(tls) = spec.tls.toward(accepts_mutual_tls) else {
        let why = if spec.tls.is_mesh() { ", since the endpoint does not take mutual TLS" } else { "" };
        log.note(Topic::Tls, format!("it adds none{why}"));
        return None;
    };
    log.note(Topic::Tls, if spec.tls.is_mesh() { "mutual TLS" } else { phrases::tls(&spec.tls) });
    let is_mesh = !matches!(spec.tls, UpstreamTls::Originate(_));
    Some(Hello {
        server_name: tls.server_name.as_ref().or(wish.host.as_ref()).map(|name| Host::new(name).text()),
        announced: is_mesh.then_some(wish.announced),
        certificate: tls.key_pair.as_ref().map(|it| station.running.identity.clone().filter(|_| *it == KeyPair::Mesh)),
        verification: tls.verification.clone(),
        wanted_name: None,
        version: None,
    })
}
