//! Timestamps and durations, as manifests write them.

use std::time::Duration;

/// An instant, as time since the Unix epoch.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp {
    pub seconds: i64,
    pub nanos: u32,
}

impl Timestamp {
    /// Reads RFC 3339, such as `2026-01-31T09:30:00Z`.
    pub fn parse(text: &str) -> Option<Self> {
        let instant: jiff::Timestamp = text.parse().ok()?;
        let nanos = instant.as_nanosecond();
        Some(Self {
            seconds: i64::try_from(nanos.div_euclid(1_000_000_000)).ok()?,
            nanos: u32::try_from(nanos.rem_euclid(1_000_000_000)).ok()?,
        })
    }
}

/// Reads Go's form (`1h30m`, `0.5s`), of which protobuf's is a subset. Like Go's, it ends at about 292 years.
pub fn parse_duration(text: &str) -> Option<Duration> {
    const UNITS: [(&str, u128); 8] = [
        ("ns", 1),
        ("us", 1_000),
        ("\u{b5}s", 1_000),
        ("\u{3bc}s", 1_000),
        ("ms", 1_000_000),
        ("s", 1_000_000_000),
        ("m", 60_000_000_000),
        ("h", 3_600_000_000_000),
    ];
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut rest = text.strip_prefix('+').unwrap_or(text);
    if rest == "0" {
        return Some(Duration::ZERO);
    }
    let mut nanos = 0u128;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let (_, scale) = UNITS.iter().find(|(name, _)| *name == unit)?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let fraction = &fraction[..fraction.len().min(15)];
        let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
        nanos = nanos.checked_add(digits.checked_mul(*scale)? / 10u128.pow(fraction.len() as u32))?;
        if tail.is_empty() {
            return i64::try_from(nanos).ok().map(|nanos| Duration::from_nanos(nanos.unsigned_abs()));
        }
        rest = tail;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_follow_go() {
        for (text, millis) in [("0", 0), ("0s", 0), ("1.5s", 1500), (".5s", 500), ("1h2m3s4ms", 3_723_004)] {
            assert_eq!(parse_duration(text), Some(Duration::from_millis(millis)), "{text}");
        }
        for text in ["", "5", "s", "-1s", "1d", "1.2.3s", "1s ", "3000000h", "1s5"] {
            assert_eq!(parse_duration(text), None, "{text}");
        }
    }

    #[test]
    fn timestamps_order_across_offsets() {
        let parse = |text| Timestamp::parse(text).unwrap();
        assert!(parse("2026-01-01T01:00:00+02:00") < parse("2026-01-01T00:00:00Z"));
        assert_eq!(Timestamp::parse("2026-02-30T00:00:00Z"), None);
    }
}
