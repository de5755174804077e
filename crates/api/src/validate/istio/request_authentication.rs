use super::authorization::targets;
use crate::FieldPath;
use crate::check::{Checker, Flaw, Verdict, ensure, http, if_set, if_some, numbers};
use crate::istio::{JwtRule, RequestAuthentication};

pub(crate) fn request_authentication(c: &mut Checker, at: &FieldPath, policy: &RequestAuthentication) {
    targets(c, at, &policy.selector, &policy.target_ref, &policy.target_refs);
    c.at_most(at, "jwtRules", &policy.jwt_rules, 4096);
    c.each(at, "jwtRules", &policy.jwt_rules, rule);
}

fn rule(c: &mut Checker, at: &FieldPath, rule: &JwtRule) {
    let filled = |text: &str| numbers::length(text, 1..=2048).and(http::line(text));
    c.require_content(
        !rule.issuer.is_empty() || !rule.jwks_uri.is_empty(),
        at,
        "a rule needs an `issuer` or a `jwksUri`",
    );
    c.exclusive(at, &[("jwksUri", !rule.jwks_uri.is_empty()), ("jwks", !rule.jwks.is_empty())]);
    c.field(at, "jwksUri", if_set(&rule.jwks_uri, url));
    c.field(at, "jwks", if_set(&rule.jwks, key_set));
    c.field(at, "timeout", if_some(rule.timeout, numbers::duration));
    c.field(at, "outputPayloadToHeader", if_set(&rule.output_payload_to_header, http::modified_header_name));
    c.strings(at, "audiences", &rule.audiences, filled);
    c.strings(at, "fromParams", &rule.from_params, filled);
    c.strings(at, "fromCookies", &rule.from_cookies, filled);
    c.strings(at, "spaceDelimitedClaims", &rule.space_delimited_claims, filled);
    c.at_most(at, "spaceDelimitedClaims", &rule.space_delimited_claims, 64);
    c.each(at, "fromHeaders", &rule.from_headers, |c, at, header| {
        c.field(at, "name", http::modified_header_name(&header.name));
        c.field(at, "prefix", http::line(&header.prefix));
    });
    c.each(at, "outputClaimToHeaders", &rule.output_claim_to_headers, |c, at, output| {
        c.field(at, "header", http::modified_header_name(&output.header));
        c.field(at, "claim", filled(&output.claim));
    });
}

fn url(text: &str) -> Verdict {
    numbers::length(text, 1..=2048)?;
    let rest = text.strip_prefix("https://").or(text.strip_prefix("http://"));
    let is_url =
        rest.is_some_and(|rest| !rest.starts_with('/') && !rest.is_empty() && !rest.contains(char::is_whitespace));
    ensure(is_url, || Flaw::not(text, "an `https://` or `http://` URL"))
}

/// Only its shape. Which of its keys can be used is found when it is compiled.
fn key_set(text: &str) -> Verdict {
    let has_keys = serde_json::from_str(text)
        .is_ok_and(|set: serde_json::Value| set.get("keys").is_some_and(|keys| keys.is_array()));
    ensure(has_keys, || Flaw::new("this is not a key set").help("it must be a JSON object with a list `keys`"))
}
