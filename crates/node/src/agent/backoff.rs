use std::time::Duration;

const FIRST: Duration = Duration::from_millis(100);
const LONGEST: Duration = Duration::from_secs(10);

/// Pauses that double, with jitter, so that a control plane that comes back is not met by all agents at once.
#[derive(Default)]
pub(super) struct Backoff {
    failures: u32,
}

impl Backoff {
    /// At most `limit`, unless that is shorter than the first pause.
    pub(super) fn next(&mut self, limit: Duration) -> Duration {
        let pause = FIRST.saturating_mul(2_u32.saturating_pow(self.failures)).min(limit.clamp(FIRST, LONGEST));
        self.failures = self.failures.saturating_add(1);
        pause.mul_f64(0.5 + fastrand::f64() / 2.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_up_to_the_limit() {
        let mut backoff = Backoff::default();
        let pauses: Vec<_> = (0..100).map(|_| backoff.next(Duration::MAX)).collect();
        assert!(pauses[0] <= FIRST && (LONGEST / 2..=LONGEST).contains(&pauses[99]));
        assert!((FIRST / 2..=FIRST).contains(&backoff.next(Duration::ZERO)));
    }
}
