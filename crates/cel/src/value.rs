//! CEL's values, with their order and conversions.

use std::{cmp::Ordering, fmt, time::Duration};

use smol_str::SmolStr;

#[derive(Clone, Debug)]
pub enum Value {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    Text(SmolStr),
    /// In nanoseconds.
    Duration(i64),
    List(Vec<Self>),
    Map(Vec<(Self, Self)>),
}

impl Value {
    pub(crate) fn integer(&self) -> Option<i128> {
        match *self {
            Self::Int(number) => Some(number.into()),
            Self::Uint(number) => Some(number.into()),
            _ => None,
        }
    }

    pub(crate) fn double(&self) -> Option<f64> {
        if let Self::Double(number) = *self { Some(number) } else { self.integer().map(|number| number as f64) }
    }

    /// Numbers compare whatever their types; other values only with their own kind.
    pub(crate) fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Bool(left), Self::Bool(right)) => Some(left.cmp(right)),
            (Self::Text(left), Self::Text(right)) => Some(left.cmp(right)),
            (Self::Duration(left), Self::Duration(right)) => Some(left.cmp(right)),
            (Self::Double(_), _) | (_, Self::Double(_)) => self.double()?.partial_cmp(&other.double()?),
            _ => Some(self.integer()?.cmp(&other.integer()?)),
        }
    }

    /// Reads Go's notation, such as `1m30s`.
    pub(crate) fn parse_duration(text: &str) -> Option<Self> {
        const UNITS: [(&str, f64); 6] = [("ns", 1.0), ("us", 1e3), ("ms", 1e6), ("s", 1e9), ("m", 6e10), ("h", 3.6e12)];
        let (sign, mut rest) = text.strip_prefix('-').map_or((1.0, text), |rest| (-1.0, rest));
        let mut nanoseconds = 0.0;
        while !rest.is_empty() && rest != "0" {
            let (number, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
            let (after, unit) = UNITS.iter().find_map(|(name, unit)| Some((after.strip_prefix(name)?, unit)))?;
            (nanoseconds, rest) = (nanoseconds + number.parse::<f64>().ok()? * unit, after);
        }
        (!text.is_empty() && nanoseconds < i64::MAX as f64).then(|| Self::Duration((sign * nanoseconds).round() as i64))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::List(left), Self::List(right)) => left == right,
            (Self::Map(left), Self::Map(right)) => {
                left.len() == right.len() && left.iter().all(|it| right.contains(it))
            }
            _ => self.compare(other) == Some(Ordering::Equal),
        }
    }
}

/// As in a label or a log.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Bool(flag) => flag.fmt(f),
            Self::Int(number) => number.fmt(f),
            Self::Uint(number) => number.fmt(f),
            Self::Double(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
            Self::Duration(nanoseconds) => write!(f, "{}s", *nanoseconds as f64 / 1e9),
            Self::List(_) => f.write_str("list"),
            Self::Map(_) => f.write_str("map"),
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<Duration> for Value {
    fn from(duration: Duration) -> Self {
        Self::Duration(duration.as_nanos().try_into().unwrap_or(i64::MAX))
    }
}
