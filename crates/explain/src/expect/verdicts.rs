//! How the tests came out, as text and as JUnit's XML.

use std::fmt::{self, Display, Formatter};

use quick_xml::escape::escape;
use serde::Serialize;

use crate::{
    Explanation,
    explanation::Doubt,
    phrases::inert,
    text::{BAD, DIM, GOOD, WARY, provided},
};

#[derive(Serialize)]
pub struct Verdicts {
    pub(super) suites: Vec<Suite>,
}

#[derive(Serialize)]
pub(super) struct Suite {
    pub(super) file: String,
    pub(super) tests: Vec<Verdict>,
}

#[derive(Serialize)]
pub(super) struct Verdict {
    pub(super) name: String,
    pub(super) line: u64,
    #[serde(flatten)]
    pub(super) result: Finding,
}

#[derive(Serialize)]
#[serde(tag = "result", rename_all = "camelCase")]
pub(super) enum Finding {
    Passed {
        doubts: Vec<Doubt>,
    },
    Failed {
        unmet: Vec<String>,
        explanation: Box<Explanation>,
    },
    /// The call could not be explained.
    Error {
        message: String,
    },
}

/// Of tests, failures and errors.
fn counts<'v>(tests: impl Iterator<Item = &'v Verdict>) -> [usize; 3] {
    tests.fold([0; 3], |[all, failed, errors], test| match test.result {
        Finding::Passed { .. } => [all + 1, failed, errors],
        Finding::Failed { .. } => [all + 1, failed + 1, errors],
        Finding::Error { .. } => [all + 1, failed, errors + 1],
    })
}

fn expected(unmet: &[String]) -> String {
    inert(&format!("expected {}", unmet.join(", and ")))
}

impl Verdicts {
    fn counts(&self) -> [usize; 3] {
        counts(self.suites.iter().flat_map(|suite| &suite.tests))
    }

    pub fn have_passed(&self) -> bool {
        matches!(self.counts(), [_, 0, 0])
    }

    pub fn junit(&self) -> impl Display {
        let text = |text: &str| escape(inert(text)).into_owned();
        let totals = |[tests, failures, errors]: [usize; 3]| {
            format!(r#"tests="{tests}" failures="{failures}" errors="{errors}""#)
        };
        fmt::from_fn(move |f| {
            writeln!(f, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
            writeln!(f, r#"<testsuites name="lateen" {}>"#, totals(self.counts()))?;
            for Suite { file, tests } in &self.suites {
                let file = text(file);
                writeln!(f, r#"  <testsuite name="{file}" {}>"#, totals(counts(tests.iter())))?;
                for Verdict { name, line, result } in tests {
                    write!(f, r#"    <testcase name="{}" classname="{file}" file="{file}" line="{line}""#, text(name))?;
                    let inner = match result {
                        Finding::Passed { doubts } => {
                            provided(doubts).map(|it| format!("<system-out>{it}</system-out>"))
                        }
                        Finding::Failed { unmet, explanation } => {
                            let plain = anstream::adapter::strip_str(&explanation.to_string()).to_string();
                            Some(format!(
                                r#"<failure message="{}">{}</failure>"#,
                                text(&expected(unmet)),
                                escape(plain)
                            ))
                        }
                        Finding::Error { message } => Some(format!(r#"<error message="{}"/>"#, text(message))),
                    };
                    match inner {
                        Some(inner) => writeln!(f, ">\n      {inner}\n    </testcase>")?,
                        None => writeln!(f, "/>")?,
                    }
                }
                writeln!(f, "  </testsuite>")?;
            }
            writeln!(f, "</testsuites>")
        })
    }
}

impl Display for Verdicts {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for Suite { file, tests } in &self.suites {
            for Verdict { name, line, result } in tests {
                let (name, place) = (inert(name), format!("{DIM}({}:{line}){DIM:#}", inert(file)));
                match result {
                    Finding::Passed { doubts } => {
                        let caveat = provided(doubts).map(|it| format!(", {WARY}{it}{WARY:#}")).unwrap_or_default();
                        writeln!(f, "{GOOD}ok{GOOD:#}    {name}{caveat}")?;
                    }
                    Finding::Failed { unmet, explanation } => {
                        writeln!(f, "{BAD}FAIL{BAD:#}  {name} {place}\n      {}\n", expected(unmet))?;
                        let indented = |line: &str| writeln!(f, "{}", format!("      {line}").trim_end());
                        explanation.to_string().lines().chain([""]).try_for_each(indented)?;
                    }
                    Finding::Error { message } => writeln!(f, "{BAD}ERROR{BAD:#} {name} {place}\n      {message}")?,
                }
            }
        }
        let [all, failed, errors] = self.counts();
        writeln!(f, "\n{} passed, {} failed", all - failed - errors, failed + errors)
    }
}
