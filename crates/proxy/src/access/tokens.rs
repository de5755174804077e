//! Verifying a request's JSON Web Tokens, and refusing it for one.

use std::time::SystemTime;

use ::http::header;
use lateen_identity::{Token, TokenError};
use lateen_model::{
    Origin,
    access::{TokenRule, check_tokens},
};

use crate::{
    config::Entry,
    http::{Head, Local},
    record::Reason,
};

pub(super) fn check(rules: &[TokenRule], entry: &Entry, head: &mut Head, now: SystemTime) -> Result<(), Local> {
    let verify = |position: usize, text: &str| {
        let rule = &rules[position];
        let verified = Token::parse(text).and_then(|token| {
            token.check_issuer(&rule.issuer)?;
            token.check_signature(entry.keys(position).ok_or(TokenError::UnknownKey)?)?;
            token.into_valid_claims(&rule.audiences, now)
        });
        (verified != Err(TokenError::Issuer)).then(|| verified.map(|claims| claims.all))
    };
    let proof =
        check_tokens(rules, head.target.as_str(), &mut head.headers, verify).map_err(|closest| match closest {
            Some((error, rule)) => refusal(error, rule.origin.as_ref(), head),
            None => refusal(TokenError::Issuer, None, head),
        })?;
    head.claims = proof.claims;
    if !proof.spent_parameters.is_empty() {
        head.edit_query(|key| proof.spent_parameters.contains(&key), [])?;
    }
    Ok(())
}

/// Envoy's texts are kept, since clients match on them.
fn refusal(error: TokenError, origin: Option<&Origin>, head: &Head) -> Local {
    let body = match error {
        TokenError::Malformed | TokenError::MalformedMember(_) => {
            "Jwt is not in the form of Header.Payload.Signature with two dots and 3 sections"
        }
        TokenError::Issuer => "Jwt issuer is not configured",
        TokenError::UnknownKey => "Jwks doesn't have key to match kid or alg from Jwt",
        TokenError::Signature => "Jwt verification fails",
        TokenError::Audience => "Audiences in Jwt are not allowed",
        TokenError::Expired => "Jwt is expired",
        TokenError::NotYetValid => "Jwt not yet valid",
    };
    let challenge = format!(r#"Bearer realm="{}://{}", error="invalid_token""#, head.scheme, head.authority);
    let answer = Local::from(Reason::BadToken.by(origin.cloned()).because(error)).with_body(body);
    answer.with_header(header::WWW_AUTHENTICATE, challenge).with_status(error.status())
}
