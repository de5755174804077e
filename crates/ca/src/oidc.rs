//! Service account tokens, checked against their issuer's published keys.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use lateen_identity::{KeySet, Token, TokenError};
use lateen_xds::{Code, Outcome, Status};
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::Args;
use crate::callers::{ServiceAccount, TokenReviewer, unauthenticated};
use crate::jwks::{self, FetchError, KeySource, Want};

/// How long a call waits for the first keys, just after a start.
const FIRST_KEYS_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Oidc {
    issuer: String,
    audiences: Vec<String>,
    keys: watch::Receiver<Option<KeySet>>,
    /// Asks for the keys ahead of their refresh.
    stale: Arc<Notify>,
}

impl Oidc {
    pub(crate) fn start(args: &Args, background: &mut JoinSet<()>) -> Result<Option<Self>, FetchError> {
        let Some(issuer) = args.token_issuer.clone() else { return Ok(None) };
        let (publish, keys) = watch::channel(None);
        let (options, stale) = (args.fetch_options(), Arc::new(Notify::new()));
        let source = match &args.token_jwks {
            None => jwks::Origin::Web(Want::new(KeySource::Discovery(issuer.clone()))),
            Some(url) if url.contains("://") => jwks::Origin::Web(Want::new(KeySource::Uri(url.clone()))),
            Some(path) => {
                let path = PathBuf::from(path);
                publish.send_replace(Some(jwks::read_file(&path)?));
                jwks::Origin::File(path)
            }
        };
        background
            .spawn(jwks::follow(source, options, stale.clone(), move |keys| drop(publish.send_replace(Some(keys)))));
        Ok(Some(Self { issuer, audiences: args.token_audience.clone(), keys, stale }))
    }

    async fn keys(&self) -> Option<KeySet> {
        let mut keys = self.keys.clone();
        timeout(FIRST_KEYS_TIMEOUT, keys.wait_for(Option::is_some)).await.ok()?.ok()?.clone()
    }

    async fn account(&self, token: Token<'_>) -> Result<ServiceAccount, Status> {
        let keys = self.keys().await;
        let keys = keys.ok_or_else(|| Status::new(Code::Unavailable, "the token issuer's keys cannot be fetched"))?;
        let claims = token.verify(&keys, &self.issuer, &self.audiences, SystemTime::now());
        if matches!(claims, Err(TokenError::UnknownKey | TokenError::Signature)) {
            self.stale.notify_one();
        }
        let claims = claims.map_err(unauthenticated)?;
        claims.expires.ok_or_else(|| unauthenticated("the token has no expiry"))?;
        let account = claims.subject.as_deref().and_then(ServiceAccount::from_subject);
        let pod = claims.all.get("kubernetes.io").and_then(|it| it["pod"]["name"].as_str()).map(String::from);
        let account = account.map(|account| ServiceAccount { pod, ..account });
        account.ok_or_else(|| unauthenticated("the token's subject is not system:serviceaccount:NAMESPACE:NAME"))
    }
}

impl TokenReviewer for Oidc {
    fn review<'a>(&'a self, token: &'a str) -> Outcome<'a, Option<ServiceAccount>> {
        Box::pin(async move {
            let token = Token::parse(token).map_err(unauthenticated)?;
            if token.claimed_issuer() == Some(&self.issuer) { self.account(token).await.map(Some) } else { Ok(None) }
        })
    }
}
