//! Whether a patch's parts fit together. Its `value` is Envoy's own configuration, which this crate does not know.

use super::authorization::targets;
use super::scope::workload_selector;
use crate::FieldPath;
use crate::check::{Checker, Flaw, ensure, if_set, regex};
use crate::istio::*;

const CONNECTION_MANAGERS: [&str; 2] =
    ["envoy.filters.network.http_connection_manager", "envoy.http_connection_manager"];

pub(crate) fn envoy_filter(c: &mut Checker, at: &FieldPath, filter: &EnvoyFilter) {
    let has_targets = !filter.target_refs.is_empty();
    c.exclusive(at, &[("workloadSelector", filter.workload_selector.is_some()), ("targetRefs", has_targets)]);
    c.optional(at, "workloadSelector", &filter.workload_selector, workload_selector);
    targets(c, at, &None, &None, &filter.target_refs);
    c.each(at, "configPatches", &filter.config_patches, |c, at, entry| {
        c.require(entry.apply_to != ApplyTo::Invalid, at, "applyTo", "`applyTo` is required");
        c.optional(at, "match", &entry.condition, |c, at, it| condition(c, at, it, entry.apply_to));
        c.require(entry.patch.is_some(), at, "patch", "`patch` is required");
        c.optional(at, "patch", &entry.patch, patch);
    });
}

fn patch(c: &mut Checker, at: &FieldPath, patch: &Patch) {
    c.require(patch.operation != PatchOperation::Invalid, at, "operation", "`operation` is required");
    let needs_value = !matches!(patch.operation, PatchOperation::Invalid | PatchOperation::Remove);
    c.require(patch.value.is_some() || !needs_value, at, "value", "only `REMOVE` can do without a `value`");
}

fn condition(c: &mut Checker, at: &FieldPath, condition: &PatchMatch, apply_to: ApplyTo) {
    let objects = [
        ("listener", condition.listener.is_some()),
        ("routeConfiguration", condition.route_configuration.is_some()),
        ("cluster", condition.cluster.is_some()),
        ("waypoint", condition.waypoint.is_some()),
    ];
    c.exclusive(at, &objects);
    c.optional(at, "proxy", &condition.proxy, |c, at, proxy| {
        c.field(at, "proxyVersion", if_set(&proxy.proxy_version, regex::pattern));
    });
    if condition.context == PatchContext::Waypoint {
        return c.require(condition.waypoint.is_some(), at, "waypoint", "the context `WAYPOINT` needs `waypoint`");
    }
    let [sidecar_objects @ .., waypoint] = objects;
    c.forbid(at, "unless the context is `WAYPOINT`", &[waypoint]);
    if let Some(fitting) = matched_by(apply_to) {
        let others: Vec<_> = sidecar_objects.into_iter().filter(|(name, _)| *name != fitting).collect();
        c.forbid(at, &format!("for `{}`, which is matched by `{fitting}`", apply_to.as_str()), &others);
    }
    let filter = condition.listener.as_ref().and_then(|listener| listener.filter_chain.as_ref()?.filter.as_ref());
    if let Some(filter) = filter.filter(|_| matched_by(apply_to) == Some("listener")) {
        filter_match(c, &at.field("listener").field("filterChain").field("filter"), filter, apply_to);
    }
}

fn matched_by(apply_to: ApplyTo) -> Option<&'static str> {
    use ApplyTo::*;
    match apply_to {
        Listener | FilterChain | NetworkFilter | HttpFilter => Some("listener"),
        RouteConfiguration | VirtualHost | HttpRoute => Some("routeConfiguration"),
        Cluster => Some("cluster"),
        Invalid | ExtensionConfig | Bootstrap | ListenerFilter => None,
    }
}

fn filter_match(c: &mut Checker, at: &FieldPath, filter: &FilterMatch, apply_to: ApplyTo) {
    c.require(!filter.name.is_empty(), at, "name", "name the filter to match");
    let Some(sub_filter) = &filter.sub_filter else { return };
    c.forbid(at, "unless `applyTo` is `HTTP_FILTER`", &[("subFilter", apply_to != ApplyTo::HttpFilter)]);
    c.require(!sub_filter.name.is_empty(), &at.field("subFilter"), "name", "name the HTTP filter to match");
    let has_http_filters = |name: &str| {
        ensure(CONNECTION_MANAGERS.contains(&name), || {
            Flaw::not(name, "a filter that has HTTP filters").help(format!("use `{}`", CONNECTION_MANAGERS[0]))
        })
    };
    c.field(at, "name", if_set(&filter.name, has_http_filters));
}
