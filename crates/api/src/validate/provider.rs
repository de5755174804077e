//! The mesh's external authorizers.

use crate::FieldPath;
use crate::check::{Checker, Flaw, Verdict, ensure, header_format, http, if_set, if_some, names, numbers};
use crate::mesh::{CheckedBody, ExtensionProvider};

/// The error statuses that Envoy has a name for.
const STATUSES: [std::ops::RangeInclusive<u16>; 8] =
    [400..=417, 421..=424, 426..=426, 428..=429, 431..=431, 500..=508, 510..=511, 200..=208];

pub(super) fn extension_provider(c: &mut Checker, at: &FieldPath, provider: &ExtensionProvider) {
    let (by_http, by_grpc) = (&provider.envoy_ext_authz_http, &provider.envoy_ext_authz_grpc);
    c.exclusive(at, &[("envoyExtAuthzHttp", by_http.is_some()), ("envoyExtAuthzGrpc", by_grpc.is_some())]);
    c.optional(at, "envoyExtAuthzGrpc", by_grpc, |c, at, it| {
        common(c, at, (&it.service, it.port), it.timeout, it.status_on_error, &it.include_request_body_in_check);
    });
    c.optional(at, "envoyExtAuthzHttp", by_http, |c, at, it| {
        common(c, at, (&it.service, it.port), it.timeout, it.status_on_error, &it.include_request_body_in_check);
        let path = |path: &str| {
            ensure(path.starts_with('/'), || Flaw::new("the prefix must start with `/`")).and(http::line(path))
        };
        c.field(at, "pathPrefix", if_set(&it.path_prefix, path));
        for (name, patterns) in [
            ("includeHeadersInCheck", &it.include_headers_in_check),
            ("includeRequestHeadersInCheck", &it.include_request_headers_in_check),
            ("headersToUpstreamOnAllow", &it.headers_to_upstream_on_allow),
            ("headersToDownstreamOnDeny", &it.headers_to_downstream_on_deny),
            ("headersToDownstreamOnAllow", &it.headers_to_downstream_on_allow),
        ] {
            c.strings(at, name, patterns, header_pattern);
        }
        c.entries(at, "includeAdditionalHeadersInCheck", &it.include_additional_headers_in_check, |name, value| {
            http::header_name(name).and(http::line(value)).and(header_format::check(value))
        });
    });
}

fn common(
    c: &mut Checker,
    at: &FieldPath,
    (service, port): (&str, u16),
    timeout: Option<std::time::Duration>,
    status: Option<u16>,
    body: &Option<CheckedBody>,
) {
    endpoint(c, at, service, port);
    c.field(at, "timeout", if_some(timeout, numbers::duration));
    let is_known = status.is_none_or(|status| STATUSES.iter().any(|known| known.contains(&status)));
    c.require(is_known, at, "statusOnError", "this is not a standard HTTP status");
    c.optional(at, "includeRequestBodyInCheck", body, |c, at, body| {
        c.field(at, "maxRequestBytes", numbers::within(body.max_request_bytes, 1..=u32::MAX));
    });
}

pub(super) fn endpoint(c: &mut Checker, at: &FieldPath, service: &str, port: u16) {
    c.field(at, "service", names::host(service.split_once('/').map_or(service, |(_, host)| host)));
    c.field(at, "port", numbers::port(port));
}

fn header_pattern(pattern: &str) -> Verdict {
    ensure(pattern != "*", || Flaw::new("a lone `*` is not allowed").help("write a prefix such as `x-*`"))?;
    http::read_header_name(pattern)
}
