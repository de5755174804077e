//! The verdict of authorization, with the rule that gives it or the one that comes nearest.

use std::net::IpAddr;

use lateen_model::{
    Direction,
    access::{self, Access, AccessRule, Attempt, Rules, Verdict},
};

use super::{Call, Log, Request, listener::Admitted};
use crate::explanation::{Doubt, Topic};

pub(super) fn with_attempt<T>(
    (peer, server_name): (Option<&str>, Option<&str>),
    call: &Call,
    remote: IpAddr,
    request: Option<&Request>,
    decide: impl FnOnce(&Attempt) -> T,
) -> T {
    let fields = request.map(Request::fields).unwrap_or_default();
    let headers: Vec<_> = fields.iter().map(|(name, value)| (*name, &**value)).collect();
    let request = request.map(|it| access::Request { path: &it.target, headers: &headers, claims: &it.claims });
    let (source, destination, server_name) = (call.source, call.destination, server_name.unwrap_or_default());
    decide(&Attempt { peer, source, remote, destination, server_name, request })
}

impl Admitted<'_, '_> {
    pub(super) fn names(&self) -> (Option<&str>, Option<&str>) {
        (self.peer.as_deref(), self.server_name.as_deref())
    }
}

/// Whether the call may go on. For a request, the authorizers have been asked before its tokens were checked.
pub(super) fn judge(
    log: &mut Log,
    admitted: &Admitted,
    call: &Call,
    remote: IpAddr,
    request: Option<&Request>,
) -> bool {
    let Some(access) = &admitted.chain.access else {
        if admitted.direction == Direction::Inbound {
            log.note(Topic::Access, "allowed, since no policy applies");
        }
        return true;
    };
    with_attempt(admitted.names(), call, remote, request, |attempt| {
        if request.is_none() {
            ask_authorizers(log, access, attempt);
        }
        decide(log, access, attempt)
    })
}

pub(super) fn ask_authorizers(log: &mut Log, access: &Access, attempt: &Attempt) {
    for delegation in &access.delegations {
        if let Some(rule) = delegation.rules.iter().find(|rule| rule.matches(attempt)) {
            let text = format!("the authorizer {} is asked, and may refuse or change it", delegation.authorizer.name);
            log.doubt(Doubt::Authorizer, text, Some(&rule.origin));
        }
    }
}

pub(super) fn decide(log: &mut Log, access: &Access, attempt: &Attempt) -> bool {
    if let Some(rule) = access.audit.iter().find(|rule| rule.matches(attempt)) {
        log.cite(Topic::Access, "marked for audit", Some(&rule.origin));
    }
    if access.trial != Rules::default() {
        report(log, &access.trial, attempt, "in a dry run, ");
    }
    report(log, &access.enforced, attempt, "")
}

fn report(log: &mut Log, rules: &Rules, attempt: &Attempt, lead: &str) -> bool {
    let verdict = rules.verdict(attempt);
    let (text, origin) = match verdict {
        Verdict::Denied(rule) => (format!("denied by a DENY rule for: {rule}"), Some(&rule.origin)),
        Verdict::Allowed(Some(rule)) => (format!("allowed by an ALLOW rule for: {rule}"), Some(&rule.origin)),
        Verdict::Allowed(None) => ("allowed, since no DENY rule matches and no ALLOW policy applies".into(), None),
        Verdict::NotAllowed => {
            ("denied, since an ALLOW policy applies and none of the rules matches".into(), rules.allowing.first())
        }
    };
    log.cite(Topic::Access, format!("{lead}{text}"), origin);
    match verdict {
        Verdict::NotAllowed => {
            if let Some((rule, misses)) = nearest(rules.allow.iter().flatten(), attempt) {
                log.cite(
                    Topic::Missed,
                    format!("the nearest rule also needs: {}", misses.join("; ")),
                    Some(&rule.origin),
                );
            }
            if attempt.peer.is_none() {
                log.note(Topic::Missed, "without mutual TLS the caller has no principal, namespace or account");
            }
        }
        Verdict::Allowed(_) => {
            if let Some((rule, misses)) = nearest(&rules.deny, attempt).filter(|(_, misses)| misses.len() == 1) {
                log.cite(Topic::Missed, format!("a DENY rule would match if {}", misses.concat()), Some(&rule.origin));
            }
        }
        Verdict::Denied(_) => {}
    }
    if attempt.request.is_none() && !verdict.is_allowed() {
        log.note(Topic::Missed, "this is not read as HTTP: DENY rules lose their conditions on requests, and ALLOW rules with any are dropped");
    }
    verdict.is_allowed()
}

/// Of rules that miss as much, one that is about this caller is the likelier to have been meant.
fn nearest<'r>(
    rules: impl IntoIterator<Item = &'r AccessRule>,
    attempt: &Attempt,
) -> Option<(&'r AccessRule, Vec<String>)> {
    let misses = |rule: &'r AccessRule| {
        (rule, rule.caller.misses(&|test| test.holds(attempt)), rule.operation.misses(&|test| test.holds(attempt)))
    };
    let (rule, caller, operation) = rules
        .into_iter()
        .map(misses)
        .min_by_key(|(_, caller, operation)| (caller.len() + operation.len(), caller.len()))?;
    Some((rule, caller.iter().map(ToString::to_string).chain(operation.iter().map(ToString::to_string)).collect()))
}
