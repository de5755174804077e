//! The caller, the address that it dials, and whether its own proxy takes the connection.

use std::{
    cell::{Cell, OnceCell},
    net::{IpAddr, Ipv4Addr, SocketAddr},
    rc::Rc,
    time::SystemTime,
};

use http::header::HOST;
use lateen_api::{Text, closest_matches};
use lateen_compile::{Cx, Role, inquiry};
use lateen_model::{Host, evaluate::Claims};

use super::{Call, Hello, Journey, Layer, Log, MAX_VISITS, Request, Station, network::UNKNOWN_ADDRESS};
use crate::{
    Error, Explanation, Question,
    explanation::{Topic, Trail},
    phrases::some_of,
    question::{Scheme, Target},
    world::{Workload, World, unknown},
};

/// From a range that is kept for documentation.
const STRANGER: IpAddr = IpAddr::V4(Ipv4Addr::new(198, 51, 100, 1));

pub(crate) fn explain(cx: &Cx, world: &World, question: &Question, now: SystemTime) -> Result<Explanation, Error> {
    let target = question.target()?;
    question.check_fit(target.scheme)?;
    let journey =
        Journey { world, addresses: &question.resolve, now, visits: Cell::new(0), known_to_nodes: OnceCell::new() };
    let (caller, source) = caller(world, question)?;
    let mut call = first_call(question, &target, source)?;
    let from = caller.map_or_else(|| format!("outside the cluster ({source})"), |it| it.owner_name().into());
    let method = call.request.as_ref().map_or("Connect to".into(), |request| request.method.to_string());
    let title = format!("{method} {} from {from}", question.url.trim());

    let station = caller.map(|it| Station { running: it.running(cx), pods: vec![it.name()] });
    let mut log = Log::new(world);
    let end = match (&station, target.scheme) {
        (Some(station), Scheme::Xds) => journey.open_channel(cx, &mut log, station, &target, call)?,
        (None, Scheme::Xds) => return Err(Error::new("an xds URL needs a caller in the cluster")),
        _ => {
            log.note(Topic::Hop, format!("From {from}"));
            let addresses = journey.dialled(cx, &mut log, station.as_ref(), question, &target, &mut call)?;
            let ways = addresses.into_iter().map(|address| (1.0, address)).collect();
            log.fork(ways, |log, destination| {
                let mut own = caller.iter().flat_map(|it| &it.addresses).copied();
                let source = own.find(|ip| ip.is_ipv4() == destination.is_ipv4()).unwrap_or(source);
                let call = Call { source, destination, ..call.clone() };
                match &station {
                    Some(station) => journey.leave(cx, log, station, call),
                    None => journey.cross_network(cx, log, call),
                }
            })
        }
    };
    if journey.visits.get() > MAX_VISITS {
        return Err(Error::new(format!("the call can take more than {MAX_VISITS} ways; narrow it with `--via`")));
    }
    Ok(Explanation::new(title, Trail { steps: log.steps, end }))
}

fn split<'a>(written: &'a str, namespace: &'a str) -> (&'a str, &'a str) {
    written.split_once('/').unwrap_or((namespace, written))
}

fn caller<'w>(world: &'w World, question: &Question) -> Result<(Option<&'w Workload>, IpAddr), Error> {
    Ok(match (question.from.trim(), question.from.trim().parse()) {
        (_, Ok(address)) => (world.workload_at(address), address),
        ("outside", _) => (None, STRANGER),
        (written, _) => {
            let (namespace, name) = split(written, &question.namespace);
            let workload = world.workload(namespace, name)?;
            (Some(workload), workload.addresses.first().copied().unwrap_or(STRANGER))
        }
    })
}

fn first_call(question: &Question, target: &Target, source: IpAddr) -> Result<Call, Error> {
    let is_tls = matches!(target.scheme, Scheme::Https | Scheme::Tls);
    let own_name = Some(target.host.as_str()).filter(|host| host.parse::<IpAddr>().is_err());
    let hello = Hello {
        server_name: question.sni.as_deref().or(own_name).filter(|it| !it.is_empty()).map(|it| Host::new(it).text()),
        certificate: question.client_cert.as_ref().map(|name| Some(name.into())),
        wanted_name: question.sni.is_none().then(|| target.host.clone()),
        version: question.tls_version()?,
        ..Hello::default()
    };
    let mut headers = question.header_map(target.scheme)?;
    let host = headers.remove(HOST).map(|host| Text::from(String::from_utf8_lossy(host.as_bytes())));
    let request = Request {
        method: question.method(target.scheme)?,
        is_https: is_tls,
        authority: host.unwrap_or(target.authority.clone()),
        target: target.path.clone(),
        headers,
        claims: Claims::new(),
    };
    Ok(Call {
        source,
        destination: SocketAddr::new(UNKNOWN_ADDRESS, target.port),
        outside_name: None,
        layers: is_tls
            .then_some(Layer::Tls(Box::new(hello)))
            .into_iter()
            .chain(question.proxy_protocol.map(Layer::ProxyHeader))
            .collect(),
        request: (!matches!(target.scheme, Scheme::Tcp | Scheme::Tls)).then_some(request),
        tunnel: None,
        reader: None,
        upstream: None,
        was_mutual: false,
        hops: 0,
    })
}

impl Journey<'_> {
    fn dialled(
        &self,
        cx: &Cx,
        log: &mut Log,
        caller: Option<&Station>,
        question: &Question,
        target: &Target,
        call: &mut Call,
    ) -> Result<Vec<SocketAddr>, Error> {
        let on_port = |address| SocketAddr::new(address, target.port);
        if let Some(via) = &question.via {
            return Ok(vec![self.entrance(cx, via, &question.namespace, target.port)?]);
        }
        let proxy = caller.map_or_else(Rc::default, |it| it.running.proxy.clone());
        let (addresses, found) = cx.about(proxy, |cx| self.look_up(cx, log, &target.host));
        if !addresses.is_empty() {
            return Ok(addresses.into_iter().map(on_port).collect());
        }
        let Some(caller) = caller else { return Ok(vec![self.gateway_for(cx, log, target, call)?]) };
        if found.service.is_none() {
            self.check_spelling(log, &caller.running.workload.id.namespace, &target.host)?;
        }
        call.outside_name = Some(found.host.text());
        Ok(vec![on_port(UNKNOWN_ADDRESS)])
    }

    fn entrance(&self, cx: &Cx, via: &str, namespace: &str, port: u16) -> Result<SocketAddr, Error> {
        if let Ok(address) = via.trim_matches(['[', ']']).parse() {
            return Ok(SocketAddr::new(address, port));
        }
        let (namespace, name) = split(via, namespace);
        if let Some(address) = self.world.service_address(namespace, name) {
            return Ok(SocketAddr::new(address, port));
        }
        let workload = self.world.workload(namespace, name)?;
        self.port_of(cx, workload, port).ok_or_else(|| Error::new(format!("{} has no address yet", workload.name())))
    }

    /// Where a port of one of its Services leads.
    fn port_of(&self, cx: &Cx, workload: &Workload, port: u16) -> Option<SocketAddr> {
        let behind = cx.about(workload.running(cx).proxy, |cx| inquiry::port_behind(cx, port));
        Some(SocketAddr::new(*workload.addresses.first()?, behind.unwrap_or(port)))
    }

    /// A name that only the cluster could have must be there. Any other may be a real one outside.
    fn check_spelling(&self, log: &mut Log, namespace: &str, host: &str) -> Result<(), Error> {
        let hosts = self.world.hosts(namespace);
        if hosts.iter().any(|it| it == host) {
            log.note(Topic::Name, format!("{host} is hidden from the mesh or from the caller, and counts as outside"));
            return Ok(());
        }
        let elsewhere = hosts
            .iter()
            .filter(|it| it.split_once('.').is_some_and(|(name, rest)| name == host && !rest.contains('.')));
        let near: Vec<_> = closest_matches(host, &hosts).into_iter().chain(elsewhere).collect();
        let is_namespace = |name: &str| self.world.workloads.iter().any(|it| it.id.namespace == name);
        if host.contains(".svc") || host.split_once('.').is_none_or(|(_, rest)| is_namespace(rest)) {
            return Err(unknown("service", host, near.into_iter(), &hosts));
        }
        let hint = near.first().map(|name| format!("; the closest that it has is {name}")).unwrap_or_default();
        log.note(Topic::Name, format!("{host} is not a name that the mesh has, and is taken to be outside it{hint}"));
        Ok(())
    }

    /// The one gateway that serves a host, or else the only one there is.
    fn gateway_for(&self, cx: &Cx, log: &mut Log, target: &Target, call: &Call) -> Result<SocketAddr, Error> {
        let mut gateways: Vec<_> = self.world.workloads.iter().map(|it| it.running(cx)).collect();
        gateways.retain(|it| it.role == Some(Role::Gateway));
        gateways.sort_by_key(|it| it.workload.owner_name());
        gateways.dedup_by_key(|it| it.workload.owner_name());
        let entrances: Vec<_> =
            gateways.iter().filter_map(|it| Some((it, self.port_of(cx, it.workload, target.port)?))).collect();
        let serving = entrances.iter().filter(|(gateway, destination)| {
            cx.about(gateway.proxy.clone(), |cx| {
                super::listener::serves(cx, &Call { destination: *destination, ..call.clone() })
            })
        });
        let (serving, Target { host, port, .. }) = (serving.collect::<Vec<_>>(), target);
        let names = |list: &[&(&crate::world::Running, _)]| {
            some_of(&list.iter().map(|(it, _)| it.workload.owner_name()).collect::<Vec<_>>())
        };
        match (&serving[..], &entrances[..]) {
            (&[(gateway, destination)], _) | ([], [(gateway, destination)]) => {
                log.note(
                    Topic::Name,
                    format!("{host} is taken to lead to the gateway {}", gateway.workload.owner_name()),
                );
                Ok(*destination)
            }
            (_, []) => Err(Error::new(format!(
                "the mesh has no gateway, and no service `{host}`; say what is dialled with `--via`"
            ))),
            ([], all) => {
                let all = names(&all.iter().collect::<Vec<_>>());
                Err(Error::new(format!(
                    "no gateway serves {host} on port {port}; to see why, name one with `--via`: {all}"
                )))
            }
            (several, _) => {
                Err(Error::new(format!("several gateways serve {host}; name one with `--via`: {}", names(several))))
            }
        }
    }
}
