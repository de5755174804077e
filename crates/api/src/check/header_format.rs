//! Envoy's format language in header values and logs: `%OPERATOR(argument):length%`. Envoy refuses a whole route
//! table for one operator that it does not know.

use super::{Flaw, Verdict, cel, ensure, http};

/// Operators that take neither an argument nor a length.
#[rustfmt::skip]
const PLAIN: &[&str] = &[
    "BYTES_RECEIVED", "BYTES_SENT", "CONNECTION_ID", "CONNECTION_TERMINATION_DETAILS",
    "DOWNSTREAM_DIRECT_LOCAL_ADDRESS", "DOWNSTREAM_DIRECT_LOCAL_ADDRESS_WITHOUT_PORT", "DOWNSTREAM_DIRECT_LOCAL_PORT",
    "DOWNSTREAM_DIRECT_REMOTE_ADDRESS", "DOWNSTREAM_DIRECT_REMOTE_ADDRESS_WITHOUT_PORT",
    "DOWNSTREAM_DIRECT_REMOTE_PORT", "DOWNSTREAM_HANDSHAKE_DURATION", "DOWNSTREAM_HEADER_BYTES_RECEIVED",
    "DOWNSTREAM_HEADER_BYTES_SENT", "DOWNSTREAM_LOCAL_ADDRESS", "DOWNSTREAM_LOCAL_ADDRESS_WITHOUT_PORT",
    "DOWNSTREAM_LOCAL_DNS_SAN", "DOWNSTREAM_LOCAL_EMAIL_SAN", "DOWNSTREAM_LOCAL_IP_SAN", "DOWNSTREAM_LOCAL_PORT",
    "DOWNSTREAM_LOCAL_SUBJECT", "DOWNSTREAM_LOCAL_URI_SAN", "DOWNSTREAM_PEER_CERT",
    "DOWNSTREAM_PEER_CHAIN_FINGERPRINTS_1", "DOWNSTREAM_PEER_CHAIN_FINGERPRINTS_256", "DOWNSTREAM_PEER_CHAIN_SERIALS",
    "DOWNSTREAM_PEER_DNS_SAN", "DOWNSTREAM_PEER_EMAIL_SAN", "DOWNSTREAM_PEER_FINGERPRINT_1",
    "DOWNSTREAM_PEER_FINGERPRINT_256", "DOWNSTREAM_PEER_IP_SAN", "DOWNSTREAM_PEER_ISSUER", "DOWNSTREAM_PEER_SERIAL",
    "DOWNSTREAM_PEER_SUBJECT", "DOWNSTREAM_PEER_URI_SAN", "DOWNSTREAM_REMOTE_ADDRESS",
    "DOWNSTREAM_REMOTE_ADDRESS_WITHOUT_PORT", "DOWNSTREAM_REMOTE_PORT", "DOWNSTREAM_TLS_CIPHER",
    "DOWNSTREAM_TLS_SESSION_ID", "DOWNSTREAM_TLS_VERSION", "DOWNSTREAM_TRANSPORT_FAILURE_REASON",
    "DOWNSTREAM_WIRE_BYTES_RECEIVED", "DOWNSTREAM_WIRE_BYTES_SENT", "DURATION", "FILTER_CHAIN_NAME", "GRPC_STATUS",
    "GRPC_STATUS_NUMBER", "HOSTNAME", "LOCAL_REPLY_BODY", "PATH", "PROTOCOL", "REQUESTED_SERVER_NAME",
    "REQUEST_DURATION", "REQUEST_HEADERS_BYTES", "REQUEST_TX_DURATION", "RESPONSE_CODE", "RESPONSE_CODE_DETAILS",
    "RESPONSE_DURATION", "RESPONSE_FLAGS", "RESPONSE_FLAGS_LONG", "RESPONSE_HEADERS_BYTES", "RESPONSE_TRAILERS_BYTES",
    "RESPONSE_TX_DURATION", "ROUNDTRIP_DURATION", "ROUTE_NAME", "STREAM_ID", "TLS_JA3_FINGERPRINT",
    "TLS_JA4_FINGERPRINT", "TRACE_ID", "UNIQUE_ID", "UPSTREAM_CLUSTER", "UPSTREAM_CLUSTER_RAW",
    "UPSTREAM_CONNECTION_ID", "UPSTREAM_CONNECTION_POOL_READY_DURATION", "UPSTREAM_HEADER_BYTES_RECEIVED",
    "UPSTREAM_HEADER_BYTES_SENT", "UPSTREAM_HOST", "UPSTREAM_HOST_NAME", "UPSTREAM_HOST_NAME_WITHOUT_PORT",
    "UPSTREAM_LOCAL_ADDRESS", "UPSTREAM_LOCAL_ADDRESS_WITHOUT_PORT", "UPSTREAM_LOCAL_DNS_SAN", "UPSTREAM_LOCAL_IP_SAN",
    "UPSTREAM_LOCAL_PORT", "UPSTREAM_LOCAL_URI_SAN", "UPSTREAM_PEER_CERT", "UPSTREAM_PEER_DNS_SAN",
    "UPSTREAM_PEER_IP_SAN", "UPSTREAM_PEER_ISSUER", "UPSTREAM_PEER_SUBJECT", "UPSTREAM_PEER_URI_SAN",
    "UPSTREAM_PROTOCOL", "UPSTREAM_REMOTE_ADDRESS", "UPSTREAM_REMOTE_ADDRESS_WITHOUT_PORT", "UPSTREAM_REMOTE_PORT",
    "UPSTREAM_REQUEST_ATTEMPT_COUNT", "UPSTREAM_TLS_CIPHER", "UPSTREAM_TLS_SESSION_ID", "UPSTREAM_TLS_VERSION",
    "UPSTREAM_TRANSPORT_FAILURE_REASON", "UPSTREAM_WIRE_BYTES_RECEIVED", "UPSTREAM_WIRE_BYTES_SENT",
    "VIRTUAL_CLUSTER_NAME",
];

/// Operators that may take a time format.
#[rustfmt::skip]
const TIMES: &[&str] = &[
    "START_TIME", "START_TIME_LOCAL", "EMIT_TIME", "EMIT_TIME_LOCAL", "DOWNSTREAM_PEER_CERT_V_START",
    "DOWNSTREAM_PEER_CERT_V_END", "UPSTREAM_PEER_CERT_V_START", "UPSTREAM_PEER_CERT_V_END",
];

/// Operators that need a header's name, or two with `?` between them, and may take a length.
const HEADERS: &[&str] = &["REQ", "RESP", "TRAILER", "REQUEST_HEADER", "RESPONSE_HEADER", "RESPONSE_TRAILER"];

/// Operators that need the key of some filter state, and may take a length.
const STATES: &[&str] = &["FILTER_STATE", "UPSTREAM_FILTER_STATE"];

/// Operators that need some other argument.
const LOOKUPS: &[&str] = &["DYNAMIC_METADATA", "CLUSTER_METADATA", "UPSTREAM_METADATA", "ENVIRONMENT"];

/// The kinds of metadata that a log's `METADATA` can read.
const METADATA: &[&str] = &["DYNAMIC", "CLUSTER", "ROUTE", "UPSTREAM_HOST", "LISTENER", "VIRTUAL_HOST"];

pub(crate) fn check(value: &str) -> Verdict {
    format(value, false)
}

/// A log has three more operators: `CEL`, `METADATA` and `REQ_WITHOUT_QUERY`.
pub(crate) fn check_log(value: &str) -> Verdict {
    format(value, true)
}

fn format(value: &str, is_log: bool) -> Verdict {
    let mut rest = value;
    while let Some((_, after)) = rest.split_once('%') {
        rest = match after.strip_prefix('%') {
            Some(rest) => rest,
            None => match after.strip_prefix("CEL(").filter(|_| is_log) {
                Some(inner) => expression(inner)?,
                None => operator(after, is_log)?,
            },
        };
    }
    Ok(())
}

/// It may hold parentheses, and ends at the first one that `%` or a length follows.
fn expression(text: &str) -> Result<&str, Flaw> {
    let end = |(index, _)| {
        let (length, rest) = text[index + 1usize..].split_once('%')?;
        is_length(length).then_some((&text[..index], rest))
    };
    let found = text.match_indices(')').find_map(end).filter(|(inner, _)| !inner.contains('\n'));
    let (inner, rest) = found.ok_or_else(|| Flaw::new("`%CEL(` must end with `)%` on the same line"))?;
    cel::check(inner).map(|()| rest)
}

/// Nothing, or `:` and a number.
fn is_length(text: &str) -> bool {
    let is_number = |digits: &str| digits.bytes().all(|byte| byte.is_ascii_digit()) && digits.parse::<u32>().is_ok();
    text.is_empty() || text.strip_prefix(':').is_some_and(is_number)
}

/// Checks the operator that starts `text`, and returns what follows its closing `%`.
fn operator(text: &str, is_log: bool) -> Result<&str, Flaw> {
    const ESCAPE: &str = "write `%%` for a percent sign";
    let stray = || Flaw::new("this `%` does not start an `%OPERATOR%`").help(ESCAPE);
    let name_end = text.find(|c: char| !matches!(c, 'A'..='Z' | '0'..='9' | '_')).ok_or_else(stray)?;
    let (name, rest) = text.split_at(name_end);
    let (argument, rest) = match rest.strip_prefix('(') {
        Some(inner) => inner.split_once(')').map(|(argument, rest)| (Some(argument), rest)).ok_or_else(stray)?,
        None => (None, rest),
    };
    let (length, rest) = rest.split_once('%').ok_or_else(stray)?;
    ensure(!name.is_empty() && is_length(length), stray)?;

    let is_well_formed = if PLAIN.contains(&name) {
        argument.is_none() && length.is_empty()
    } else if TIMES.contains(&name) {
        length.is_empty() && argument.is_none_or(|format| !has_newline_directive(format))
    } else if is_log && name == "METADATA" {
        argument.and_then(|it| it.split_once(':')).is_some_and(|(kind, _)| METADATA.contains(&kind))
    } else if HEADERS.contains(&name) || is_log && name == "REQ_WITHOUT_QUERY" {
        argument.is_some_and(|names| names.splitn(2, '?').all(|name| http::read_header_name(name).is_ok()))
    } else if STATES.contains(&name) {
        argument.is_some_and(is_state_key)
    } else if LOOKUPS.contains(&name) {
        length.is_empty() && argument.is_some_and(|argument| !argument.is_empty())
    } else {
        let known = [PLAIN, TIMES, HEADERS, STATES, LOOKUPS].concat();
        let help = crate::decode::closest(name, &known).map(|name| format!("did you mean `{name}`?"));
        return Err(Flaw::not(name, "a known format operator").help(help.unwrap_or(ESCAPE.into())));
    };
    ensure(is_well_formed, || Flaw::new(format!("the operator `{name}` has the wrong argument or length")))?;
    Ok(rest)
}

fn has_newline_directive(format: &str) -> bool {
    format.split('%').skip(1).any(|rest| rest.trim_start_matches(|c| "-_^#EO0123456789".contains(c)).starts_with('n'))
}

fn is_state_key(argument: &str) -> bool {
    match argument.split(':').collect::<Vec<_>>()[..] {
        [key] | [key, "PLAIN" | "TYPED"] => !key.is_empty(),
        [key, "FIELD", field] => !key.is_empty() && !field.is_empty(),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::{check, check_log};

    #[test]
    fn accepts_only_what_envoy_can_format() {
        for value in ["", "100%%", "%HOSTNAME%%PROTOCOL%", "%REQ(:path?x-a):10%", "t=%START_TIME(%s.%3f)%"] {
            assert!(check(value).is_ok(), "{value}");
        }
        for value in ["100%", "a%20b%20c", "%NOPE%", "%REQ%", "%REQ(a?b?c)%", "%HOSTNAME(a)%", "%START_TIME(%n)%"] {
            assert!(check(value).is_err(), "{value}");
        }
    }

    #[test]
    fn a_log_has_more_operators() {
        for value in ["%CEL(size(request.path) % 2):5% %DURATION%", "%METADATA(ROUTE:a)%", "%REQ_WITHOUT_QUERY(:path)%"]
        {
            assert!(check_log(value).is_ok() && check(value).is_err(), "{value}");
        }
        for value in ["%CEL(a +)%", "%CEL(a\n)%", "%CEL(a)", "%CEL(size(a)%2)%", "%METADATA(NOPE:a)%"] {
            assert!(check_log(value).is_err(), "{value}");
        }
    }
}
