//! Waiting for a workload's callers to leave.

use std::time::Duration;

use crate::agent::{Agent, envoy};

/// Also the least time that the control plane has to tell the callers.
const SILENCE: Duration = Duration::from_millis(500);
/// Callers outside the mesh may never leave.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

pub(super) async fn wait(agent: &Agent) {
    until_still(|| arrivals(agent)).await;
}

/// A proxy that cannot be asked has no callers either.
async fn arrivals(agent: &Agent) -> Option<u64> {
    match &agent.native {
        Some(native) => Some(native.proxy.arrivals()),
        None => envoy::arrivals(&agent.settings).await.ok(),
    }
}

async fn until_still<Count: Future<Output = Option<u64>>>(count: impl Fn() -> Count) {
    let watching = async {
        let mut last = count().await;
        loop {
            tokio::time::sleep(SILENCE).await;
            if std::mem::replace(&mut last, count().await) == last {
                return;
            }
        }
    };
    let _ = tokio::time::timeout(LONGEST_WAIT, watching).await;
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn it_waits_for_silence_but_not_for_ever() {
        for (calls_end, expected) in [(0, 500), (1200, 2000), (60_000, 5000)] {
            let start = Instant::now();
            until_still(|| std::future::ready(Some(start.elapsed().as_millis().min(calls_end) as u64))).await;
            assert_eq!(start.elapsed().as_millis(), expected);
        }
    }
}
