//! Who is calling: the holder of a current mesh certificate, or of a service account's token.

use std::sync::{PoisonError, RwLock};

use lateen_identity::{LiveAuthority, SpiffeId};
use lateen_proto::istio::CREATE_CERTIFICATE;
use lateen_xds::{Authenticator, Code, Credentials, Outcome, Proof, Status};

use crate::metrics::Metrics;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServiceAccount {
    pub namespace: String,
    pub name: String,
    /// The pod that the token is bound to.
    pub pod: Option<String>,
}

impl ServiceAccount {
    /// Reads `system:serviceaccount:NAMESPACE:NAME`.
    pub fn from_subject(subject: &str) -> Option<Self> {
        let (namespace, name) = subject.strip_prefix("system:serviceaccount:")?.split_once(':')?;
        Some(Self { namespace: namespace.into(), name: name.into(), pod: None })
    }
}

/// One way to check tokens.
pub trait TokenReviewer: Send + Sync {
    /// `None` if the token is from an issuer that this reviewer does not know. An error is final.
    fn review<'a>(&'a self, token: &'a str) -> Outcome<'a, Option<ServiceAccount>>;
}

pub(crate) struct Callers {
    pub(crate) args: crate::Args,
    pub(crate) authority: LiveAuthority,
    pub(crate) trust_domain: RwLock<String>,
    pub(crate) reviewers: Vec<Box<dyn TokenReviewer>>,
    pub(crate) metrics: Metrics,
}

pub(crate) fn unauthenticated(reason: impl ToString) -> Status {
    Status::new(Code::Unauthenticated, reason.to_string())
}

impl Callers {
    pub(crate) fn set_trust_domain(&self, trust_domain: &str) {
        *self.trust_domain.write().unwrap_or_else(PoisonError::into_inner) = trust_domain.into();
    }

    async fn identify(&self, credentials: &Credentials<'_>) -> Result<Proof, Status> {
        // Checked anew, or an open connection would outlive its certificate's expiry and the removal of its root.
        let certified = self.authority.current().identify(credentials.certificates);
        // Only a token says which pod, and so which node, a node proxy is on.
        let prefers_token = credentials.path == CREATE_CERTIFICATE && credentials.token.is_some();
        if let Some(identity) = certified.filter(|it| !(prefers_token && self.args.is_node_account(it))) {
            return Ok(identity.into());
        }
        let token = credentials.token;
        let token = token.ok_or_else(|| unauthenticated("this port needs a token or a current mesh certificate"))?;
        for reviewer in &self.reviewers {
            if let Some(account) = reviewer.review(token).await? {
                return Ok(Proof { identity: self.identity_of(&account)?, pod: account.pod });
            }
        }
        Err(unauthenticated("the token is not from a trusted issuer"))
    }

    fn identity_of(&self, ServiceAccount { namespace, name, .. }: &ServiceAccount) -> Result<SpiffeId, Status> {
        let trust_domain = self.trust_domain.read().unwrap_or_else(PoisonError::into_inner);
        // Parsing refuses whatever would change the shape of the id.
        format!("spiffe://{trust_domain}/ns/{namespace}/sa/{name}").parse().map_err(unauthenticated)
    }
}

impl Authenticator for Callers {
    fn authenticate<'a>(&'a self, credentials: Credentials<'a>) -> Outcome<'a, Proof> {
        Box::pin(async move {
            let outcome = self.identify(&credentials).await;
            if credentials.path == CREATE_CERTIFICATE {
                self.metrics.requests.inc();
                self.metrics.unauthenticated.inc_by(outcome.is_err().into());
            }
            outcome
        })
    }
}
