//! The size of RE2's programs, on which Envoy has limits.

use regex_syntax::{
    hir::{Class, ClassUnicodeRange, Hir, HirKind},
    utf8::Utf8Sequences,
};

/// What every program has.
const FRAME: usize = 8;
/// RE2 has a short form for all that is beyond ASCII.
const BEYOND_ASCII: usize = 12;

/// An estimate from above of the instructions that RE2 compiles an expression to.
pub fn program_size(hir: &Hir) -> usize {
    size(hir).saturating_add(FRAME)
}

fn size(hir: &Hir) -> usize {
    let sum = |parts: &[Hir]| parts.iter().map(size).fold(0, usize::saturating_add);
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => 1,
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Class(Class::Bytes(class)) => 2 * class.ranges().len(),
        HirKind::Class(Class::Unicode(class)) => class.iter().map(range_size).sum(),
        HirKind::Repetition(repetition) => {
            let copies = repetition.max.unwrap_or(repetition.min).max(1) as usize;
            size(&repetition.sub).saturating_add(2).saturating_mul(copies)
        }
        HirKind::Capture(capture) => size(&capture.sub).saturating_add(2),
        HirKind::Concat(parts) => sum(parts),
        HirKind::Alternation(parts) => sum(parts).saturating_add(parts.len()),
    }
}

fn range_size(range: &ClassUnicodeRange) -> usize {
    match range.start().is_ascii() && range.end() == char::MAX {
        true => BEYOND_ASCII,
        false => Utf8Sequences::new(range.start(), range.end()).map(|sequence| sequence.len()).sum(),
    }
}
