//! The parts of an HTTP message.

use super::{Flaw, Verdict, ensure, header_format, numbers};

/// Envoy's limit on a configured header's name or value.
const MAX_HEADER_BYTES: usize = 16_384;

const METHODS: [&str; 10] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "CONNECT", "OPTIONS", "TRACE", "*"];

pub(crate) fn is_token(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte))
}

pub(crate) fn header_name(name: &str) -> Verdict {
    ensure(is_token(name), || Flaw::not(name, "a header name").help("use letters, digits and `-`"))?;
    numbers::length(name, 1..=MAX_HEADER_BYTES)
}

/// A header that is only read, so it may be a pseudo-header.
pub(crate) fn read_header_name(name: &str) -> Verdict {
    header_name(name.strip_prefix(':').unwrap_or(name))
}

pub(crate) fn is_authority(name: &str) -> bool {
    name.eq_ignore_ascii_case("host") || name.eq_ignore_ascii_case(":authority")
}

pub(crate) fn modified_header_name(name: &str) -> Verdict {
    ensure(!name.starts_with(':') && !is_authority(name), || {
        Flaw::new(format!("the header `{}` cannot be changed here", name.escape_debug()))
            .help("use a rewrite to change a request's host or path")
    })?;
    header_name(name)
}

/// Text that goes into a request line or a header as it is.
pub(crate) fn line(text: &str) -> Verdict {
    ensure(!text.bytes().any(|byte| byte.is_ascii_control() && byte != b'\t'), || {
        Flaw::new("the value has a line break or another control character")
    })?;
    numbers::length(text, 0..=MAX_HEADER_BYTES)
}

/// A header to set or add. Setting a request's host stands for rewriting it.
pub(crate) fn written_header(name: &str, value: &str, is_request: bool) -> Verdict {
    if !(is_request && is_authority(name)) {
        modified_header_name(name)?;
    }
    line(value)?;
    header_format::check(value)
}

pub(crate) fn cors_method(method: &str) -> Verdict {
    ensure(METHODS.contains(&method), || Flaw::not(method, "an HTTP method").suggest(method, &METHODS))
}

pub(crate) fn redirect_code(code: u16) -> Verdict {
    ensure([301, 302, 303, 307, 308].contains(&code), || {
        Flaw::new(format!("{code} is not a redirect's status")).help("use 301, 302, 303, 307 or 308")
    })
}
