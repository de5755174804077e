//! RequestAuthentication. Keys that have to be fetched leave as wants, and come back as inputs.

use std::{sync::Arc, time::Duration};

use lateen_api::{Kind, ResourceId, istio::JwtRule};
use lateen_identity::{KeySet, Secrets};
use lateen_model::{Text, access::TokenRule};
use lateen_reactive::Collection;

use crate::{
    Cx,
    proxy::{Clearance, IsCleared},
    spot::Spot,
    store::{non_empty, object},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);

/// Keys that the control plane is to fetch, and keep fresh.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KeyWant {
    /// The keys' own URL or, with `discover`, the issuer whose OpenID configuration gives it.
    pub url: Text,
    pub discover: bool,
    pub timeout: Duration,
}

/// Key sets as JSON.
pub(crate) struct FetchedKeys;

impl Collection for FetchedKeys {
    type Key = KeyWant;
    type Value = Text;
}

fn want(rule: &JwtRule) -> Option<KeyWant> {
    let url = non_empty(&rule.jwks_uri).unwrap_or(rule.issuer.clone());
    let timeout = rule.timeout.unwrap_or(DEFAULT_TIMEOUT);
    rule.jwks.is_empty().then_some(KeyWant { url, discover: rule.jwks_uri.is_empty(), timeout })
}

pub(super) fn wanted(cx: &Cx, id: &ResourceId) -> Vec<((), KeyWant)> {
    let Some(object) = object!(cx, RequestAuthentication, id) else { return Vec::new() };
    let rules = Spot::spec(id.kind, &object).sound_items("jwtRules", &object.spec.jwt_rules);
    rules.filter_map(|(_, rule)| Some(((), want(rule)?))).collect()
}

pub fn key_wants(cx: &Cx, (): &()) -> Arc<[KeyWant]> {
    cx.lookup(wanted, &()).iter().cloned().collect()
}

/// Shared secrets go only to a proxy that has proven who it is.
fn inline_keys(cx: &Cx, text: &str) -> Option<Text> {
    let (all, public) = (KeySet::parse_with(text, Secrets::Keep, |_| {}).ok(), KeySet::parse(text).ok());
    let keys = if all == public || cx.ask(IsCleared(Clearance::Member)) { all } else { public };
    keys.map(|keys| keys.to_json().into())
}

/// A rule with an error keeps what can be read of it but has no keys: its tokens are refused, and the headers that it
/// would set are still removed.
pub(super) fn token_rules(cx: &Cx, id: &ResourceId) -> Arc<[TokenRule]> {
    let Some(object) = object!(cx, RequestAuthentication, id) else { return Arc::default() };
    let is_usable = Spot::usable(Kind::RequestAuthentication, &object, &["jwtRules"]).is_some();
    let rules = Spot::spec(id.kind, &object).items("jwtRules", &object.spec.jwt_rules).map(|(spot, rule)| {
        let texts =
            |field, list| spot.sound_items(field, list).map(|(_, text): (_, &Text)| text.clone()).collect::<Vec<_>>();
        let keys = || want(rule).map_or_else(|| inline_keys(cx, &rule.jwks), |want| cx.input::<FetchedKeys>(&want));
        let headers = spot.sound_items("fromHeaders", &rule.from_headers);
        let outputs = spot.sound_items("outputClaimToHeaders", &rule.output_claim_to_headers);
        TokenRule {
            issuer: rule.issuer.clone(),
            audiences: texts("audiences", &rule.audiences),
            keys: (is_usable && spot.is_sound()).then(keys).flatten(),
            from_headers: headers.map(|(_, it)| (it.name.clone(), it.prefix.clone())).collect(),
            from_parameters: texts("fromParams", &rule.from_params),
            from_cookies: texts("fromCookies", &rule.from_cookies),
            forward: rule.forward_original_token,
            payload_header: non_empty(&rule.output_payload_to_header)
                .filter(|_| spot.field("outputPayloadToHeader").is_sound()),
            claim_headers: outputs.map(|(_, it)| (it.header.clone(), it.claim.clone())).collect(),
            space_delimited: [
                vec!["scope".into(), "permission".into()],
                texts("spaceDelimitedClaims", &rule.space_delimited_claims),
            ]
            .concat(),
            origin: Some(spot.origin()),
        }
    });
    rules.collect()
}
