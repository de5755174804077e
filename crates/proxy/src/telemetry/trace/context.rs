//! Trace context in headers: W3C's `traceparent`, B3 in one header or several, and the mark in `x-request-id`.

use ::http::{HeaderMap, HeaderValue};
use lateen_model::Fraction;

const TRACEPARENT: &str = "traceparent";
pub(super) const TRACESTATE: &str = "tracestate";
const B3: &str = "b3";
const B3_TRACE: &str = "x-b3-traceid";
const B3_SPAN: &str = "x-b3-spanid";
const B3_PARENT: &str = "x-b3-parentspanid";
const B3_SAMPLED: &str = "x-b3-sampled";
const B3_FLAGS: &str = "x-b3-flags";
const REQUEST_ID: &str = "x-request-id";
/// Where a UUID has its version. Envoy keeps its decision there.
const MARK_POSITION: usize = 14;
const UUID_LENGTH: usize = 36;

/// What a caller has passed on. Malformed headers count as absent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Inherited {
    /// The trace, and the caller's span.
    pub(super) ids: Option<(u128, u64)>,
    pub(super) is_sampled: Option<bool>,
}

#[derive(Clone, Copy)]
pub(super) struct Passed {
    pub(super) trace: u128,
    pub(super) span: u64,
    pub(super) parent: Option<u64>,
    pub(super) is_sampled: bool,
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn set(headers: &mut HeaderMap, name: &'static str, value: impl TryInto<HeaderValue>) {
    if let Ok(mut value) = value.try_into() {
        // No other request has the same, so it is kept out of HTTP/2's table of repeated headers.
        value.set_sensitive(true);
        headers.insert(name, value);
    }
}

fn hex(text: &str, lengths: &[usize]) -> Option<u128> {
    let is_sound = lengths.contains(&text.len()) && text.bytes().all(|digit| digit.is_ascii_hexdigit());
    u128::from_str_radix(text, 16).ok().filter(|_| is_sound)
}

fn ids(trace: &str, lengths: &[usize], span: &str) -> Option<(u128, u64)> {
    Some((hex(trace, lengths)?, hex(span, &[16])? as u64)).filter(|(trace, span)| *trace != 0 && *span != 0)
}

pub(super) fn read_w3c(headers: &HeaderMap) -> Option<Inherited> {
    let mut parts = text(headers, TRACEPARENT)?.split('-');
    let version = hex(parts.next()?, &[2]).filter(|version| *version != 0xff)?;
    let (ids, flags) = (ids(parts.next()?, &[32], parts.next()?)?, hex(parts.next()?, &[2])?);
    // A later version may add parts.
    (version > 0 || parts.next().is_none()).then_some(Inherited { ids: Some(ids), is_sampled: Some(flags & 1 == 1) })
}

pub(super) fn write_w3c(headers: &mut HeaderMap, Passed { trace, span, is_sampled, .. }: Passed) {
    set(headers, TRACEPARENT, format!("00-{trace:032x}-{span:016x}-0{}", u8::from(is_sampled)));
}

pub(super) fn read_b3(headers: &HeaderMap) -> Option<Inherited> {
    let decision = |text: &str| match text {
        "1" | "d" | "true" => Some(true),
        "0" | "false" => Some(false),
        _ => None,
    };
    let (trace, span, sampled) = match text(headers, B3).map(|single| single.split('-')) {
        Some(mut parts) => match (parts.next(), parts.next()) {
            (alone, None) => (None, None, alone),
            (trace, span) => (trace, span, parts.next()),
        },
        None => {
            let debug = text(headers, B3_FLAGS).filter(|flags| *flags == "1");
            (text(headers, B3_TRACE), text(headers, B3_SPAN), debug.or(text(headers, B3_SAMPLED)))
        }
    };
    let ids = trace.zip(span).and_then(|(trace, span)| ids(trace, &[16, 32], span));
    Some(Inherited { ids, is_sampled: sampled.and_then(decision) }).filter(|found| *found != Inherited::default())
}

pub(super) fn write_b3(headers: &mut HeaderMap, Passed { trace, span, parent, is_sampled }: Passed) {
    // The next hop would prefer it to the others.
    headers.remove(B3);
    headers.remove(B3_PARENT);
    set(headers, B3_TRACE, b3_trace(trace));
    set(headers, B3_SPAN, format!("{span:016x}"));
    parent.into_iter().for_each(|parent| set(headers, B3_PARENT, format!("{parent:016x}")));
    headers.insert(B3_SAMPLED, HeaderValue::from_static(if is_sampled { "1" } else { "0" }));
}

pub(super) fn b3_trace(trace: u128) -> String {
    if trace >> 64 == 0 { format!("{trace:016x}") } else { format!("{trace:032x}") }
}

/// Decides as Envoy does, so that every proxy which sees the id agrees. Gives `None` unless it is a UUID.
pub(super) fn sample_by_request_id(headers: &mut HeaderMap, share: Fraction) -> Option<bool> {
    let mut id: [u8; UUID_LENGTH] = headers.get(REQUEST_ID)?.as_bytes().try_into().ok()?;
    let number = hex(str::from_utf8(&id[..8]).ok()?, &[8])?;
    if matches!(id[MARK_POSITION], b'9' | b'a' | b'b') {
        return Some(true);
    }
    let is_sampled = number % 10_000 * 100 < u128::from(share.per_million());
    if is_sampled {
        id[MARK_POSITION] = b'9';
        set(headers, REQUEST_ID, &id[..]);
    }
    Some(is_sampled)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(pairs: &[(&'static str, &str)]) -> HeaderMap {
        pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
    }

    #[test]
    fn only_a_sound_traceparent_is_followed() {
        let (trace, span) = (format!("{:032x}", 0xab), format!("{:016x}", 0xcd));
        let read = |value: String| read_w3c(&headers(&[(TRACEPARENT, &value)]));
        let found = |is_sampled| Some(Inherited { ids: Some((0xab, 0xcd)), is_sampled: Some(is_sampled) });
        assert_eq!(read(format!("00-{trace}-{span}-03")), found(true));
        assert_eq!(read(format!("01-{trace}-{span}-02-more")), found(false));
        for unsound in [
            format!("00-{trace}-{span}-01-more"),
            format!("ff-{trace}-{span}-01"),
            format!("00-{:032}-{span}-01", 0),
            format!("00-{span}-{span}-01"),
            format!("00-{trace}-+{}-01", &span[1..]),
            format!("00-{trace}-{span}"),
        ] {
            assert_eq!(read(unsound.clone()), None, "{unsound}");
        }
    }

    #[test]
    fn b3_is_read_in_either_form_and_passed_on_in_one() {
        let mut single = headers(&[(B3, "00000000000000ab-00000000000000cd-d-0000000000000001")]);
        assert_eq!(read_b3(&single), Some(Inherited { ids: Some((0xab, 0xcd)), is_sampled: Some(true) }));
        assert_eq!(read_b3(&headers(&[(B3, "0")])), Some(Inherited { ids: None, is_sampled: Some(false) }));
        assert_eq!(read_b3(&headers(&[(B3_TRACE, "xyz"), (B3_SPAN, "00000000000000cd")])), None);
        write_b3(&mut single, Passed { trace: 0xab, span: 0xef, parent: Some(0xcd), is_sampled: false });
        assert_eq!(read_b3(&single), Some(Inherited { ids: Some((0xab, 0xef)), is_sampled: Some(false) }));
        assert_eq!([&single[B3_TRACE], &single[B3_PARENT]], ["00000000000000ab", "00000000000000cd"]);
    }

    #[test]
    fn a_request_id_decides_and_keeps_the_decision() {
        let with_id = |start| headers(&[(REQUEST_ID, &format!("{start:08x}-0000-4000-8000-000000000000"))]);
        let (mut low, share) = (with_id(10_099), Fraction::percent(1.0));
        assert_eq!(sample_by_request_id(&mut with_id(10_100), share), Some(false));
        assert_eq!(sample_by_request_id(&mut low, share), Some(true));
        assert_eq!(sample_by_request_id(&mut low, Fraction::NONE), Some(true));
        assert_eq!(sample_by_request_id(&mut headers(&[(REQUEST_ID, "mine")]), share), None);
    }
}
