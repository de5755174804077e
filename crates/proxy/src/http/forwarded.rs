//! The headers by which a proxy tells the upstream about the caller. The caller's own are believed only where trusted.

use std::{fmt::Write, net::SocketAddr};

use ::http::{HeaderMap, HeaderValue, Version, uri::Scheme};
use aws_lc_rs::digest::SHA256;
use lateen_model::{CertDetails, Direction, ForwardClientCert, HttpSettings};

use super::{Head, headers};
use crate::{connection::Session, tls::Handshake};

/// Room for what is usually added, so that the map grows once at most.
const ADDED_HEADERS: usize = 4;

/// Gives the client's address.
pub(super) fn describe_caller(
    head: &mut Head,
    session: &Session,
    direction: Direction,
    settings: &HttpSettings,
) -> SocketAddr {
    let (fields, caller) = (&mut head.headers, &session.caller);
    let is_edge = settings.trusted_hops.is_some();
    if (is_edge || direction == Direction::Inbound) && !session.is_from_mesh() {
        headers::remove_where(fields, |name| name.starts_with("x-envoy-"));
    } else if session.is_from_mesh() {
        headers::remove_where(fields, |name| name == "x-envoy-decorator-operation");
    }

    // Comparing the few names that are there is quicker than hashing each that might be.
    let mut present = [false; 4];
    for name in fields.keys().map(|name| name.as_str()) {
        let known = ["x-forwarded-for", "x-forwarded-proto", "x-request-id", "x-forwarded-client-cert"];
        present.iter_mut().zip(known).for_each(|(is_present, known)| *is_present |= name == known);
    }
    let [has_clients, has_scheme, has_id, has_certificate] = present;
    let _ = fields.try_reserve(ADDED_HEADERS);

    let hops = settings.believed_hops();
    let reported = if has_clients { settings.reported_client(fields) } else { None };
    let remote = reported.map_or(caller.remote, |ip| SocketAddr::new(ip, 0));
    if is_edge {
        headers::append_item(fields, headers::FORWARDED_FOR, &caller.remote.ip().to_string());
        headers::set(fields, headers::EXTERNAL_ADDRESS, remote.ip().to_string());
    }
    if hops == 0 || !has_scheme {
        let scheme = if session.secured.is_some() && !session.is_at_waypoint { "https" } else { "http" };
        fields.insert(headers::FORWARDED_PROTO, HeaderValue::from_static(scheme));
    }
    if settings.forwarded_port && (hops == 0 || !fields.contains_key(headers::FORWARDED_PORT)) {
        fields.insert(headers::FORWARDED_PORT, caller.destination.port().into());
    }
    if let Some(id) = (settings.request_id && (is_edge || !has_id)).then(request_id).flatten() {
        fields.insert(headers::REQUEST_ID, id);
    }
    if has_certificate || session.peer().is_some() {
        describe_certificate(fields, session, settings);
    }
    if head.version != Version::HTTP_2 {
        head.scheme = if is_https(head) { Scheme::HTTPS } else { Scheme::HTTP };
    }
    remote
}

/// Whether the client, as far as it is known, used TLS.
pub(super) fn is_https(head: &Head) -> bool {
    head.headers.get(headers::FORWARDED_PROTO).is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"https"))
}

/// A version 4 UUID.
fn request_id() -> Option<HeaderValue> {
    let (mut id, mut bits) = (*b"xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx", fastrand::u128(..));
    for place in id.iter_mut().filter(|place| place.is_ascii_alphabetic()) {
        let digit = if *place == b'y' { 8 | bits & 3 } else { bits & 15 };
        (*place, bits) = (b"0123456789abcdef"[digit as usize], bits >> 4);
    }
    let mut id = HeaderValue::from_bytes(&id).ok()?;
    // No other request has the same, so it is kept out of HTTP/2's table of repeated headers.
    id.set_sensitive(true);
    Some(id)
}

fn describe_certificate(fields: &mut HeaderMap, session: &Session, settings: &HttpSettings) {
    let secured = session.secured.as_ref().filter(|secured| secured.handshake.peer.is_some());
    let (secured, keeps_earlier) = match (settings.client_cert, secured) {
        (ForwardClientCert::AlwaysForward, _) | (ForwardClientCert::Forward, Some(_)) => return,
        (ForwardClientCert::Append, Some(secured)) => (secured, true),
        (ForwardClientCert::Replace, Some(secured)) => (secured, false),
        _ => return drop(fields.remove(headers::CLIENT_CERT)),
    };
    let describe = || HeaderValue::try_from(certificate_element(&secured.handshake, settings.cert_details)).ok();
    let (details, element) = secured.description.get_or_init(|| (settings.cert_details, describe()));
    let element = if *details == settings.cert_details { element.clone() } else { describe() };
    match element {
        Some(element) if keeps_earlier && fields.contains_key(headers::CLIENT_CERT) => {
            headers::append_item(fields, headers::CLIENT_CERT, &headers::text(&element));
        }
        Some(element) => drop(fields.insert(headers::CLIENT_CERT, element)),
        None => drop(fields.remove(headers::CLIENT_CERT)),
    }
}

fn certificate_element(handshake: &Handshake, details: CertDetails) -> String {
    let mut element = String::new();
    let mut add = |key: &str, value: &str, is_quoted: bool| {
        let separator = if element.is_empty() { "" } else { ";" };
        let _ = write!(element, "{separator}{key}={}", escaped(value, is_quoted));
    };
    handshake.own_certificate().iter().flat_map(|own| &own.uris).for_each(|uri| add("By", uri, false));
    let Some(peer) = &handshake.peer else { return element };
    peer.fingerprints(&SHA256).take(1).for_each(|hash| add("Hash", &hash, false));
    if details.cert {
        add("Cert", &peer.escaped_pem(1), true);
    }
    if details.chain {
        add("Chain", &peer.escaped_pem(usize::MAX), true);
    }
    if details.subject {
        add("Subject", &peer.subject, true);
    }
    if details.uri && peer.uris.is_empty() {
        add("URI", "", false);
    }
    peer.uris.iter().filter(|_| details.uri).for_each(|uri| add("URI", uri, false));
    peer.dns_names.iter().filter(|_| details.dns).for_each(|name| add("DNS", name, false));
    element
}

/// What a certificate says cannot end its value, start another, or be illegal in a header.
fn escaped(value: &str, is_quoted: bool) -> String {
    let mut text = String::new();
    let mut letters = value.chars();
    while let Some(letter) = letters.next() {
        match letter {
            // A subject comes with its own escapes.
            '\\' => text.extend(['\\', letters.next().filter(|next| !next.is_control()).unwrap_or('\\')]),
            '"' => text += "\\\"",
            _ if letter.is_control() => drop(write!(text, "%{:02X}", u32::from(letter))),
            _ => text.push(letter),
        }
    }
    if is_quoted || value.contains([',', ';', '=', '"', '\\']) { format!("\"{text}\"") } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_certificate_cannot_write_more_than_its_value() {
        assert_eq!(escaped("spiffe://a/b", false), "spiffe://a/b");
        assert_eq!(escaped("a;URI=b", false), r#""a;URI=b""#);
        assert_eq!(escaped("a\";URI=b\r\nx: y\\", false), r#""a\";URI=b%0D%0Ax: y\\""#);
        assert_eq!(escaped(r#"CN=a\"b"#, true), r#""CN=a\"b""#);
    }
}
