//! Expectations about calls, written in YAML and checked by explaining each call.

mod check;
mod file;
mod verdicts;

use std::time::SystemTime;

pub use file::Expectations;
pub use verdicts::Verdicts;
use verdicts::{Finding, Verdict};

use crate::Mesh;

impl Mesh {
    /// `namespace` is that of the callers for which neither they nor their file name one.
    pub fn test(&mut self, files: &[Expectations], namespace: &str, now: SystemTime) -> Verdicts {
        let mut suites = Vec::new();
        for file in files {
            let verdicts = file.tests(namespace).map(|test| {
                let result = match self.explain(&test.question, now) {
                    Ok(explanation) => match check::unmet(test.expected, &explanation.outcomes) {
                        unmet if unmet.is_empty() => Finding::Passed { doubts: check::doubts(&explanation.outcomes) },
                        unmet => Finding::Failed { unmet, explanation: Box::new(explanation) },
                    },
                    Err(error) => Finding::Error { message: error.to_string() },
                };
                Verdict { name: test.name, line: test.line, result }
            });
            suites.push(verdicts::Suite { file: file.name.clone(), tests: verdicts.collect() });
        }
        Verdicts { suites }
    }
}
