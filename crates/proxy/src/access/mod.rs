//! Applies a chain's access rules: its authorizers first, then its tokens, then its own verdict.

mod authorizer;
mod grpc_check;
mod http_check;
mod tokens;

use std::{net::SocketAddr, sync::Arc, time::SystemTime};

pub(crate) use authorizer::ask_authorizers;
use lateen_model::access::{Access, Attempt, Request, Verdict};

use crate::{
    config::Entry,
    connection::{Session, Standing},
    http::{Head, Local},
    record::{Reason, Trouble},
    tls::PeerCertificate,
};

fn with_attempt<T>(session: &Session, request: Option<(&Head, SocketAddr)>, decide: impl FnOnce(&Attempt) -> T) -> T {
    let fields: Vec<_> = request.iter().flat_map(|(head, _)| head.fields()).collect();
    let headers: Vec<_> = fields.iter().map(|(name, value)| (*name, &**value)).collect();
    decide(&Attempt {
        peer: session.peer().map(PeerCertificate::name),
        source: session.caller.source.ip(),
        remote: request.map_or(session.caller.remote, |(_, remote)| remote).ip(),
        destination: session.caller.destination,
        server_name: session.server_name().unwrap_or_default(),
        request: request.map(|(head, _)| Request {
            path: head.target.as_str(),
            headers: &headers,
            claims: &head.claims,
        }),
    })
}

fn judge(access: &Access, attempt: &Attempt) -> Result<(), Trouble> {
    let path = attempt.request.map(|request| request.path);
    if let Some(rule) = access.audit.iter().find(|rule| rule.matches(attempt)) {
        tracing::info!(target: "lateen_audit", peer = attempt.peer, source = %attempt.source, path, "matched {}", rule.origin);
    }
    if tracing::enabled!(tracing::Level::DEBUG) && access.trial != Default::default() {
        let outcome = refusal(&access.trial.allowing, access.trial.verdict(attempt)).err();
        let outcome = outcome.map_or("allowed".into(), |trouble| trouble.to_string());
        tracing::debug!(peer = attempt.peer, source = %attempt.source, path, "dry run: {outcome}");
    }
    refusal(&access.enforced.allowing, access.verdict(attempt))
}

fn refusal(allowing: &[lateen_model::Origin], verdict: Verdict) -> Result<(), Trouble> {
    match verdict {
        Verdict::Allowed(_) => Ok(()),
        Verdict::Denied(rule) => Err(Reason::Denied.by([rule.origin.clone()])),
        Verdict::NotAllowed => Err(Reason::NotAllowed.by(allowing.iter().cloned())),
    }
}

pub(crate) async fn check_connection(session: &Session, entry: &Entry) -> Result<(), Trouble> {
    let Some(access) = &entry.chain().access else { return Ok(()) };
    if !access.delegations.is_empty() {
        Box::pin(authorizer::ask_about_connection(access, session)).await?;
    }
    with_attempt(session, None, |attempt| judge(access, attempt))
}

/// Whether the connection is allowed with no authorizer to ask.
pub(crate) fn allows_unasked(session: &Session, access: &Access) -> bool {
    with_attempt(session, None, |attempt| {
        access.authorizers(attempt).next().is_none() && access.verdict(attempt).is_allowed()
    })
}

/// A request as the authorizers have left it, which can be judged again when the rules change.
pub(crate) struct Checked {
    pub(crate) head: Arc<Head>,
    pub(crate) remote: SocketAddr,
    /// A token need be valid only when the request starts.
    pub(crate) moment: SystemTime,
}

impl Checked {
    /// Gives the head with what its tokens prove.
    pub(crate) fn judge(&self, session: &Session, entry: &Entry) -> Result<Arc<Head>, Local> {
        let mut head = self.head.clone();
        let Some(access) = &entry.chain().access else { return Ok(head) };
        if !access.tokens.is_empty() {
            tokens::check(&access.tokens, entry, Arc::make_mut(&mut head), self.moment)?;
        }
        with_attempt(session, Some((&head, self.remote)), |attempt| judge(access, attempt))?;
        Ok(head)
    }

    /// Resolves when a change of configuration denies the request or its connection.
    pub(crate) async fn revocation(self, session: Arc<Session>, mut entry: Entry) -> Trouble {
        loop {
            let standing;
            (entry, standing) = session.next_rules(&entry).await;
            if standing == Standing::Denied {
                return Reason::Revoked.into();
            }
            if let Err(refusal) = self.judge(&session, &entry) {
                return refusal.into_trouble();
            }
        }
    }
}
