//! Header names, and reading headers.

use std::borrow::Cow;

use ::http::{HeaderMap, HeaderName, HeaderValue, header};

macro_rules! names {
    ($($constant:ident = $name:literal,)*) => { $(pub(super) const $constant: HeaderName = HeaderName::from_static($name);)* };
}

names! {
    ATTEMPT_COUNT = "x-envoy-attempt-count",
    CLIENT_CERT = "x-forwarded-client-cert",
    EXPECTED_TIMEOUT = "x-envoy-expected-rq-timeout-ms",
    EXTERNAL_ADDRESS = "x-envoy-external-address",
    FORWARDED_FOR = "x-forwarded-for",
    FORWARDED_HOST = "x-forwarded-host",
    FORWARDED_PORT = "x-forwarded-port",
    FORWARDED_PROTO = "x-forwarded-proto",
    GRPC_MESSAGE = "grpc-message",
    GRPC_STATUS = "grpc-status",
    ORIGINAL_PATH = "x-envoy-original-path",
    REQUEST_ID = "x-request-id",
    SERVICE_TIME = "x-envoy-upstream-service-time",
}

pub(super) fn text(value: &HeaderValue) -> Cow<'_, str> {
    String::from_utf8_lossy(value.as_bytes())
}

/// As HTTP/1.1 would write them, with the empty line that follows.
pub(super) fn size(headers: &HeaderMap) -> u64 {
    let lines = headers.iter().map(|(name, value)| name.as_str().len() + value.len() + ": \r\n".len());
    (lines.sum::<usize>() + "\r\n".len()) as u64
}

/// The items of a header that is a list.
pub(super) fn items(headers: &HeaderMap, name: HeaderName) -> impl DoubleEndedIterator<Item = &[u8]> {
    headers
        .get_all(name)
        .into_iter()
        .flat_map(|value| value.as_bytes().split(|byte| *byte == b','))
        .map(<[u8]>::trim_ascii)
}

pub(super) fn lists(headers: &HeaderMap, name: HeaderName, item: &str) -> bool {
    items(headers, name).any(|found| found.eq_ignore_ascii_case(item.as_bytes()))
}

/// Adds to a list, which is left as one header. Text that cannot be in a header is not added.
pub(super) fn append_item(headers: &mut HeaderMap, name: HeaderName, item: &str) {
    let list = super::joined(headers, name.as_str()).map_or_else(|| item.into(), |list| format!("{list},{item}"));
    set(headers, name, list);
}

pub(super) fn set(headers: &mut HeaderMap, name: HeaderName, value: impl TryInto<HeaderValue>) {
    if let Ok(value) = value.try_into() {
        headers.insert(name, value);
    }
}

pub(super) fn remove_where(headers: &mut HeaderMap, unwanted: impl Fn(&str) -> bool) {
    while let Some(name) = headers.keys().find(|name| unwanted(name.as_str())).cloned() {
        headers.remove(name);
    }
}

fn is_about_connection(name: &str) -> bool {
    matches!(name, "connection" | "keep-alive" | "proxy-connection" | "transfer-encoding" | "upgrade" | "te")
}

/// Only the proxy may write these, since they say where a message ends and where it goes.
pub(crate) fn is_framing(name: &HeaderName) -> bool {
    is_about_connection(name.as_str()) || name == header::CONTENT_LENGTH || name == header::HOST
}

/// Removes what is about one connection. A caller cannot have what a proxy in front has reported removed with it.
pub(super) fn remove_hop_headers(headers: &mut HeaderMap) {
    if !headers.keys().any(|name| is_about_connection(name.as_str())) {
        return;
    }
    let takes_trailers = lists(headers, header::TE, "trailers");
    if headers.contains_key(header::TRANSFER_ENCODING) {
        headers.remove(header::CONTENT_LENGTH);
    }
    let named = items(headers, header::CONNECTION).filter(|it| !it.eq_ignore_ascii_case(b"keep-alive"));
    let named: Vec<_> = named.take(super::MAX_HEADERS).filter_map(|name| HeaderName::from_bytes(name).ok()).collect();
    remove_where(headers, |name| {
        is_about_connection(name) || named.iter().any(|it| it == name) && !name.starts_with("x-forwarded-")
    });
    if takes_trailers {
        headers.insert(header::TE, HeaderValue::from_static("trailers"));
    }
}

pub(super) fn mark_upgrade(headers: &mut HeaderMap) {
    headers.insert(header::CONNECTION, HeaderValue::from_static("upgrade"));
    headers.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
}
