//! What a VirtualService's HTTP route does to a request.

use super::http_route::string_match;
use crate::FieldPath;
use crate::check::{Checker, Flaw, Verdict, ensure, http, if_set, if_some, numbers, regex};
use crate::istio::*;
use crate::limits::MAX_DIRECT_RESPONSE_BYTES;

/// Half of Envoy's limit, since a route and its only destination add theirs together.
const MAX_ADDED_HEADERS: usize = 500;

#[rustfmt::skip]
const RETRY_CONDITIONS: &[&str] = &[
    "5xx", "gateway-error", "reset", "reset-before-request", "connect-failure", "envoy-ratelimited", "retriable-4xx",
    "refused-stream", "retriable-status-codes", "retriable-headers", "http3-post-connect-failure",
    "cancelled", "deadline-exceeded", "internal", "resource-exhausted", "unavailable",
];

pub(super) fn headers(c: &mut Checker, at: &FieldPath, headers: &Headers, rewrites_host: bool) {
    for (name, operations, is_request) in [("request", &headers.request, true), ("response", &headers.response, false)]
    {
        c.optional(at, name, operations, |c, at, HeaderOperations { set, add, remove }| {
            c.entries(at, "set", set, |name, value| http::written_header(name, value, is_request));
            c.entries(at, "add", add, |name, value| http::written_header(name, value, is_request));
            c.strings(at, "remove", remove, http::modified_header_name);
            c.here(at, numbers::count(set.len() + add.len(), MAX_ADDED_HEADERS));
            let hosts = set.keys().chain(add.keys()).filter(|name| is_request && http::is_authority(name)).count();
            c.here(at, ensure(hosts + usize::from(rewrites_host) <= 1, || Flaw::new("the host is rewritten twice")));
        });
    }
}

pub(super) fn redirect(c: &mut Checker, at: &FieldPath, redirect: &HttpRedirect, matches: &[HttpMatch]) {
    let HttpRedirect { uri, prefix_rewrite, authority, port, derive_port, scheme, redirect_code } = redirect;
    let changes_nothing = HttpRedirect { redirect_code: *redirect_code, ..HttpRedirect::default() };
    c.require_content(*redirect != changes_nothing, at, "a redirect must change the path, authority, scheme or port");
    c.exclusive(at, &[("uri", !uri.is_empty()), ("prefixRewrite", !prefix_rewrite.is_empty())]);
    c.exclusive(at, &[("port", port.is_some()), ("derivePort", derive_port.is_some())]);
    c.field(at, "uri", http::line(uri));
    c.field(at, "prefixRewrite", http::line(prefix_rewrite));
    c.field(at, "authority", http::line(authority));
    c.require(matches!(scheme.as_str(), "" | "http" | "https"), at, "scheme", "the scheme must be `http` or `https`");
    if *redirect_code != 0 {
        c.field(at, "redirectCode", http::redirect_code(*redirect_code));
    }
    if matches.iter().any(|condition| condition.uri.as_ref().is_some_and(|uri| uri.prefix.is_none())) {
        c.forbid(at, "unless every `uri` match is a `prefix`", &[("prefixRewrite", !prefix_rewrite.is_empty())]);
    }
}

pub(super) fn direct_response(c: &mut Checker, at: &FieldPath, response: &DirectResponse) {
    c.field(at, "status", numbers::http_status(response.status));
    c.optional(at, "body", &response.body, |c, at, HttpBody { string, bytes }| {
        c.exclusive(at, &[("string", string.is_some()), ("bytes", bytes.is_some())]);
        let size = string.as_deref().map_or(0, str::len).max(bytes.as_deref().map_or(0, <[u8]>::len));
        c.here(at, ensure(size <= MAX_DIRECT_RESPONSE_BYTES, || Flaw::new("the body is larger than 1 MiB")));
    });
}

pub(super) fn rewrite(c: &mut Checker, at: &FieldPath, rewrite: &HttpRewrite) {
    let message = "a rewrite needs `uri`, `uriRegexRewrite` or `authority`";
    c.require_content(*rewrite != HttpRewrite::default(), at, message);
    c.exclusive(at, &[("uri", !rewrite.uri.is_empty()), ("uriRegexRewrite", rewrite.uri_regex_rewrite.is_some())]);
    c.field(at, "uri", http::line(&rewrite.uri));
    c.field(at, "authority", http::line(&rewrite.authority));
    c.optional(at, "uriRegexRewrite", &rewrite.uri_regex_rewrite, |c, at, RegexRewrite { pattern, rewrite }| {
        c.field(at, "match", regex::pattern(pattern));
        c.field(at, "rewrite", regex::substitution(rewrite, pattern));
    });
}

pub(crate) fn retry(c: &mut Checker, at: &FieldPath, retry: &HttpRetry) {
    if retry.attempts == 0 && !c.has_undecoded_field(at) {
        let fields = [
            ("perTryTimeout", retry.per_try_timeout.is_some()),
            ("retryOn", !retry.retry_on.is_empty()),
            ("retryRemoteLocalities", retry.retry_remote_localities.is_some()),
        ];
        c.forbid(at, "unless `attempts` is at least 1", &fields);
    }
    c.field(at, "perTryTimeout", if_some(retry.per_try_timeout, numbers::duration));
    c.field(at, "backoff", if_some(retry.backoff, numbers::duration));
    c.field(at, "retryOn", if_set(&retry.retry_on, |list| list.split(',').try_for_each(retry_condition)));
}

fn retry_condition(condition: &str) -> Verdict {
    let is_status = condition.parse().is_ok_and(|status: u16| (100..600).contains(&status));
    ensure(is_status || RETRY_CONDITIONS.contains(&condition), || {
        Flaw::not(condition, "a retry condition or an HTTP status").suggest(condition, RETRY_CONDITIONS)
    })
}

pub(super) fn fault(c: &mut Checker, at: &FieldPath, fault: &FaultInjection) {
    c.require_content(fault.delay.is_some() || fault.abort.is_some(), at, "a fault needs `delay` or `abort`");
    c.optional(at, "delay", &fault.delay, |c, at, delay| {
        c.require(delay.exponential_delay.is_none(), at, "exponentialDelay", "this is not supported; use `fixedDelay`");
        let has_delay = delay.fixed_delay.is_some() || delay.exponential_delay.is_some();
        c.require_content(has_delay, at, "a delay needs `fixedDelay`");
        c.field(at, "fixedDelay", if_some(delay.fixed_delay, numbers::duration));
        c.field(at, "percent", numbers::percent(delay.percent));
        c.optional(at, "percentage", &delay.percentage, fault_percentage);
    });
    c.optional(at, "abort", &fault.abort, |c, at, abort| {
        let statuses = [("httpStatus", abort.http_status.is_some()), ("grpcStatus", abort.grpc_status.is_some())];
        c.exclusive(at, &statuses);
        c.require(abort.http2_error.is_none(), at, "http2Error", "this is not supported; use `httpStatus`");
        let has_status = statuses.iter().any(|(_, is_set)| *is_set) || abort.http2_error.is_some();
        c.require_content(has_status, at, "an abort needs `httpStatus` or `grpcStatus`");
        c.field(at, "httpStatus", if_some(abort.http_status, numbers::http_status));
        if let Some(name) = abort.grpc_status.as_ref().filter(|name| grpc_status_code(name).is_none()) {
            c.field(at, "grpcStatus", Err(Flaw::not(name, "a gRPC status").suggest(name, &GRPC_STATUSES)));
        }
        c.optional(at, "percentage", &abort.percentage, fault_percentage);
    });
}

/// Faults are counted in millionths.
fn fault_percentage(c: &mut Checker, at: &FieldPath, percent: &Percent) {
    if percent.value != 0.0 {
        c.field(at, "value", numbers::within(percent.value, 0.0001..=100.0));
    }
}

pub(super) fn cors(c: &mut Checker, at: &FieldPath, cors: &CorsPolicy) {
    c.strings(at, "allowOrigin", &cors.allow_origin, http::line);
    c.each(at, "allowOrigins", &cors.allow_origins, |c, at, origin| {
        c.require_content(*origin != StringMatch::default(), at, "an origin needs `exact`, `prefix` or `regex`");
        c.require(origin.exact.as_deref() != Some(""), at, "exact", "an origin cannot be empty");
        string_match(c, at, origin);
    });
    c.strings(at, "allowMethods", &cors.allow_methods, http::cors_method);
    c.strings(at, "allowHeaders", &cors.allow_headers, http::header_name);
    c.strings(at, "exposeHeaders", &cors.expose_headers, http::header_name);
    if let Some(age) = cors.max_age {
        let is_whole = ensure(age.subsec_nanos() == 0, || Flaw::new("the age must be a whole number of seconds"));
        c.field(at, "maxAge", is_whole.and(numbers::duration(age)));
    }
}
