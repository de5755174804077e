//! JSON Web Tokens in a request. It may have none, but each that it has must be valid under a rule that looks in its
//! place. Signatures are the caller's to check.

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Map, Value};

use super::TokenRule;
use crate::{
    Text,
    evaluate::{Claims, cookie, query_parameter},
};

pub type Payload = Map<String, Value>;

/// What a request's tokens prove.
#[derive(Debug, Default)]
pub struct Proof<'r> {
    /// Of the last token.
    pub claims: Claims,
    /// For each token, the rule that took it.
    pub rules: Vec<&'r TokenRule>,
    /// They held tokens, and are not for the application.
    pub spent_parameters: Vec<&'r str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place<'a> {
    Header(&'a str),
    Parameter(&'a str),
    Cookie(&'a str),
}

/// Edits the headers as the rules say. `verify` is given a rule's position and a token, and has `None` for a token of
/// another issuer. The error is that of the first rule for the token's issuer, if there is one.
pub fn check_tokens<'r, E>(
    rules: &'r [TokenRule],
    target: &str,
    headers: &mut HeaderMap,
    mut verify: impl FnMut(usize, &str) -> Option<Result<Payload, E>>,
) -> Result<Proof<'r>, Option<(E, &'r TokenRule)>> {
    let found: Vec<_> = rules.iter().map(|rule| find(rule, target, headers)).collect();
    for rule in rules {
        for name in rule.payload_header.iter().chain(rule.claim_headers.iter().map(|(name, _)| name)) {
            headers.remove(name.as_str());
        }
    }
    let (mut proof, mut seen) = (Proof::default(), Vec::new());
    for token @ (place, text) in found.iter().flatten() {
        if seen.contains(&token) {
            continue;
        }
        seen.push(token);
        let mut closest = None;
        let mut takers = rules.iter().enumerate().filter(|(position, _)| found[*position].contains(token));
        let accepted = takers.find_map(|(position, rule)| match verify(position, text)? {
            Ok(payload) => Some((rule, payload)),
            Err(error) => {
                closest.get_or_insert((error, rule));
                None
            }
        });
        let (rule, payload) = accepted.ok_or(closest)?;
        match *place {
            Place::Header(name) if !rule.forward => drop(headers.remove(name)),
            Place::Parameter(name) if !rule.forward => proof.spent_parameters.push(name),
            _ => {}
        }
        publish(rule, text, &payload, headers);
        proof.rules.push(rule);
        proof.claims.clear();
        flatten(&payload, &mut Vec::new(), rule, &mut proof.claims);
    }
    Ok(proof)
}

fn find<'a>(rule: &'a TokenRule, target: &str, headers: &HeaderMap) -> Vec<(Place<'a>, String)> {
    let is_default = rule.from_headers.is_empty() && rule.from_parameters.is_empty() && rule.from_cookies.is_empty();
    let named = rule.from_headers.iter().map(|(name, prefix)| (name.as_str(), prefix.as_str()));
    let mut found = Vec::new();
    for (name, prefix) in named.chain(is_default.then_some(("authorization", "Bearer "))) {
        let values = headers.get_all(name).into_iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        found.extend(values.filter_map(|value| Some((Place::Header(name), after(&value, prefix)?.to_owned()))));
    }
    let parameters = rule.from_parameters.iter().map(Text::as_str).chain(is_default.then_some("access_token"));
    found.extend(parameters.filter_map(|name| Some((Place::Parameter(name), query_parameter(target, name)?.into()))));
    found
        .extend(rule.from_cookies.iter().filter_map(|name| Some((Place::Cookie(name), cookie(headers, name)?.into()))));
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

fn publish(rule: &TokenRule, token: &str, payload: &Payload, headers: &mut HeaderMap) {
    let whole = rule.payload_header.as_ref().zip(token.split('.').nth(1).map(String::from));
    let named =
        rule.claim_headers.iter().filter_map(|(header, name)| Some((header, header_text(claim(payload, name)?)?)));
    for (name, value) in whole.into_iter().chain(named) {
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(name.as_str()), HeaderValue::try_from(value)) {
            headers.insert(name, value);
        }
    }
}

/// Dots lead into objects.
fn claim<'a>(payload: &'a Payload, name: &str) -> Option<&'a Value> {
    let mut path = name.split('.');
    let first = payload.get(path.next()?)?;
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

fn flatten(object: &Payload, path: &mut Vec<Text>, rule: &TokenRule, into: &mut Claims) {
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
