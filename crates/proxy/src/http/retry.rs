//! Sending a request, and sending it again where the route's rule asks.

use std::{pin::pin, sync::Arc, time::Duration};

use ::http::Response;
use lateen_model::{Discovery, Retry, Text};

use super::{Body, Head, grpc, upload::expiry};
use crate::{
    connection::Session,
    record::{Reason, Record, Trouble},
    unless,
    upstream::{Lease, Outcome, Sending, Sent, Upstream, Wish},
};

const DEFAULT_BACKOFF: Duration = Duration::from_millis(25);
/// As a multiple of the first.
const LONGEST_BACKOFF: u32 = 10;
/// After so many attempts, the localities that they went to are passed over.
const ATTEMPTS_PER_LOCALITY: usize = 2;

pub(super) struct Attempts<'a> {
    pub(super) head: &'a Head,
    pub(super) upstream: &'a Arc<Upstream>,
    pub(super) rule: Option<&'a Retry>,
    pub(super) hash: Option<u64>,
    pub(super) are_counted: bool,
}

pub(crate) fn wish<'a>(session: &'a Session, upstream: &Upstream, head: &Head) -> Wish<'a> {
    let spec = &upstream.spec;
    let goes_by_host = matches!(spec.discovery, Discovery::RequestedHost { .. })
        || spec.tls.client().is_some_and(|tls| tls.server_name.is_none());
    if !goes_by_host {
        return Wish::of(session);
    }
    let port = head.authority.port_u16().unwrap_or(session.caller.destination.port());
    Wish { host: Some(Text::new(head.authority.host())), port, ..Wish::of(session) }
}

impl Attempts<'_> {
    pub(super) async fn make(&self, record: &mut Record) -> Result<(Sent, Lease), Trouble> {
        let (session, mut tried, mut _budget) = (record.session.clone(), Vec::new(), None);
        let gate = record.entry.gate.clone();
        loop {
            let avoids = self.rule.is_some_and(|rule| rule.other_endpoints.unwrap_or(self.hash.is_none()));
            let moves_on = self.rule.is_some_and(|rule| rule.other_localities);
            let wish = Wish {
                introduction: Some(&gate.reporter.introduction),
                hash: self.hash,
                avoided: if avoids { &tried } else { &[] },
                exhausted: if moves_on { &tried[..tried.len() - tried.len() % ATTEMPTS_PER_LOCALITY] } else { &[] },
                ..wish(&session, self.upstream, self.head)
            };
            let outcome = self.attempt(record, &wish).await;
            let Some(rule) = self.rule.filter(|rule| calls_for_retry(rule, &outcome)) else { return outcome };
            if record.attempts > rule.attempts {
                record.aside = Some(Reason::RetriesExhausted);
                return outcome;
            }
            if record.upload.as_ref().is_some_and(|upload| !upload.can_replay()) {
                return outcome;
            }
            // The last retry's share of the budget is given back before the next is asked for.
            _budget = None;
            let Some(counted) = self.upstream.count_retry() else {
                record.aside = Some(Reason::Overflow);
                return outcome;
            };
            _budget = Some(counted);
            drop(outcome);
            tried.extend(record.member.take());
            let ceiling = 2u32.saturating_pow(record.attempts).saturating_sub(1).min(LONGEST_BACKOFF);
            let ceiling = rule.backoff.unwrap_or(DEFAULT_BACKOFF).saturating_mul(ceiling);
            Box::pin(tokio::time::sleep(ceiling.mul_f64(fastrand::f64()))).await;
        }
    }

    async fn attempt(&self, record: &mut Record, wish: &Wish<'_>) -> Result<(Sent, Lease), Trouble> {
        let mut lease = self.upstream.clone().pick(wish).await?;
        (record.member, record.link, record.attempts) = (Some(lease.member.clone()), None, record.attempts + 1);
        record.callee = None;
        let upload = record.upload.as_ref();
        let body = || upload.map_or(Some(Body::Empty), |upload| upload.reader());
        let sending = Sending { head: self.head, attempt_count: self.are_counted.then_some(record.attempts), body };
        let limit = self.rule.and_then(|rule| rule.per_try_timeout);
        let sent = match limit {
            None => lease.send(wish, sending).await,
            Some(_) => {
                unless(
                    Box::pin(expiry(upload.cloned(), limit, Reason::TryTimeout)).as_mut(),
                    pin!(lease.send(wish, sending)),
                )
                .await
            }
        };
        match sent {
            Ok(mut sent) => {
                if self.upstream.spec.outliers.is_some() {
                    lease.note(Outcome::Answered(status_for_health(&sent.response)));
                }
                (record.link, record.callee) = (Some(sent.link.clone()), sent.peer.take());
                Ok((sent, lease))
            }
            Err(_) if upload.is_some_and(super::Upload::is_broken) => {
                Err(Trouble::from(Reason::BadRequest).because("the body is malformed or incomplete"))
            }
            Err(trouble) => {
                if trouble.reason() != Reason::Overflow {
                    lease.note(Outcome::Failed);
                }
                Err(trouble)
            }
        }
    }
}

/// A gRPC call that fails at once counts as the HTTP status that stands for its own.
fn status_for_health(response: &Response<Body>) -> u16 {
    match grpc::status(response.headers()) {
        Some(2 | 13 | 15) => 500,
        Some(12) => 501,
        Some(14) => 503,
        Some(4) => 504,
        _ => response.status().as_u16(),
    }
}

fn calls_for_retry(rule: &Retry, outcome: &Result<(Sent, Lease), Trouble>) -> bool {
    let mut conditions = rule.conditions.iter().map(Text::as_str);
    match outcome {
        Ok((Sent { response, .. }, _)) => {
            let (status, grpc) = (response.status().as_u16(), grpc::status(response.headers()));
            let is_plain_success = status == 200 && grpc.is_none();
            rule.statuses.contains(&status)
                || !is_plain_success
                    && conditions.any(|condition| match condition {
                        "5xx" => status >= 500,
                        "gateway-error" => matches!(status, 502..=504),
                        "retriable-4xx" => status == 409,
                        "envoy-ratelimited" => response.headers().contains_key("x-envoy-ratelimited"),
                        "cancelled" => grpc == Some(1),
                        "deadline-exceeded" => grpc == Some(4),
                        "resource-exhausted" => grpc == Some(8),
                        "internal" => grpc == Some(13),
                        "unavailable" => grpc == Some(14),
                        _ => false,
                    })
        }
        Err(trouble) => conditions.any(|condition| {
            use Reason::{BadResponse, ConnectFailed, Refused, Reset, TryTimeout, Unsent};
            match condition {
                "5xx" | "gateway-error" | "reset" => {
                    matches!(trouble.reason(), ConnectFailed | Unsent | Refused | Reset | BadResponse | TryTimeout)
                }
                "reset-before-request" => matches!(trouble.reason(), ConnectFailed | Unsent),
                "connect-failure" => trouble.reason() == ConnectFailed,
                "refused-stream" => trouble.reason() == Refused,
                _ => false,
            }
        }),
    }
}
