//! What all calls to the API server share.

use std::time::Duration;

const FIRST_PAUSE: Duration = Duration::from_millis(200);
pub(crate) const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Backoff(Duration);

impl Default for Backoff {
    fn default() -> Self {
        Self(FIRST_PAUSE)
    }
}

impl Backoff {
    pub(crate) async fn wait(&mut self) {
        tokio::time::sleep(self.0.mul_f32(0.5 + fastrand::f32() / 2.0)).await;
        self.0 = LONGEST_PAUSE.min(self.0 * 2);
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{message}")]
    Refused { code: u16, message: String },
    #[error("{0}")]
    Unanswered(String),
}

impl Failure {
    /// Another writer came first.
    pub(crate) fn is_conflict(&self) -> bool {
        matches!(self, Self::Refused { code: 409, .. })
    }

    /// Whether the same call would fail again.
    pub(crate) fn is_lasting(&self) -> bool {
        matches!(self, Self::Refused { code: 400..=408 | 410..=428, .. })
    }
}

/// The client's own limit is minutes, for the sake of watches.
pub async fn promptly<T>(call: impl Future<Output = kube::Result<T>>) -> Result<T, Failure> {
    match tokio::time::timeout(TIMEOUT, call).await {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(kube::Error::Api(status))) => Err(Failure::Refused { code: status.code, message: status.message }),
        // The layers above the cause only name themselves.
        Ok(Err(error @ kube::Error::Service(_))) => {
            Err(Failure::Unanswered(anyhow::Error::from(error).root_cause().to_string()))
        }
        Ok(Err(error)) => Err(Failure::Unanswered(error.to_string())),
        Err(_) => Err(Failure::Unanswered("the API server did not answer in time".into())),
    }
}

/// Tries until the API server has answered.
pub(crate) async fn patiently<T, F>(what: &str, call: impl Fn() -> F) -> Result<T, Failure>
where
    F: Future<Output = kube::Result<T>>,
{
    let (mut backoff, mut is_first) = (Backoff::default(), true);
    loop {
        match promptly(call()).await {
            Err(failure) if !failure.is_lasting() && !failure.is_conflict() => {
                if std::mem::take(&mut is_first) {
                    tracing::warn!("cannot {what}, and will try again: {failure}");
                }
                backoff.wait().await;
            }
            outcome => return outcome,
        }
    }
}
