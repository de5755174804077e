//! Judges one resource as `lateen validate` does.

use lateen_api::{Note, Problem};
use serde_json::value::RawValue;

use super::review::Verdict;

/// `before` is the stored object, if this is an update.
pub(super) fn judge(object: &RawValue, before: Option<&RawValue>) -> Verdict {
    let (errors, warnings) = faults(object);
    // What was stored with errors can still be labelled, and lose its finalizers.
    if errors.is_empty() || before.is_some_and(|before| faults(before).0 == errors && spec(before) == spec(object)) {
        return Verdict { warnings: [errors, warnings].concat(), ..Verdict::default() };
    }
    Verdict { warnings, ..Verdict::refused(errors.join("\n")) }
}

fn spec(object: &RawValue) -> Option<&str> {
    #[derive(serde::Deserialize)]
    struct Manifest<'a> {
        #[serde(borrow)]
        spec: &'a RawValue,
    }
    serde_json::from_str(object.get()).ok().map(|Manifest { spec }| spec.get())
}

/// The errors and the warnings.
fn faults(object: &RawValue) -> (Vec<String>, Vec<String>) {
    let notes = |notes: Vec<Note>| (notes.into_iter().map(|note| note.message).collect(), Vec::new());
    let read = match lateen_api::parse(object.get().as_bytes()) {
        Ok(read) if read.unidentified.is_empty() => read,
        Ok(read) => return notes(read.unidentified),
        Err(faults) => return notes(faults),
    };
    let problems = || read.resources.iter().flat_map(|it| it.resource.problems());
    let lines = |is_error| problems().filter(|it| it.is_error() == is_error).map(Problem::to_string).collect();
    (lines(true), lines(false))
}

#[cfg(test)]
mod tests {
    use serde_json::{json, value::to_raw_value};

    use super::*;

    fn policy(mode: &str, label: &str) -> Box<RawValue> {
        let metadata = json!({"name": "a", "namespace": "shop", "labels": {"team": label}});
        let spec = json!({"mtls": {"mode": mode}});
        to_raw_value(&json!({"apiVersion": "security.istio.io/v1", "kind": "PeerAuthentication", "metadata": metadata, "spec": spec}))
            .unwrap()
    }

    #[test]
    fn an_error_is_refused_with_its_field_and_its_help() {
        assert_eq!(judge(&policy("STRICT", "a"), None), Verdict::default());
        let refusal = judge(&policy("STRIKT", "a"), Some(&policy("STRICT", "a"))).refusal.unwrap();
        assert!(refusal.starts_with("spec.mtls.mode: ") && refusal.ends_with("did you mean `STRICT`?"), "{refusal}");
    }

    #[test]
    fn a_stored_error_does_not_block_a_change_of_metadata() {
        let verdict = judge(&policy("STRIKT", "b"), Some(&policy("STRIKT", "a")));
        assert_eq!((verdict.refusal, verdict.warnings.len()), (None, 1));
    }
}
