//! Expressions in CEL.

use lateen_cel::Program;

use super::{Flaw, Verdict};

pub(crate) fn check(text: &str) -> Verdict {
    Program::parse(text).map(drop).map_err(|error| Flaw::new(format!("invalid CEL: {error}")))
}
