//! Routes from both API families, in one form.
//!
//! A [`RouteSet`] says where a resource's rules apply and what they refer to; the rules themselves are apart, so that
//! editing one leaves every scope and table plan as it was.

mod bind;
mod delegate;
mod gateway_api;
mod host_plan;
mod istio;
mod istio_http;
mod istio_stream;
mod rule;

use std::{collections::BTreeSet, sync::Arc};

pub(crate) use bind::{Bound, Site, bind, forward_to_service, resolve, stream_forward, targets};
pub(crate) use delegate::delegation;
pub(crate) use gateway_api::{is_granted, parent_attachments, parent_gateway};
pub(crate) use host_plan::{Content, Source};
pub use host_plan::{HostPlan, host_domains, host_routes, virtual_host};
pub(crate) use istio::{destination, parents};
pub(crate) use istio_http::default_retry;
use lateen_api::{Kind, ResourceId};
use lateen_model::{Host, Origin, Text};
pub(crate) use rule::{Destination, HttpRule, StreamRule, StreamRules, When};

use crate::{
    Cx, Engine,
    store::{Age, Resources},
    visibility::Visibility,
};

/// What a route can be attached to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Parent {
    /// Sidecars and proxyless clients.
    Mesh,
    /// Every server of an Istio Gateway.
    Gateway(ResourceId),
    /// One listener of a Gateway API Gateway.
    Listener(ResourceId, Text),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Attachment {
    pub(crate) parent: Parent,
    pub(crate) hosts: Vec<Host>,
    pub(crate) port: Option<u16>,
    pub(crate) visibility: Visibility,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Family {
    /// Rules apply in the order written.
    Istio { merge: bool },
    /// Rules apply by how specific they are.
    GatewayApi,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct RouteSet {
    pub(crate) age: Age,
    pub(crate) family: Family,
    pub(crate) attachments: Vec<Attachment>,
    pub(crate) destinations: BTreeSet<Host>,
    pub(crate) has_http: bool,
    pub(crate) has_streams: bool,
    pub(crate) origin: Origin,
}

pub(crate) fn is_route(id: &ResourceId) -> bool {
    matches!(id.kind, Kind::VirtualService | Kind::HttpRoute | Kind::GrpcRoute)
}

pub(crate) fn route_set(cx: &Cx, id: &ResourceId) -> Option<Arc<RouteSet>> {
    let (age, family, attachments, origin) = match id.kind {
        Kind::VirtualService => istio::heading(cx, id)?,
        _ => gateway_api::heading(cx, id)?,
    };
    let (http, streams) = (cx.get(http_rules, id), cx.get(stream_rules, id));
    let destinations = destinations(&http, &streams).filter_map(|(destination, _)| destination.host.clone()).collect();
    let has_streams = !(streams.tls.is_empty() && streams.tcp.is_empty());
    Some(Arc::new(RouteSet { age, family, attachments, destinations, has_http: !http.is_empty(), has_streams, origin }))
}

pub(crate) fn http_rules(cx: &Cx, id: &ResourceId) -> Arc<[HttpRule]> {
    match id.kind {
        Kind::VirtualService => istio_http::rules(cx, id).into(),
        _ => gateway_api::rules(cx, id).into(),
    }
}

pub(crate) fn stream_rules(cx: &Cx, id: &ResourceId) -> Arc<StreamRules> {
    Arc::new(istio_stream::rules(cx, id).unwrap_or_default())
}

pub(crate) fn destinations<'a>(
    http: &'a [HttpRule],
    streams: &'a StreamRules,
) -> impl Iterator<Item = (&'a Destination, Option<&'a Origin>)> {
    let http = http.iter().flat_map(|rule| rule.route.targets().map(|target| (target, rule.route.origin.as_ref())));
    let streams = streams.tls.iter().chain(&streams.tcp);
    http.chain(streams.flat_map(|rule| rule.legs.iter().map(|(destination, _)| (destination, Some(&rule.origin)))))
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Shelf {
    Parent(Parent),
    MeshIn(Text),
    MeshFor(Host),
}

fn by_attachment(cx: &Cx, id: &ResourceId) -> Vec<(Shelf, Age)> {
    let Some(set) = cx.get(route_set, id) else { return Vec::new() };
    let mut shelves = Vec::new();
    for attachment in &set.attachments {
        shelves.push(Shelf::Parent(attachment.parent.clone()));
        if attachment.parent == Parent::Mesh {
            shelves.push(Shelf::MeshIn(id.namespace.clone()));
            shelves.extend(attachment.hosts.iter().map(|host| Shelf::MeshFor(host.shelf())));
        }
    }
    shelves.into_iter().map(|shelf| (shelf, set.age.clone())).collect()
}

fn shelved(cx: &Cx, shelf: Shelf) -> Vec<Arc<RouteSet>> {
    cx.lookup(by_attachment, &shelf).iter().filter_map(|age| cx.get(route_set, &age.id())).collect()
}

/// Oldest first, as are the two below.
pub(crate) fn attached_to(cx: &Cx, parent: &Parent) -> Vec<Arc<RouteSet>> {
    shelved(cx, Shelf::Parent(parent.clone()))
}

pub(crate) fn mesh_routes_in(cx: &Cx, namespace: &Text) -> Vec<Arc<RouteSet>> {
    shelved(cx, Shelf::MeshIn(namespace.clone()))
}

/// Those with a host on this shelf; see [`Host::shelf`].
pub(crate) fn mesh_routes_on(cx: &Cx, shelf: &Host) -> Vec<Arc<RouteSet>> {
    shelved(cx, Shelf::MeshFor(shelf.clone()))
}

pub(crate) fn add_indexes(engine: &mut Engine) {
    engine.index::<Resources, _, _>(gateway_api::grants_by_namespace, |id| id.kind == Kind::ReferenceGrant);
    engine.index::<Resources, _, _>(by_attachment, is_route);
}

/// A route resource's age, family, attachments and origin.
type Heading = (Age, Family, Vec<Attachment>, Origin);
