//! gRPC libraries that are their own proxies.

use std::sync::Arc;

use lateen_api::closest_matches;
use lateen_compile::{Cx, Role, channel, inbound, server_access, server_requires_mutual_tls};
use lateen_model::{Direction, evaluate::Router};

use super::{Call, Journey, Log, Station, access, handshake};
use crate::{
    Error,
    explanation::{End, Fate, Topic},
    question::Target,
    world::{Running, unknown},
};

impl<'w> Journey<'w> {
    pub(super) fn open_channel(
        &self,
        cx: &Cx,
        log: &mut Log,
        caller: &Station<'w>,
        target: &Target,
        mut call: Call,
    ) -> Result<End, Error> {
        let workload = caller.running.workload;
        let running =
            Running { role: Some(Role::Grpc), proxy: workload.proxy(cx, Role::Grpc), ..caller.running.clone() };
        let station = Station { running, pods: caller.pods.clone() };
        cx.about(station.running.proxy.clone(), |cx| {
            let (Some(channel), Some(request)) = (cx.get(channel, &target.authority), call.request.take()) else {
                let hosts = self.world.hosts(&workload.id.namespace);
                return Err(unknown(
                    "service and port in its scope",
                    &target.authority,
                    closest_matches(&target.host, &hosts).into_iter(),
                    &hosts,
                ));
            };
            log.note(Topic::Hop, format!("In the gRPC library of {}", station.name()));
            call.reader = Some(station.name());
            let router = Router::new(Arc::new(channel.host.clone()));
            Ok(self.route(cx, log, &station, (&router, Direction::Outbound), call, request))
        })
    }

    pub(super) fn reach_grpc_server(&self, cx: &Cx, log: &mut Log, station: &Station<'w>, mut call: Call) -> End {
        cx.about(station.running.proxy.clone(), |cx| {
            log.note(Topic::Hop, format!("In the gRPC library of {}", station.name()));
            let mut peer = None;
            if server_requires_mutual_tls(cx, call.destination.port()) {
                match handshake::accept(
                    cx,
                    log,
                    &cx.get(inbound, &()).mesh_tls,
                    station.running.identity.as_ref(),
                    &mut call,
                ) {
                    Ok(name) => peer = name,
                    Err(is_denied) => return call.is_cut(station.name(), is_denied),
                }
            }
            let is_allowed = server_access(cx).is_none_or(|rules| {
                let (names, request) = ((peer.as_deref(), None), call.request.as_ref());
                access::with_attempt(names, &call, call.source, request, |attempt| access::decide(log, &rules, attempt))
            });
            match is_allowed {
                true => self.deliver(log, Some(station), call),
                false => End::Fate(Fate::Answered { status: 403, by: station.name(), is_denied: true }),
            }
        })
    }
}
