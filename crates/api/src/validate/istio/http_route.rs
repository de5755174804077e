//! A VirtualService's HTTP route: its shape and its matches.

use super::http_action::{cors, direct_response, fault, headers, redirect, retry, rewrite};
use super::virtual_service::{applies_to_mesh, destination, source, weights};
use crate::FieldPath;
use crate::check::{Checker, Flaw, Verdict, ensure, http, if_set, if_some, names, numbers, regex};
use crate::istio::*;

const CLAIM_PREFIX: &str = "@request.auth.claims";

pub(super) fn http_route(c: &mut Checker, at: &FieldPath, route: &HttpRoute, service: &VirtualService) {
    shape(c, at, route, service);
    c.each(at, "match", &route.matches, |c, at, condition| http_match(c, at, condition, service));
    c.each(at, "route", &route.route, |c, at, item| {
        destination(c, &at.field("destination"), &item.destination);
        c.optional(at, "headers", &item.headers, |c, at, value| headers(c, at, value, false));
    });
    c.field(at, "route", weights(route.route.iter().map(|item| item.weight)));
    c.optional(at, "redirect", &route.redirect, |c, at, value| redirect(c, at, value, &route.matches));
    c.optional(at, "directResponse", &route.direct_response, direct_response);
    c.optional(at, "delegate", &route.delegate, |c, at, delegate| {
        c.field(at, "name", names::subdomain(&delegate.name));
        c.field(at, "namespace", if_set(&delegate.namespace, names::label));
    });
    c.optional(at, "rewrite", &route.rewrite, rewrite);
    c.field(at, "timeout", if_some(route.timeout, numbers::duration_or_zero));
    c.optional(at, "retries", &route.retries, retry);
    c.optional(at, "fault", &route.fault, fault);
    c.optional(at, "corsPolicy", &route.cors_policy, cors);
    let rewrites_host = route.rewrite.as_ref().is_some_and(|rewrite| !rewrite.authority.is_empty());
    c.optional(at, "headers", &route.headers, |c, at, value| headers(c, at, value, rewrites_host));
    mirrors(c, at, route);
}

fn shape(c: &mut Checker, at: &FieldPath, route: &HttpRoute, service: &VirtualService) {
    let actions = [
        ("route", !route.route.is_empty()),
        ("redirect", route.redirect.is_some()),
        ("directResponse", route.direct_response.is_some()),
        ("delegate", route.delegate.is_some()),
    ];
    c.exclusive(at, &actions);
    let message = "the route needs one of `route`, `redirect`, `directResponse` and `delegate`";
    c.require_content(actions.iter().any(|(_, is_set)| *is_set), at, message);
    if service.hosts.is_empty() {
        c.forbid(at, "in a delegate, which a VirtualService without `hosts` is", &actions[3..]);
    }
    if route.redirect.is_some() || route.direct_response.is_some() {
        let fields = [("fault", route.fault.is_some()), ("rewrite", route.rewrite.is_some())];
        c.forbid(at, "with `redirect` or `directResponse`", &fields);
    }
}

fn mirrors(c: &mut Checker, at: &FieldPath, route: &HttpRoute) {
    let percentage =
        |c: &mut Checker, at: &FieldPath, share: &Percent| c.field(at, "value", numbers::percent(share.value));
    c.exclusive(at, &[("mirror", route.mirror.is_some()), ("mirrors", !route.mirrors.is_empty())]);
    c.optional(at, "mirror", &route.mirror, destination);
    c.field(at, "mirrorPercent", if_some(route.mirror_percent, numbers::percent));
    c.warn_if(route.mirror_percent.is_some(), at, "mirrorPercent", "this is deprecated; use `mirrorPercentage`");
    c.optional(at, "mirrorPercentage", &route.mirror_percentage, percentage);
    c.each(at, "mirrors", &route.mirrors, |c, at, mirror| {
        destination(c, &at.field("destination"), &mirror.destination);
        c.optional(at, "percentage", &mirror.percentage, percentage);
    });
}

fn http_match(c: &mut Checker, at: &FieldPath, condition: &HttpMatch, service: &VirtualService) {
    c.optional(at, "uri", &condition.uri, any_string_match);
    c.optional(at, "scheme", &condition.scheme, string_match);
    c.optional(at, "method", &condition.method, string_match);
    c.optional(at, "authority", &condition.authority, string_match);
    for (field, headers) in [("headers", &condition.headers), ("withoutHeaders", &condition.without_headers)] {
        for (name, value) in headers {
            let at = at.field(field).key(name);
            c.here(&at, matched_header(name, service));
            if field == "headers" || *value != (StringMatch { regex: Some("*".into()), ..StringMatch::default() }) {
                string_match(c, &at, value);
            }
        }
    }
    for (name, value) in &condition.query_params {
        let at = at.field("queryParams").key(name);
        c.here(&at, numbers::length(name, 1..=1024));
        string_match(c, &at, value);
    }
    c.field(at, "statPrefix", http::line(&condition.stat_prefix));
    source(c, at, &condition.source_labels, &condition.source_namespace, &condition.gateways);
}

fn matched_header(name: &str, service: &VirtualService) -> Verdict {
    let Some(claim) = name.strip_prefix(CLAIM_PREFIX) else { return http::read_header_name(name) };
    let parts: Option<Vec<_>> = match claim.strip_prefix('.') {
        Some(dotted) => Some(dotted.split('.').collect()),
        None => claim.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).map(|rest| rest.split("][").collect()),
    };
    ensure(parts.is_some_and(|parts| !parts.contains(&"")), || {
        Flaw::not(name, "a claim").help(format!("write it like `{CLAIM_PREFIX}.group` or `{CLAIM_PREFIX}[group]`"))
    })?;
    ensure(!applies_to_mesh(service), || Flaw::new("only a gateway can route by a JWT claim"))
}

pub(super) fn string_match(c: &mut Checker, at: &FieldPath, value: &StringMatch) {
    c.require(value.prefix.as_deref() != Some(""), at, "prefix", "a prefix cannot be empty");
    any_string_match(c, at, value);
}

fn any_string_match(c: &mut Checker, at: &FieldPath, value: &StringMatch) {
    let StringMatch { exact, prefix, regex } = value;
    c.exclusive(at, &[("exact", exact.is_some()), ("prefix", prefix.is_some()), ("regex", regex.is_some())]);
    c.field(at, "exact", if_some(exact.as_deref(), http::line));
    c.field(at, "prefix", if_some(prefix.as_deref(), http::line));
    c.field(at, "regex", if_some(regex.as_deref(), regex::pattern));
}
