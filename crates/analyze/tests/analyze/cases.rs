//! In `tests/cases`, each line that draws messages ends in a comment with their codes. No other line may draw any.

use std::collections::BTreeSet;
use std::path::PathBuf;

use lateen_analyze::{Code, analyze};
use lateen_survey::Survey;

fn cases() -> Vec<PathBuf> {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases")).unwrap();
    folder.map(|entry| entry.unwrap().path()).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Lines, from 1, with their codes.
fn marked(case: &PathBuf) -> BTreeSet<(usize, String)> {
    let text = std::fs::read_to_string(case).unwrap();
    let comments = (1..).zip(text.lines()).filter_map(|(number, line)| Some((number, line.split_once(" # ")?.1)));
    comments.flat_map(|(number, codes)| codes.split(' ').map(move |code| (number, code.into()))).collect()
}

#[test]
fn messages_are_at_the_marked_lines_and_nowhere_else() {
    let mut wrong = Vec::new();
    for case in cases() {
        let (survey, marked) = (Survey::of_paths(&[&case], "default").unwrap(), marked(&case));
        wrong.extend(survey.reports().iter().map(ToString::to_string));
        let mut unseen = marked.clone();
        for message in analyze(&survey) {
            let place = survey.locate(&message.resource, &message.field).unwrap();
            let mark = (place.line, message.code.to_string());
            unseen.remove(&mark);
            if !marked.contains(&mark) {
                wrong.push(format!("{place}: unexpected {}: {}: {}", message.code, message.field, message.text));
            }
        }
        wrong.extend(unseen.iter().map(|(line, code)| format!("{}:{line}: no {code}", case.display())));
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[test]
fn every_code_has_a_case() {
    let marked: BTreeSet<_> = cases().iter().flat_map(marked).map(|(_, code)| code).collect();
    let lacking: Vec<_> = Code::ALL.iter().map(|code| code.id()).filter(|code| !marked.contains(*code)).collect();
    assert!(lacking.is_empty(), "{lacking:?}");
}
