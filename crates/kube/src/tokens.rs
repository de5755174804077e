//! Asks the API server whose a token is.

use k8s_openapi::api::authentication::v1::{TokenReview, TokenReviewSpec, TokenReviewStatus};
use kube::{Api, Client, api::PostParams};
use lateen_ca::{ServiceAccount, TokenReviewer};
use lateen_xds::{Code, Outcome, Status};
use tokio::sync::Semaphore;

use crate::calls::promptly;

/// Anyone can send a token, and must not be able to flood the API server through this.
const MAX_REVIEWS: usize = 32;
const POD_UID: &str = "authentication.kubernetes.io/pod-uid";
const POD_NAME: &str = "authentication.kubernetes.io/pod-name";

pub(crate) struct Reviewer {
    reviews: Api<TokenReview>,
    audiences: Vec<String>,
    room: Semaphore,
}

impl Reviewer {
    pub(crate) fn new(client: Client, audiences: Vec<String>) -> Self {
        Self { reviews: Api::all(client), audiences, room: Semaphore::new(MAX_REVIEWS) }
    }

    /// An authenticator that knows nothing of audiences accepts any token, and names none of ours.
    fn judge(&self, status: TokenReviewStatus) -> Result<ServiceAccount, String> {
        if status.authenticated != Some(true) {
            return Err(format!("the API server does not accept the token: {}", status.error.unwrap_or_default()));
        }
        if !status.audiences.iter().flatten().any(|audience| self.audiences.contains(audience)) {
            return Err("the token is for another audience".into());
        }
        let user = status.user.unwrap_or_default();
        let account = user.username.as_deref().and_then(ServiceAccount::from_subject);
        let mut extra = user.extra.unwrap_or_default();
        let pod = extra.remove(POD_NAME).and_then(|mut names| names.pop());
        let account = account.map(|account| ServiceAccount { pod, ..account });
        account.filter(|_| extra.contains_key(POD_UID)).ok_or_else(|| "the token is not bound to a pod".into())
    }
}

impl TokenReviewer for Reviewer {
    fn review<'a>(&'a self, token: &'a str) -> Outcome<'a, Option<ServiceAccount>> {
        Box::pin(async move {
            let spec = TokenReviewSpec { audiences: Some(self.audiences.clone()), token: token.to_owned().into() };
            let ask = async {
                let _turn = self.room.acquire().await;
                self.reviews.create(&PostParams::default(), &TokenReview { spec, ..TokenReview::default() }).await
            };
            let answer = promptly(ask).await.map_err(|error| {
                tracing::warn!("cannot have a token reviewed: {error}");
                Status::new(Code::Unavailable, "the token cannot be checked now")
            })?;
            self.judge(answer.status.unwrap_or_default())
                .map(Some)
                .map_err(|reason| Status::new(Code::Unauthenticated, reason))
        })
    }
}
