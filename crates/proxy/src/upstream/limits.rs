//! Circuit breakers: what is over a limit fails at once, and does not pile up.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering::Relaxed},
};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Upstream;
use crate::record::{Reason, Trouble};

/// Nothing slows callers down for a mirror, so one that falls behind is left out.
const MAX_MIRRORED: u32 = 1024;

pub(super) struct Limits {
    /// HTTP/1 requests and relayed connections count one each, even where they share a connection.
    connections: Option<Arc<Semaphore>>,
    waiting: Arc<AtomicU32>,
    requests: Arc<AtomicU32>,
    retries: Arc<AtomicU32>,
    mirrored: Arc<AtomicU32>,
}

/// One of something, until it is dropped.
pub(crate) struct Counted(Arc<AtomicU32>);

impl Counted {
    pub(super) fn within(count: &Arc<AtomicU32>, limit: Option<u32>) -> Option<Self> {
        let counted = Self(count.clone());
        (count.fetch_add(1, Relaxed) < limit.unwrap_or(u32::MAX)).then_some(counted)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl Limits {
    pub(super) fn new(spec: &lateen_model::Upstream) -> Self {
        let (waiting, requests, retries, mirrored) = Default::default();
        let connections = spec.pool.max_connections.map(|limit| Arc::new(Semaphore::new(limit as usize)));
        Self { connections, waiting, requests, retries, mirrored }
    }
}

impl Upstream {
    fn overflow(&self, limit: &str) -> Trouble {
        Reason::Overflow.by(self.spec.origin.clone()).because(limit)
    }

    pub(super) fn count_request(&self) -> Result<Counted, Trouble> {
        Counted::within(&self.limits.requests, self.spec.pool.max_requests).ok_or_else(|| self.overflow("requests"))
    }

    pub(super) async fn count_connection(&self, may_wait: bool) -> Result<Option<OwnedSemaphorePermit>, Trouble> {
        let Some(connections) = &self.limits.connections else { return Ok(None) };
        if let Ok(permit) = connections.clone().try_acquire_owned() {
            return Ok(Some(permit));
        }
        let waiting = Counted::within(&self.limits.waiting, self.spec.pool.max_pending_requests);
        let _waiting = waiting.filter(|_| may_wait).ok_or_else(|| self.overflow("connections"))?;
        Ok(connections.clone().acquire_owned().await.ok())
    }

    pub(crate) fn count_mirror(&self) -> Option<Counted> {
        Counted::within(&self.limits.mirrored, Some(MAX_MIRRORED))
    }

    pub(crate) fn count_retry(&self) -> Option<Counted> {
        let by_budget = self.spec.retry_budget.map(|budget| {
            let share = f64::from(self.limits.requests.load(Relaxed)) * budget.share.as_percent() / 100.0;
            budget.minimum.max(share as u32)
        });
        Counted::within(&self.limits.retries, by_budget.or(self.spec.pool.max_retries))
    }
}
