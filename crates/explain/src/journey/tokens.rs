//! The check of a request's tokens.

use std::time::SystemTime;

use lateen_identity::{KeySet, Secrets, Token, TokenError};
use lateen_model::access::{TokenRule, check_tokens};

use super::{Log, Request};
use crate::{
    explanation::{Doubt, Topic},
    mesh::UNFETCHED_KEYS,
    phrases::some_of,
    question::PRESUMED_SIGNATURE,
};

/// Gives the request its claims, or gives the status that refuses it.
pub(super) fn check(log: &mut Log, rules: &[TokenRule], request: &mut Request, now: SystemTime) -> Result<(), u16> {
    let mut unproven = None;
    let verify = |position: usize, text: &str| {
        let rule = &rules[position];
        let verified = Token::parse(text).and_then(|token| {
            token.check_issuer(&rule.issuer)?;
            match rule.keys.as_deref().ok_or(TokenError::UnknownKey)? {
                _ if text.ends_with(PRESUMED_SIGNATURE) => {}
                UNFETCHED_KEYS => unproven = Some(rule),
                keys => token.check_signature(
                    &KeySet::parse_with(keys, Secrets::Keep, |_| {}).or(Err(TokenError::UnknownKey))?,
                )?,
            }
            token.into_valid_claims(&rule.audiences, now)
        });
        (verified != Err(TokenError::Issuer)).then(|| verified.map(|claims| claims.all))
    };
    let checked = check_tokens(rules, &request.target, &mut request.headers, verify);
    if let Some(rule) = unproven {
        log.doubt(
            Doubt::Keys,
            "the issuer's keys are not fetched here, so the signature is not checked",
            rule.origin.as_ref(),
        );
    }
    let issuers = || some_of(&rules.iter().map(|rule| &rule.issuer).collect::<Vec<_>>());
    let proof = checked.map_err(|closest| {
        let (error, rule) = closest.map_or((TokenError::Issuer, rules.first()), |(error, rule)| (error, Some(rule)));
        let taken = if error == TokenError::Issuer { format!(" than {}", issuers()) } else { String::new() };
        log.cite(Topic::Token, format!("refused: {error}{taken}"), rule.and_then(|rule| rule.origin.as_ref()));
        error.status()
    })?;
    for rule in &proof.rules {
        log.cite(Topic::Token, format!("a valid token of {}", rule.issuer), rule.origin.as_ref());
    }
    if proof.rules.is_empty() {
        let origin = rules.first().and_then(|rule| rule.origin.as_ref());
        log.cite(
            Topic::Token,
            format!("none, which only a policy can forbid; it takes those of {}", issuers()),
            origin,
        );
    }
    if let Some((path, query)) = request.target.split_once('?').filter(|_| !proof.spent_parameters.is_empty()) {
        let kept =
            query.split('&').filter(|pair| !proof.spent_parameters.contains(&pair.split('=').next().unwrap_or(pair)));
        request.target = format!("{path}?{}", kept.collect::<Vec<_>>().join("&")).trim_end_matches('?').into();
    }
    request.claims = proof.claims;
    Ok(())
}
