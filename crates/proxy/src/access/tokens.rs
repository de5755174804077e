//! JSON Web Tokens. A request may have none, but each that it has must be valid under a rule that looks in its place.

use std::time::SystemTime;

use ::http::{HeaderName, HeaderValue, header};
use base64::{Engine, prelude::BASE64_STANDARD};
use lateen_identity::{Token, TokenError};
use lateen_model::{
    Text,
    access::TokenRule,
    evaluate::{Claims, query_parameter},
};
use serde_json::{Map, Value};

use crate::{
    config::Entry,
    http::{Head, Local, cookie},
    record::Reason,
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place<'a> {
    Header(&'a str),
    Parameter(&'a str),
    Cookie(&'a str),
}

fn find<'a>(rule: &'a TokenRule, head: &Head) -> Vec<(Place<'a>, String)> {
    let is_default = rule.from_headers.is_empty() && rule.from_parameters.is_empty() && rule.from_cookies.is_empty();
    let headers = rule.from_headers.iter().map(|(name, prefix)| (name.as_str(), prefix.as_str()));
    let mut found = Vec::new();
    for (name, prefix) in headers.chain(is_default.then_some(("authorization", "Bearer "))) {
        let values = head.headers.get_all(name).into_iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        found.extend(values.filter_map(|value| Some((Place::Header(name), after(&value, prefix)?.to_owned()))));
    }
    let parameters = rule.from_parameters.iter().map(Text::as_str).chain(is_default.then_some("access_token"));
    found.extend(
        parameters
            .filter_map(|name| Some((Place::Parameter(name), query_parameter(head.target.as_str(), name)?.into()))),
    );
    found.extend(
        rule.from_cookies.iter().filter_map(|name| Some((Place::Cookie(name), cookie(&head.headers, name)?.into()))),
    );
    found
}

/// A prefix may be in the middle of a header, as in `a=b,token="..."`.
fn after<'a>(value: &'a str, prefix: &str) -> Option<&'a str> {
    if prefix.is_empty() {
        return Some(value);
    }
    let rest = value.split_once(prefix)?.1;
    let mut words = rest.split(|letter: char| !letter.is_ascii_alphanumeric() && !"-_.".contains(letter));
    Some(words.find(|word| !word.is_empty()).unwrap_or_default())
}

fn verify(
    rule: &TokenRule,
    position: usize,
    entry: &Entry,
    text: &str,
    now: SystemTime,
) -> Result<Map<String, Value>, TokenError> {
    let token = Token::parse(text)?;
    let issuer = token.claimed_issuer().filter(|issuer| rule.issuer.is_empty() || rule.issuer == *issuer);
    let issuer = issuer.ok_or(TokenError::Issuer)?.to_owned();
    let audiences: Vec<_> = rule.audiences.iter().map(Text::to_string).collect();
    Ok(token.verify(entry.keys(position).ok_or(TokenError::UnknownKey)?, &issuer, &audiences, now)?.all)
}

pub(super) fn check(rules: &[TokenRule], entry: &Entry, head: &mut Head, now: SystemTime) -> Result<(), Local> {
    let found: Vec<_> = rules.iter().map(|rule| find(rule, head)).collect();
    for name in
        rules.iter().flat_map(|rule| rule.payload_header.iter().chain(rule.claim_headers.iter().map(|(name, _)| name)))
    {
        head.headers.remove(name.as_str());
    }
    let mut seen = Vec::new();
    for token @ (place, text) in found.iter().flatten() {
        if seen.contains(&token) {
            continue;
        }
        seen.push(token);
        let mut closest = (TokenError::Issuer, None);
        let mut takers = rules.iter().enumerate().filter(|(position, _)| found[*position].contains(token));
        let accepted = takers.find_map(|(position, rule)| match verify(rule, position, entry, text, now) {
            Ok(claims) => Some((rule, claims)),
            Err(error) => {
                if closest.0 == TokenError::Issuer {
                    closest = (error, rule.origin.as_ref());
                }
                None
            }
        });
        let (rule, claims) = accepted.ok_or_else(|| refusal(closest.0, closest.1, head))?;
        if !rule.forward {
            remove(*place, head)?;
        }
        publish(rule, text, &claims, head);
        head.claims = Claims::new();
        flatten(&claims, &mut Vec::new(), rule, &mut head.claims);
    }
    Ok(())
}

/// Envoy's texts are kept, since clients match on them.
fn refusal(error: TokenError, origin: Option<&lateen_model::Origin>, head: &Head) -> Local {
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
    let answer = answer.with_header(header::WWW_AUTHENTICATE, challenge);
    if error == TokenError::Audience { answer.with_status(403) } else { answer }
}

fn remove(place: Place, head: &mut Head) -> Result<(), Local> {
    match place {
        Place::Header(name) => drop(head.headers.remove(name)),
        Place::Parameter(name) => head.edit_query(|key| key == name, [])?,
        Place::Cookie(_) => {}
    }
    Ok(())
}

fn publish(rule: &TokenRule, token: &str, claims: &Map<String, Value>, head: &mut Head) {
    let payload = rule.payload_header.as_ref().zip(token.split('.').nth(1).map(String::from));
    let named =
        rule.claim_headers.iter().filter_map(|(header, name)| Some((header, header_text(claim(claims, name)?)?)));
    for (name, value) in payload.into_iter().chain(named) {
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(name.as_str()), HeaderValue::try_from(value)) {
            head.headers.insert(name, value);
        }
    }
}

/// Dots lead into objects.
fn claim<'a>(claims: &'a Map<String, Value>, name: &str) -> Option<&'a Value> {
    let mut path = name.split('.');
    let first = claims.get(path.next()?)?;
    path.try_fold(first, |value, key| value.get(key))
}

fn header_text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        Value::Array(_) | Value::Object(_) => Some(BASE64_STANDARD.encode(value.to_string())),
    }
}

fn flatten(object: &Map<String, Value>, path: &mut Vec<Text>, rule: &TokenRule, into: &mut Claims) {
    for (name, value) in object {
        path.push(name.into());
        let texts = match value {
            Value::String(text) if rule.space_delimited.iter().any(|name| name.split('.').eq(path.iter())) => {
                text.split_whitespace().map(Text::from).collect()
            }
            Value::String(text) => vec![text.into()],
            Value::Array(items) => items.iter().filter_map(Value::as_str).map(Text::from).collect(),
            _ => Vec::new(),
        };
        into.insert(path.clone(), texts);
        if let Value::Object(inner) = value {
            flatten(inner, path, rule, into);
        }
        path.pop();
    }
}
