//! What the rules of a VirtualService have in common.

use std::{collections::BTreeSet, sync::Arc};

use lateen_api::{
    Kind, Object, ResourceId,
    istio::{self, VirtualService},
};
use lateen_model::Text;

use super::{Attachment, Destination, Family, Heading, Parent};
use crate::{
    Cx,
    spot::Spot,
    store::{self, Age, id, non_zero, object},
    visibility::Visibility,
};

pub(super) fn usable(object: &Object<VirtualService>) -> Option<Spot<'_>> {
    Spot::usable(Kind::VirtualService, object, &["hosts", "http", "tls", "tcp"])
}

/// A VirtualService without hosts is a delegate, whose rules count only through another's.
pub(super) fn root(cx: &Cx, id: &ResourceId) -> Option<Arc<Object<VirtualService>>> {
    object!(cx, VirtualService, id).filter(|object| !object.spec.hosts.is_empty())
}

pub(super) fn visibility(cx: &Cx, object: &Object<VirtualService>) -> Visibility {
    let default = &store::mesh(cx).spec.default_virtual_service_export_to;
    Visibility::exported_to(&object.spec.export_to, default, &object.meta.namespace)
}

pub(super) fn heading(cx: &Cx, id: &ResourceId) -> Option<Heading> {
    let object = root(cx, id)?;
    let spot = usable(&object)?;
    let hosts =
        spot.sound_items("hosts", &object.spec.hosts).map(|(_, host)| store::qualified_host(cx, &id.namespace, host));
    let hosts = Vec::from_iter(hosts.collect::<BTreeSet<_>>());
    let mut parents = parents(&id.namespace, &object.spec.gateways);
    if parents.is_empty() {
        parents.push(Parent::Mesh);
    }
    let visibility = visibility(cx, &object);
    let attach = |parent| Attachment { parent, hosts: hosts.clone(), port: None, visibility: visibility.clone() };
    let family = Family::Istio { merge: store::wants_merge(&object.meta) };
    Some((Age::of(id.kind, &object.meta), family, parents.into_iter().map(attach).collect(), spot.origin()))
}

/// Reads `mesh`, `name`, `namespace/name` and the old `name.namespace.svc...`.
pub(crate) fn parents(namespace: &str, names: &[Text]) -> Vec<Parent> {
    let parent = |name: &Text| {
        let mut labels = name.split('.');
        let (namespace, name) = match (name.split_once('/'), labels.next(), labels.next()) {
            _ if name == "mesh" => return Parent::Mesh,
            (Some((".", name)), ..) => (namespace, name),
            (Some(qualified), ..) => qualified,
            (None, Some(name), Some(namespace)) => (namespace, name),
            _ => (namespace, name.as_str()),
        };
        Parent::Gateway(id(Kind::Gateway, namespace, name))
    };
    Vec::from_iter(names.iter().map(parent).collect::<BTreeSet<_>>())
}

pub(crate) fn destination(cx: &Cx, namespace: &str, destination: &istio::Destination) -> Destination {
    Destination {
        host: Some(store::qualified_host(cx, namespace, &destination.host)),
        subset: destination.subset.clone(),
        port: destination.port.as_ref().and_then(|port| non_zero(port.number)),
        ungranted: false,
    }
}

/// A lone destination takes everything, whatever its weight; among several, those without weight are dropped.
pub(super) fn weighted<T>(legs: &[T], weight: impl Fn(&T) -> u32) -> impl Iterator<Item = (&T, u32)> {
    let lone = legs.len() == 1;
    legs.iter().map(move |leg| (leg, if lone { 1 } else { weight(leg) })).filter(|(_, weight)| *weight > 0)
}
