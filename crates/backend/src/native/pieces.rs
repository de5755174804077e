//! The derivations that encode one piece each.

use std::{collections::BTreeMap, sync::Arc};

use lateen_compile::{self as compile, Cx, HostPlan, RouteTable, Slot};
use lateen_model::{
    Endpoints, Handler, HttpServer, Listener, Routes, ServerTls, Stored, Text, Upstream, UpstreamId, VirtualHost,
    native::{Local, Name, Piece},
    telemetry::Telemetry,
};
use lateen_reactive::Hashed;
use lateen_xds::Resource;

use super::bundle::{Encoded, References};

pub(super) fn local(cx: &Cx, mesh_tls: &Option<Arc<ServerTls>>) -> Option<Encoded> {
    let telemetry = Telemetry::clone(&cx.get(compile::telemetry, &()));
    let upstreams = telemetry.collectors().map(|collector| collector.upstream.clone()).collect();
    let local = Local {
        mesh_tls: mesh_tls.clone(),
        locality: compile::locality(cx),
        own_deployment: compile::own_deployment(cx, &()),
        workload: compile::own_workload(cx),
        telemetry,
    };
    Encoded::new(Name::Local, &Piece::Local(Arc::new(local)), References { upstreams, ..References::default() })
}

pub(super) fn listener(_: &Cx, listener: &Hashed<Listener>) -> Option<Encoded> {
    let mut references = References::default();
    for chain in listener.chains.iter().chain(&listener.fallback) {
        references.credentials.extend(chain.tls.iter().flat_map(|tls| tls.stored()).cloned());
        let delegations = chain.access.iter().flat_map(|access| &access.delegations);
        references.upstreams.extend(delegations.map(|it| it.authorizer.upstream.clone()));
        match &chain.handler {
            Handler::Tcp(forward) => references.upstreams.extend(forward.legs.iter().map(|(id, _)| id.clone())),
            Handler::Http(HttpServer { routes: Routes::Fixed { host, .. }, .. }) => {
                references.upstreams.extend(upstreams_of(host));
            }
            Handler::Http(HttpServer { routes: Routes::Table(name), .. }) => references.tables.extend([name.clone()]),
        }
    }
    Encoded::new(Name::Listener(&listener.name), &Piece::Listener(Arc::new(Listener::clone(listener))), references)
}

pub(super) fn host(cx: &Cx, (table, plan): &(Text, Hashed<HostPlan>)) -> Option<Encoded> {
    let host = Arc::new(compile::virtual_host(cx, plan)?);
    let references = References { upstreams: upstreams_of(&host).collect(), ..References::default() };
    Encoded::new(Name::Host { table, name: plan.name() }, &Piece::Host(host), references)
}

fn upstreams_of(host: &VirtualHost) -> impl Iterator<Item = UpstreamId> {
    host.routes.iter().flat_map(|route| route.targets()).map(|target| target.upstream.clone())
}

#[derive(PartialEq, Eq)]
struct Plans {
    by_name: BTreeMap<Text, Hashed<HostPlan>>,
    catch_all: Option<Hashed<HostPlan>>,
}

/// Both in one, so that a table whose `*` host is resident is ready for the first demand.
fn plans(_: &Cx, table: &Hashed<RouteTable>) -> Arc<Plans> {
    let all = || table.hosts.iter().flat_map(|page| page.iter());
    Arc::new(Plans {
        by_name: all().map(|plan| (plan.name().clone(), plan.clone())).collect(),
        catch_all: all().find(|plan| plan.takes_any_host()).cloned(),
    })
}

pub(super) fn plan_named(cx: &Cx, table: &Hashed<RouteTable>, name: &str) -> Option<Hashed<HostPlan>> {
    cx.get(plans, table).by_name.get(name).cloned()
}

pub(super) fn catch_all(cx: &Cx, table: &Hashed<RouteTable>) -> Option<Encoded> {
    cx.get(host, &(table.name.clone(), cx.get(plans, table).catch_all.clone()?))
}

pub(super) fn upstream(upstream: &Upstream) -> Option<Encoded> {
    let credentials = upstream.tls.client().into_iter().flat_map(|tls| tls.stored()).cloned().collect();
    let references = References { credentials, ..References::default() };
    Encoded::new(Name::Upstream(&upstream.id), &Piece::Upstream(Arc::new(upstream.clone())), references)
}

/// Also whether its endpoints are a piece of their own.
pub(super) fn slot_upstream(cx: &Cx, slot: &Slot) -> Option<(Encoded, bool)> {
    let model = compile::upstream(cx, slot)?;
    Some((upstream(&model)?, model.has_endpoints_apart()))
}

pub(super) fn slot_endpoints(cx: &Cx, slot: &Slot) -> Option<Resource> {
    cx.get(slot_upstream, slot).filter(|(_, apart)| *apart)?;
    Some(endpoints(&slot.id(), compile::endpoints(cx, slot))?.resource)
}

pub(super) fn endpoints(id: &UpstreamId, endpoints: Arc<Endpoints>) -> Option<Encoded> {
    Encoded::new(Name::Endpoints(id), &Piece::Endpoints(endpoints), References::default())
}

pub(super) fn credential(cx: &Cx, stored: &Stored) -> Option<Resource> {
    let piece = Piece::Credential(Arc::unwrap_or_clone(compile::credential_for_proxy(cx, stored)?));
    Some(Encoded::new(Name::Credential(stored), &piece, References::default())?.resource)
}
