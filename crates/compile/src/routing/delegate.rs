//! A route that hands its requests to the routes of another VirtualService.

use std::{collections::BTreeMap, sync::Arc};

use lateen_api::{
    Kind, Object,
    istio::{HttpMatch, HttpRoute, StringMatch, VirtualService},
};
use lateen_model::Text;
use smol_str::format_smolstr;

use super::{
    HttpRule, Parent,
    istio::{parents, usable, visibility},
    istio_http::{lower, readable},
};
use crate::{
    Cx,
    spot::Spot,
    store::{self, id, non_empty, non_zero, object},
};

pub(super) fn rules(cx: &Cx, spot: &Spot, root: &HttpRoute) -> Vec<HttpRule> {
    let Ok((object, routes)) = delegation(cx, spot.namespace(), root) else { return Vec::new() };
    let list = Spot::spec(Kind::VirtualService, &object).field("http");
    let routes = routes.into_iter().enumerate().filter_map(|(index, route)| Some((list.index(index), route?)));
    routes.flat_map(|(spot, route)| lower(cx, &spot, &route)).collect()
}

type Delegation = (Arc<Object<VirtualService>>, Vec<Option<HttpRoute>>);

/// The delegate, and each of its routes combined with `root`. One whose matches reach beyond the root's is `None`.
pub(crate) fn delegation(cx: &Cx, namespace: &Text, root: &HttpRoute) -> Result<Delegation, String> {
    let reference = root.delegate.clone().unwrap_or_default();
    let id = id(Kind::VirtualService, non_empty(&reference.namespace).as_ref().unwrap_or(namespace), &reference.name);
    let object = object!(cx, VirtualService, &id).ok_or_else(|| format!("there is no {id}"))?;
    if !visibility(cx, &object).includes(namespace) {
        return Err(format!("{id} is not exported to `{namespace}`"));
    }
    if !object.spec.hosts.is_empty() {
        return Err(format!("{id} has hosts of its own, so it is no delegate"));
    }
    let spot = usable(&object).ok_or_else(|| format!("{id} has errors"))?;
    let root = qualified(cx, namespace, root.clone());
    let routes = spot
        .items("http", &object.spec.http)
        .map(|(spot, route)| combine(&root, qualified(cx, &id.namespace, readable(&spot, route)?)));
    let routes = routes.collect();
    Ok((object, routes))
}

/// Spells out the names that depend on which of the two namespaces they are written in.
fn qualified(cx: &Cx, namespace: &str, mut route: HttpRoute) -> HttpRoute {
    for mirror in route.mirror.iter_mut().chain(route.mirrors.iter_mut().map(|mirror| &mut mirror.destination)) {
        mirror.host = store::qualified_host(cx, namespace, &mirror.host).text();
    }
    for matches in &mut route.matches {
        let names = parents(namespace, &matches.gateways).into_iter().map(|parent| match parent {
            Parent::Gateway(id) => format_smolstr!("{}/{}", id.namespace, id.name),
            _ => "mesh".into(),
        });
        matches.gateways = names.collect();
    }
    route
}

fn combine(root: &HttpRoute, leaf: HttpRoute) -> Option<HttpRoute> {
    let root = root.clone();
    let matches = match (&root.matches[..], &leaf.matches[..]) {
        ([], only) | (only, []) => only.to_vec(),
        (outer, inner) => {
            let narrowed = |inner| non_zero(outer.iter().filter_map(|outer| narrow(outer, inner)).collect::<Vec<_>>());
            inner.iter().map(narrowed).collect::<Option<Vec<_>>>()?.concat()
        }
    };
    // The root's direct response is for delegates that say nothing else.
    let silent = leaf.route.is_empty() && leaf.redirect.is_none();
    Some(HttpRoute {
        name: joined(&root.name, &leaf.name),
        matches,
        direct_response: leaf.direct_response.or(root.direct_response.filter(|_| silent)),
        rewrite: leaf.rewrite.or(root.rewrite),
        timeout: leaf.timeout.or(root.timeout),
        retries: leaf.retries.or(root.retries),
        fault: leaf.fault.or(root.fault),
        mirror: leaf.mirror.or(root.mirror),
        mirrors: non_zero(leaf.mirrors).unwrap_or(root.mirrors),
        mirror_percent: leaf.mirror_percent.or(root.mirror_percent),
        mirror_percentage: leaf.mirror_percentage.or(root.mirror_percentage),
        cors_policy: leaf.cors_policy.or(root.cors_policy),
        headers: leaf.headers.or(root.headers),
        ..leaf
    })
}

fn joined(outer: &Text, inner: &Text) -> Text {
    let separator = if outer.is_empty() || inner.is_empty() { "" } else { "-" };
    format_smolstr!("{outer}{separator}{inner}")
}

/// Both matches at once, if `inner` stays within `outer`.
fn narrow(outer: &HttpMatch, inner: &HttpMatch) -> Option<HttpMatch> {
    let value = |outer: &Option<StringMatch>, inner: &Option<StringMatch>| match (outer, inner) {
        (Some(outer), Some(inner)) if !is_within(outer, inner) => None,
        _ => Some(inner.clone().or(outer.clone())),
    };
    let gateways_within = outer.gateways.is_empty() || inner.gateways.iter().all(|name| outer.gateways.contains(name));
    if outer.ignore_uri_case != inner.ignore_uri_case || !gateways_within {
        return None;
    }
    Some(HttpMatch {
        name: joined(&outer.name, &inner.name),
        uri: value(&outer.uri, &inner.uri)?,
        scheme: value(&outer.scheme, &inner.scheme)?,
        method: value(&outer.method, &inner.method)?,
        authority: value(&outer.authority, &inner.authority)?,
        headers: union(&outer.headers, &inner.headers, is_within)?,
        without_headers: union(&outer.without_headers, &inner.without_headers, is_within)?,
        query_params: union(&outer.query_params, &inner.query_params, is_within)?,
        source_labels: union(&outer.source_labels, &inner.source_labels, Text::eq)?,
        port: agreed(&outer.port, &inner.port)?,
        source_namespace: agreed(&outer.source_namespace, &inner.source_namespace)?,
        gateways: non_zero(inner.gateways.clone()).unwrap_or(outer.gateways.clone()),
        stat_prefix: non_empty(&inner.stat_prefix).unwrap_or(outer.stat_prefix.clone()),
        ignore_uri_case: inner.ignore_uri_case,
    })
}

/// Nothing is known to lie within a regular expression, or one within anything else.
fn is_within(outer: &StringMatch, inner: &StringMatch) -> bool {
    match (&outer.exact, &outer.prefix) {
        (Some(exact), _) => inner.exact.as_ref() == Some(exact),
        (_, Some(prefix)) => inner.exact.iter().chain(&inner.prefix).any(|text| text.starts_with(prefix.as_str())),
        _ => outer.regex.is_none(),
    }
}

fn union<V: Clone>(
    outer: &BTreeMap<Text, V>,
    inner: &BTreeMap<Text, V>,
    is_within: fn(&V, &V) -> bool,
) -> Option<BTreeMap<Text, V>> {
    let agree = inner.iter().all(|(key, value)| outer.get(key).is_none_or(|outer| is_within(outer, value)));
    agree.then(|| outer.clone().into_iter().chain(inner.clone()).collect())
}

/// The value of whichever sets one, unless they set different ones.
fn agreed<T: Clone + Default + PartialEq>(outer: &T, inner: &T) -> Option<T> {
    match (non_zero(outer.clone()), non_zero(inner.clone())) {
        (Some(outer), Some(inner)) if outer != inner => None,
        (outer, inner) => Some(inner.or(outer).unwrap_or_default()),
    }
}
