use super::filter::{filters, replaces_prefix};
use super::reference::{backend_ref, parent_refs};
use crate::check::{Checker, Flaw, Verdict, ensure, http, if_some, names, numbers, regex};
use crate::gateway_api::*;
use crate::{FieldPath, Text};

pub(crate) fn http_route(c: &mut Checker, at: &FieldPath, route: &HttpRoute) {
    attachment(c, at, &route.parent_refs, &route.hostnames);
    c.require(!route.rules.is_empty(), at, "rules", "the list cannot be empty");
    rules(c, at, &route.rules, |rule| rule.matches.len());
    c.each(at, "rules", &route.rules, http_rule);
}

pub(crate) fn grpc_route(c: &mut Checker, at: &FieldPath, route: &GrpcRoute) {
    attachment(c, at, &route.parent_refs, &route.hostnames);
    rules(c, at, &route.rules, |rule| rule.matches.len());
    c.each(at, "rules", &route.rules, |c, at, rule| {
        c.field(at, "name", if_some(rule.name.as_deref(), names::subdomain));
        c.at_most(at, "matches", &rule.matches, 64);
        c.each(at, "matches", &rule.matches, |c, at, condition| {
            c.optional(at, "method", &condition.method, method);
            named_matches(c, at, "headers", &condition.headers, 4096);
        });
        actions(c, at, &rule.filters, &rule.backend_refs, true);
    });
}

fn attachment(c: &mut Checker, at: &FieldPath, parents: &[ParentRef], hostnames: &[Text]) {
    parent_refs(c, at, parents);
    c.at_most(at, "hostnames", hostnames, 16);
    c.strings(at, "hostnames", hostnames, names::wildcard_subdomain);
}

fn rules<R>(c: &mut Checker, at: &FieldPath, rules: &[R], match_count: fn(&R) -> usize) {
    c.at_most(at, "rules", rules, 16);
    let mut total = 0;
    c.each(at, "rules", rules, |c, at, rule| {
        total += match_count(rule);
        c.here(at, ensure(total <= 128, || Flaw::new("a route can have at most 128 matches in all")));
    });
}

fn actions(c: &mut Checker, at: &FieldPath, rule_filters: &[Filter], backends: &[BackendRef], is_grpc: bool) {
    filters(c, at, rule_filters, is_grpc);
    c.at_most(at, "backendRefs", backends, 16);
    c.each(at, "backendRefs", backends, |c, at, backend| {
        backend_ref(c, at, backend);
        filters(c, at, &backend.filters, is_grpc);
    });
}

fn http_rule(c: &mut Checker, at: &FieldPath, rule: &HttpRule) {
    c.field(at, "name", if_some(rule.name.as_deref(), names::subdomain));
    c.at_most(at, "matches", &rule.matches, 64);
    c.each(at, "matches", &rule.matches, |c, at, condition| {
        c.field(&at.field("path"), "value", path(&condition.path));
        named_matches(c, at, "headers", &condition.headers, 4096);
        named_matches(c, at, "queryParams", &condition.query_params, 1024);
    });
    actions(c, at, &rule.filters, &rule.backend_refs, false);
    if rule.filters.iter().any(|filter| filter.request_redirect.is_some()) {
        c.forbid(at, "with a `RequestRedirect` filter", &[("backendRefs", !rule.backend_refs.is_empty())]);
    }
    if !matches!(&rule.matches[..], [only] if only.path.match_type == PathMatchType::PathPrefix) {
        let needs_prefix = |c: &mut Checker, at: &FieldPath, filter: &Filter| {
            let message = "`ReplacePrefixMatch` needs the rule to have exactly one match, of type `PathPrefix`";
            c.here(at, ensure(!replaces_prefix(filter), || Flaw::new(message)));
        };
        c.each(at, "filters", &rule.filters, needs_prefix);
        c.each(at, "backendRefs", &rule.backend_refs, |c, at, to| c.each(at, "filters", &to.filters, needs_prefix));
    }
    c.optional(at, "timeouts", &rule.timeouts, |c, at, timeouts| {
        let limit = timeouts.request.filter(|request| !request.is_zero());
        let fits = limit.zip(timeouts.backend_request).is_none_or(|(request, backend)| backend <= request);
        c.require(fits, at, "backendRequest", "it cannot be longer than `request`");
    });
    c.optional(at, "retry", &rule.retry, |c, at, retry| {
        c.each(at, "codes", &retry.codes, |c, at, code| c.here(at, numbers::within(*code, 400..=599)));
        c.field(at, "backoff", if_some(retry.backoff, numbers::duration));
    });
}

fn path(PathMatch { match_type, value }: &PathMatch) -> Verdict {
    if *match_type == PathMatchType::RegularExpression {
        return regex::pattern(value);
    }
    numbers::length(value, 1..=1024)?;
    ensure(value.starts_with('/'), || Flaw::new("the path must start with `/`"))?;
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-/._~!$&'()*+,;=:@%".contains(&byte);
    let is_escape = |rest: &str| rest.get(..2).is_some_and(|code| code.bytes().all(|byte| byte.is_ascii_hexdigit()));
    ensure(value.bytes().all(is_allowed) && value.split('%').skip(1).all(is_escape), || {
        Flaw::not(value, "a valid path").help("percent-encode other characters; a query belongs under `queryParams`")
    })?;
    let has_dots = value.split('/').any(|segment| matches!(segment, "." | ".."));
    ensure(!has_dots && !["//", "%2f", "%2F"].iter().any(|part| value.contains(part)), || {
        Flaw::new("the path cannot have `//`, an encoded `/`, or a `.` or `..` segment")
    })
}

fn named_matches(c: &mut Checker, at: &FieldPath, name: &'static str, matches: &[NamedMatch], max_value: usize) {
    c.at_most(at, name, matches, 16);
    c.unique(at, name, matches, "name", |condition| Some(&condition.name));
    c.each(at, name, matches, |c, at, NamedMatch { match_type, name, value }| {
        c.field(at, "name", http::header_name(name).and(numbers::length(name, 1..=256)));
        match match_type {
            MatchType::Exact => c.field(at, "value", numbers::length(value, 1..=max_value).and(http::line(value))),
            MatchType::RegularExpression => c.field(at, "value", regex::pattern(value)),
        }
    });
}

fn method(c: &mut Checker, at: &FieldPath, MethodMatch { match_type, service, method }: &MethodMatch) {
    c.require_content(service.is_some() || method.is_some(), at, "a method match needs `service` or `method`");
    if *match_type == MatchType::RegularExpression {
        c.field(at, "service", if_some(service.as_deref(), regex::pattern));
        c.field(at, "method", if_some(method.as_deref(), regex::pattern));
        // A proxy is given one expression for the whole path.
        let parts = [service, method].map(|part| part.as_deref().unwrap_or("[^/]+"));
        if parts.iter().all(|part| regex::pattern(part).is_ok()) {
            c.here(at, regex::pattern(&format!("/(?:{})/(?:{})", parts[0], parts[1])));
        }
        return;
    }
    let is_identifier = |text: &str| {
        text.starts_with(|first: char| !first.is_ascii_digit())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    if let Some(name) = service {
        let is_valid = name.len() <= 1024 && name.strip_prefix('.').unwrap_or(name).split('.').all(is_identifier);
        c.field(at, "service", ensure(is_valid, || Flaw::not(name, "a gRPC service's name")));
    }
    if let Some(name) = method {
        c.field(at, "method", ensure(name.len() <= 1024 && is_identifier(name), || Flaw::not(name, "a method's name")));
    }
}
