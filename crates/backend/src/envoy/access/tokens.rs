//! Token checks, and matching on the claims that they leave behind.

use lateen_model::{Text, access::TokenRule};
use lateen_proto_envoy::envoy::{
    config::{
        core::v3::{DataSource, data_source::Specifier},
        route::v3::{RouteMatch, route_match::PathSpecifier},
    },
    extensions::filters::http::jwt_authn::v3::{
        JwtAuthentication, JwtClaimToHeader, JwtHeader, JwtProvider, JwtRequirement, JwtRequirementAndList,
        JwtRequirementOrList, RequirementRule,
        jwt_provider::{JwksSourceSpecifier, NormalizePayload},
        jwt_requirement::RequiresType,
        requirement_rule::RequirementType,
    },
    r#type::matcher::v3::{
        ListMatcher, MetadataMatcher, OrMatcher, StringMatcher, ValueMatcher, list_matcher,
        metadata_matcher::{PathSegment, path_segment::Segment},
        value_matcher::MatchPattern,
    },
};

use crate::wire::{text, texts};

pub(super) const FILTER: &str = "envoy.filters.http.jwt_authn";
const PAYLOAD: &str = "payload";

/// Envoy refuses an empty key set, and without a provider it would not look at the token at all. This "public key" is
/// the text `lateen: no key has been fetched.`, so nobody has a private key for it.
const NO_KEYS: &str =
    r#"{"keys":[{"kty":"OKP","crv":"Ed25519","alg":"EdDSA","x":"bGF0ZWVuOiBubyBrZXkgaGFzIGJlZW4gZmV0Y2hlZC4"}]}"#;

pub(super) fn authentication(rules: &[TokenRule], reroute: bool) -> JwtAuthentication {
    let requirement = |requires| JwtRequirement { requires_type: Some(requires) };
    let any = |requirements| requirement(RequiresType::RequiresAny(JwtRequirementOrList { requirements }));
    let names = || (0..rules.len()).map(|position| format!("origins-{position}"));
    let valid = || names().map(|name| requirement(RequiresType::ProviderName(name)));

    // One provider's token is valid, or else each provider finds a valid token or none.
    let mut optional: Vec<_> =
        valid().map(|valid| any(vec![valid, requirement(RequiresType::AllowMissing(()))])).collect();
    let requires = match optional.len() {
        1 => optional.remove(0),
        _ => any(valid()
            .chain([requirement(RequiresType::RequiresAll(JwtRequirementAndList { requirements: optional }))])
            .collect()),
    };
    // An empty prefix, unlike `/`, takes a request whose target is `*` too.
    let everything = RouteMatch { path_specifier: Some(PathSpecifier::Prefix(String::new())), ..Default::default() };
    JwtAuthentication {
        providers: names().zip(rules.iter().map(|rule| provider(rule, reroute))).collect(),
        rules: vec![RequirementRule {
            r#match: Some(everything),
            requirement_type: Some(RequirementType::Requires(requires)),
        }],
        ..Default::default()
    }
}

fn provider(rule: &TokenRule, reroute: bool) -> JwtProvider {
    let keys = Specifier::InlineString(rule.keys.as_deref().unwrap_or(NO_KEYS).into());
    let headers = rule
        .from_headers
        .iter()
        .map(|(name, prefix)| JwtHeader { name: name.to_string(), value_prefix: prefix.to_string() });
    let outputs = rule.claim_headers.iter().map(|(header, claim)| JwtClaimToHeader {
        header_name: header.to_string(),
        claim_name: claim.to_string(),
        ..Default::default()
    });
    JwtProvider {
        issuer: rule.issuer.to_string(),
        audiences: texts(&rule.audiences),
        jwks_source_specifier: Some(JwksSourceSpecifier::LocalJwks(DataSource {
            specifier: Some(keys),
            ..Default::default()
        })),
        forward: rule.forward,
        from_headers: headers.collect(),
        from_params: texts(&rule.from_parameters),
        from_cookies: texts(&rule.from_cookies),
        forward_payload_header: text(&rule.payload_header),
        claim_to_headers: outputs.collect(),
        payload_in_metadata: PAYLOAD.into(),
        normalize_payload_in_metadata: Some(NormalizePayload { space_delimited_claims: texts(&rule.space_delimited) }),
        clear_route_cache: reroute,
        ..Default::default()
    }
}

pub(super) fn metadata_matcher<'a>(
    filter: &str,
    path: impl IntoIterator<Item = &'a str>,
    value: ValueMatcher,
) -> MetadataMatcher {
    let path = path.into_iter().map(|key| PathSegment { segment: Some(Segment::Key(key.into())) });
    MetadataMatcher { filter: filter.into(), path: path.collect(), value: Some(value), invert: false }
}

pub(super) fn is_text(matcher: StringMatcher) -> ValueMatcher {
    ValueMatcher { match_pattern: Some(MatchPattern::StringMatch(matcher)) }
}

pub(super) fn is_present() -> ValueMatcher {
    ValueMatcher { match_pattern: Some(MatchPattern::PresentMatch(true)) }
}

pub(super) fn in_list(item: ValueMatcher) -> ValueMatcher {
    let list = ListMatcher { match_pattern: Some(list_matcher::MatchPattern::OneOf(Box::new(item))) };
    ValueMatcher { match_pattern: Some(MatchPattern::ListMatch(Box::new(list))) }
}

/// The claim has this value, or without one any value, or is a list with such an item.
pub(crate) fn claim_matcher(path: &[Text], value: Option<StringMatcher>) -> MetadataMatcher {
    let value = value.map_or_else(is_present, is_text);
    let either = MatchPattern::OrMatch(OrMatcher { value_matchers: vec![in_list(value.clone()), value] });
    metadata_matcher(
        FILTER,
        [PAYLOAD].into_iter().chain(path.iter().map(Text::as_str)),
        ValueMatcher { match_pattern: Some(either) },
    )
}
