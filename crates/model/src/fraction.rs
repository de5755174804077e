//! A share of a whole, exact enough to compare and hash.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Fraction(u32);

impl Fraction {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(1_000_000);

    /// Values outside 0 to 100 are clamped.
    pub fn percent(percent: f64) -> Self {
        Self((percent.clamp(0.0, 100.0) * 10_000.0).round() as u32)
    }

    pub fn per_million(self) -> u32 {
        self.0
    }

    pub fn as_percent(self) -> f64 {
        f64::from(self.0) / 10_000.0
    }
}
