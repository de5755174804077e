use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use super::{Flaw, Verdict, ensure};

/// Envoy counts nanoseconds in 64 bits, and some seconds in 32. This fits both.
const MAX_DURATION: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

pub(crate) fn within<T: PartialOrd + Display>(value: T, range: RangeInclusive<T>) -> Verdict {
    ensure(range.contains(&value), || {
        Flaw::new(format!("{value} is out of range")).help(format!(
            "it must be from {} to {}",
            range.start(),
            range.end()
        ))
    })
}

/// Istio keeps some counts in a signed number.
pub(crate) fn int32(number: u32) -> Verdict {
    within(number, 0..=i32::MAX.unsigned_abs())
}

pub(crate) fn port(number: u16) -> Verdict {
    ensure(number != 0, || Flaw::new("a port number from 1 to 65535 is required"))
}

pub(crate) fn percent(value: impl Into<f64>) -> Verdict {
    within(value.into(), 0.0..=100.0)
}

pub(crate) fn http_status(status: u16) -> Verdict {
    within(status, 200..=599)
}

pub(crate) fn duration(value: Duration) -> Verdict {
    ensure(value >= Duration::from_millis(1), || Flaw::new("the duration must be at least 1ms"))?;
    duration_or_zero(value)
}

pub(crate) fn duration_or_zero(value: Duration) -> Verdict {
    let is_whole = value.subsec_nanos().is_multiple_of(1_000_000);
    ensure(is_whole, || Flaw::new("the duration must be a whole number of milliseconds"))?;
    ensure(value <= MAX_DURATION, || Flaw::new("the duration can be at most 100 years"))
}

pub(crate) fn length(text: &str, range: RangeInclusive<usize>) -> Verdict {
    ensure(text.len() >= *range.start(), || Flaw::new("the value cannot be empty"))?;
    ensure(text.len() <= *range.end(), || Flaw::new(format!("the value is longer than {} bytes", range.end())))
}

pub(crate) fn filled(text: &str) -> Verdict {
    length(text, 1..=usize::MAX)
}

pub(crate) fn count(entries: usize, max: usize) -> Verdict {
    ensure(entries <= max, || Flaw::new(format!("there can be at most {max} entries")))
}
