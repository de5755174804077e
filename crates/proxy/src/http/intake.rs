//! Checks a request, and gives it the one form that policy, routing and the upstream all see.

use ::http::{
    HeaderMap, HeaderValue, Method, Version, header,
    request::Parts,
    uri::{Authority, PathAndQuery, Scheme},
};
use lateen_model::HttpSettings;

use super::{Head, MAX_HEADERS, headers};
use crate::record::{Reason, Trouble};

/// A request that is refused has a head too, for the log.
pub(super) fn read(parts: Parts, settings: &HttpSettings) -> (Head, Result<(), Trouble>) {
    let Parts { method, uri, version, headers: mut fields, extensions, .. } = parts;
    let uri = uri.into_parts();
    let host_count = fields.get_all(header::HOST).iter().count();
    let host = fields.remove(header::HOST);
    let authority = uri.authority.or_else(|| Authority::try_from(host?.as_bytes()).ok());
    let authority = authority.filter(|authority| host_count < 2 && !authority.as_str().contains('@'));
    let has_host = authority.is_some();
    let target = uri.path_and_query.unwrap_or(PathAndQuery::from_static("/"));
    let mut head = Head::new(method, authority.unwrap_or(Authority::from_static("-")), target);
    (head.headers, head.version) = (fields, version);
    if uri.scheme.is_some_and(|scheme| scheme.as_str().eq_ignore_ascii_case("https")) {
        head.scheme = Scheme::HTTPS;
    }
    if settings.preserve_header_case {
        head.spelling = extensions;
    }
    let outcome = tidy(&mut head, settings, has_host);
    (head, outcome)
}

fn bad(cause: &str) -> Trouble {
    Trouble::from(Reason::BadRequest).because(cause)
}

fn tidy(head: &mut Head, settings: &HttpSettings, has_host: bool) -> Result<(), Trouble> {
    if head.version == Version::HTTP_10 && !settings.accept_http_10 {
        return Err(Reason::OldProtocol.into());
    }
    if !has_host {
        return Err(bad("not exactly one valid host"));
    }
    if head.method == Method::CONNECT {
        return Err(Reason::NoRoute.into());
    }
    let target = head.target.as_str();
    if !(target.starts_with('/') || target == "*" && head.method == Method::OPTIONS) {
        return Err(bad("a relative path"));
    }
    // Some applications take `get` for `GET`, which a policy would not have.
    if head.method.as_str().bytes().any(|byte| byte.is_ascii_lowercase()) {
        return Err(bad("a method in lower case"));
    }
    if target != "*" && !settings.path.leaves(target) {
        head.set_target(settings.path.apply(target))?;
    }
    let fields = &mut head.headers;
    if fields.contains_key(header::TRANSFER_ENCODING) {
        let mut codings = headers::items(fields, header::TRANSFER_ENCODING);
        if !codings.next().is_some_and(|coding| coding.eq_ignore_ascii_case(b"chunked")) || codings.next().is_some() {
            return Err(Reason::UnknownCoding.into());
        }
    }
    if fields.contains_key(header::UPGRADE) && headers::lists(fields, header::CONNECTION, "upgrade") {
        head.is_upgrade = headers::lists(fields, header::UPGRADE, "websocket");
        // An offer of HTTP/2 or TLS may be ignored, and clients make it unasked.
        let is_offer = |it: &[u8]| it.eq_ignore_ascii_case(b"h2c") || it.to_ascii_lowercase().starts_with(b"tls/");
        if !head.is_upgrade && !headers::items(fields, header::UPGRADE).all(is_offer) {
            return Err(Reason::UnknownUpgrade.into());
        }
    }
    headers::remove_hop_headers(fields);
    // The proxy tells the caller to go on when the upstream takes the body.
    fields.remove(header::EXPECT);
    if fields.len() > MAX_HEADERS {
        return Err(Reason::HeadTooLarge.into());
    }
    Ok(())
}

/// Gives HTTP/2 headers the form that they would have in HTTP/1.
pub(super) fn from_http2(fields: &mut HeaderMap) {
    for value in fields.values_mut().filter(|value| value.as_bytes().trim_ascii().len() < value.len()) {
        *value = HeaderValue::from_bytes(value.as_bytes().trim_ascii()).unwrap_or(HeaderValue::from_static(""));
    }
    if fields.get_all(header::COOKIE).iter().nth(1).is_some() {
        let crumbs: Vec<_> = fields.get_all(header::COOKIE).iter().map(HeaderValue::as_bytes).collect();
        let cookies = crumbs.join(&b"; "[..]);
        headers::set(fields, header::COOKIE, cookies);
    }
}
