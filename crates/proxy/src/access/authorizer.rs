//! Asking external authorizers. One that cannot be asked denies, unless it is set to fail open.

use std::sync::Arc;

use ::http::{HeaderMap, header};
use bytes::Bytes;
use lateen_model::{
    Origin,
    access::{Access, Authorizer},
};

use super::{grpc_check, http_check, with_attempt};
use crate::{
    connection::Session,
    http::{Call, Head, Local, wish},
    record::{Reason, Record, Trouble},
};

/// Of an authorizer's response.
const MAX_ANSWER_BYTES: usize = 1 << 20;
/// Tells an authorizer whether it has been sent only the start of the body.
pub(super) const PARTIAL_BODY: &str = "x-envoy-auth-partial-body";

pub(super) struct Question<'a> {
    pub(super) authorizer: &'a Authorizer,
    pub(super) origin: &'a Origin,
    pub(super) session: &'a Session,
    /// The start of the request's body, and whether it is all, if the authorizer is to see it.
    pub(super) body: Option<(Bytes, bool)>,
}

pub(super) enum Decision {
    /// With the request as it is to go on, and headers for its response.
    Allowed(Option<Box<Head>>, HeaderMap),
    Refused(Local),
}

impl Question<'_> {
    pub(super) async fn send(&self, head: &Head, body: Bytes) -> Result<(::http::Response<Bytes>, HeaderMap), Trouble> {
        let upstream = self.session.shared.config().upstreams.get(&self.authorizer.upstream).cloned();
        let upstream = upstream.ok_or(Reason::NoUpstream)?;
        let call = Call { wish: wish(self.session, &upstream, head), upstream, head, body };
        call.make(MAX_ANSWER_BYTES).await
    }

    pub(super) fn refusal(&self) -> Local {
        Reason::AuthorizerRefused.by([self.origin.clone()]).into()
    }

    async fn settle(&self, asking: impl Future<Output = Result<Decision, Trouble>>) -> Decision {
        let outcome = tokio::time::timeout(self.authorizer.timeout, asking).await;
        outcome.unwrap_or_else(|_| Err(Reason::Timeout.into())).unwrap_or_else(|trouble| {
            match self.authorizer.status_on_error {
                Some(status) => {
                    let trouble = Reason::AuthorizerFailed.by([self.origin.clone()]).because(trouble);
                    Decision::Refused(Local::from(trouble).with_status(status))
                }
                None => Decision::Allowed(None, HeaderMap::new()),
            }
        })
    }
}

pub(super) async fn ask_about_connection(access: &Access, session: &Session) -> Result<(), Trouble> {
    for delegation in &access.delegations {
        let rule = with_attempt(session, None, |attempt| delegation.rules.iter().find(|rule| rule.matches(attempt)));
        let Some(rule) = rule else { continue };
        let question = Question { authorizer: &delegation.authorizer, origin: &rule.origin, session, body: None };
        if let Decision::Refused(refusal) = question.settle(grpc_check::ask(&question, None)).await {
            return Err(refusal.into_trouble());
        }
    }
    Ok(())
}

/// Says whether the route is to be chosen by the changed head.
pub(crate) async fn ask_authorizers(
    access: &Access,
    record: &Record,
    head: &mut Arc<Head>,
    to_caller: &mut HeaderMap,
) -> Result<bool, Local> {
    let (session, mut reroutes) = (&*record.session, false);
    for delegation in &access.delegations {
        let request = Some((&**head, record.remote));
        let rule = with_attempt(session, request, |attempt| delegation.rules.iter().find(|rule| rule.matches(attempt)));
        let (Some(rule), authorizer) = (rule, &delegation.authorizer) else { continue };
        let mut question = Question { authorizer, origin: &rule.origin, session, body: None };
        if let Some((wanted, upload)) = authorizer.body.zip(record.upload.as_ref()) {
            let (start, is_whole) = upload.start(wanted.max_bytes as usize).await;
            if !is_whole && !wanted.truncate || upload.is_broken() {
                let reason = if upload.is_broken() { Reason::BadRequest } else { Reason::TooLarge };
                return Err(reason.by([rule.origin.clone()]).into());
            }
            question.body = Some((start, is_whole));
        }
        let decision = match &authorizer.http {
            Some(check) => question.settle(http_check::ask(&question, check, record, head)).await,
            None => question.settle(grpc_check::ask(&question, Some((head, record.remote)))).await,
        };
        match decision {
            Decision::Refused(refusal) => return Err(refusal),
            Decision::Allowed(changed, mut added) => {
                if let Some(changed) = changed {
                    (*head, reroutes) = (changed.into(), reroutes || authorizer.reroute);
                }
                added.remove(header::CONTENT_TYPE);
                for (name, value) in added.iter().filter(|(name, _)| !crate::http::is_framing(name)) {
                    to_caller.append(name, value.clone());
                }
            }
        }
    }
    Ok(reroutes)
}
