//! Keeps two controllers that disagree, such as lateen and an Istio beside it, from overwriting each other without end.

use std::{collections::BTreeMap, fmt::Display, time::Duration};

use tokio::time::Instant;

use crate::calls::Failure;

const MAX_REPEATS: u32 = 3;
const MEMORY: Duration = Duration::from_secs(600);

/// What was last written to each object, how often in a row, and when.
pub(super) struct Rewrites<K, V>(BTreeMap<K, (V, u32, Instant)>);

impl<K: Ord + Display, V: PartialEq> Rewrites<K, V> {
    pub(super) fn new() -> Self {
        Self(BTreeMap::new())
    }

    pub(super) fn forget_old(&mut self, now: Instant) {
        self.0.retain(|_, (.., written)| now < *written + MEMORY);
    }

    pub(super) fn allows(&self, object: &K, content: &V) -> bool {
        self.repeats(object, content) < MAX_REPEATS
    }

    /// Takes the outcome of a write, and says whether to try it again soon.
    pub(super) fn conclude(&mut self, object: K, content: V, outcome: Result<(), Failure>) -> bool {
        match outcome {
            Ok(()) => self.note(object, content, Instant::now()),
            Err(failure) if failure.is_lasting() => {
                tracing::warn!("cannot write to {object}: {failure}");
                self.0.insert(object, (content, MAX_REPEATS, Instant::now()));
            }
            Err(_) => return true,
        }
        false
    }

    fn note(&mut self, object: K, content: V, now: Instant) {
        let repeats = self.repeats(&object, &content) + 1;
        if repeats == MAX_REPEATS {
            tracing::warn!("something else keeps undoing what is written to {object}; leaving it for 10 minutes");
        }
        self.0.insert(object, (content, repeats, now));
    }

    fn repeats(&self, object: &K, content: &V) -> u32 {
        self.0.get(object).filter(|(last, ..)| last == content).map_or(0, |(_, repeats, _)| *repeats)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_content_is_written_three_times_and_then_not_for_a_while() {
        let (mut rewrites, now) = (Rewrites::new(), Instant::now());
        for _ in 0..3 {
            assert!(rewrites.allows(&"a", &1));
            rewrites.note("a", 1, now);
        }
        assert!(!rewrites.allows(&"a", &1) && rewrites.allows(&"a", &2) && rewrites.allows(&"b", &1));
        rewrites.forget_old(now + MEMORY);
        assert!(rewrites.allows(&"a", &1));
    }
}
