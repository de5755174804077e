//! Keeps one identity from using up the CA.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use lateen_identity::SpiffeId;
use tokio::time::Instant;

/// All replicas of a workload share an identity, and may start together.
const BURST: Duration = Duration::from_secs(10);

pub(crate) struct RateLimit {
    cost: Duration,
    ledger: Mutex<Ledger>,
}

struct Ledger {
    /// When each identity's requests so far will have been paid off.
    paid_off: BTreeMap<SpiffeId, Instant>,
    swept: Instant,
}

impl RateLimit {
    pub(crate) fn new(per_second: NonZeroU32) -> Self {
        let ledger = Ledger { paid_off: BTreeMap::new(), swept: Instant::now() };
        Self { cost: Duration::from_secs(1) / per_second.get(), ledger: Mutex::new(ledger) }
    }

    pub(crate) fn admit(&self, caller: &SpiffeId, now: Instant) -> bool {
        let mut ledger = self.ledger.lock().unwrap_or_else(PoisonError::into_inner);
        if now > ledger.swept + BURST {
            ledger.paid_off.retain(|_, at| *at > now);
            ledger.swept = now;
        }
        let paid_off = ledger.paid_off.entry(caller.clone()).or_insert(now);
        let with_this = now.max(*paid_off) + self.cost;
        let admitted = with_this <= now + BURST;
        if admitted {
            *paid_off = with_this;
        }
        admitted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_identity_has_its_own_burst_and_earns_it_back() {
        let (limit, start) = (RateLimit::new(NonZeroU32::new(2).unwrap()), Instant::now());
        let admitted = |account: &str, seconds| {
            let id = format!("spiffe://mesh/ns/shop/sa/{account}").parse().unwrap();
            (0..100).filter(|_| limit.admit(&id, start + Duration::from_secs(seconds))).count()
        };
        assert_eq!([admitted("web", 0), admitted("db", 0), admitted("web", 3), admitted("web", 99)], [20, 20, 6, 20]);
        assert_eq!(limit.ledger.lock().unwrap().paid_off.len(), 1);
    }
}
