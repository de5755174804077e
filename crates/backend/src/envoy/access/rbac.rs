//! Access rules, in the terms of Envoy's RBAC filter, which gRPC reads too.

use lateen_model::access::{AccessRule, Caller, Condition, Operation, PathSegment, Pattern, Peer};
use lateen_proto_envoy::envoy::{
    config::{
        rbac::v3::{
            Permission, Policy, Principal, Rbac, permission,
            permission::Rule,
            principal::{self, Authenticated, Identifier},
            rbac::Action,
        },
        route::v3::{HeaderMatcher, header_matcher::HeaderMatchSpecifier},
    },
    r#type::matcher::v3::{
        FilterStateMatcher, PathMatcher, StringMatcher, filter_state_matcher, path_matcher,
        string_matcher::MatchPattern,
    },
};
use regex_syntax::escape;

use super::tokens::{claim_matcher, in_list, is_text, metadata_matcher};
use crate::wire::{cidr, pattern, regex};

pub(crate) fn policies(action: Action, rules: &[AccessRule]) -> Rbac {
    let policies = rules.iter().map(|rule| {
        let (permissions, principals) = (vec![permission(&rule.operation)], vec![principal(&rule.caller)]);
        (rule.name.to_string(), Policy { permissions, principals, ..Default::default() })
    });
    Rbac { action: action.into(), policies: policies.collect(), ..Default::default() }
}

/// The filter state with the SPIFFE id of a tunnel's peer.
pub(crate) const TUNNEL_PEER: &str = "io.istio.peer_principal";

/// Behind a tunnel there is no handshake to ask about, and the direct address is an internal listener's.
pub(super) fn behind_tunnel(rbac: &mut Rbac) {
    #[expect(deprecated, reason = "only `source_ip` is the restored address, whatever `x-forwarded-for` says")]
    fn adapt(principal: &mut Principal) {
        match &mut principal.identifier {
            Some(Identifier::AndIds(set) | Identifier::OrIds(set)) => set.ids.iter_mut().for_each(adapt),
            Some(Identifier::NotId(inner)) => adapt(inner),
            Some(Identifier::DirectRemoteIp(block)) => principal.identifier = Some(Identifier::SourceIp(block.clone())),
            Some(Identifier::Authenticated(Authenticated { principal_name })) => {
                let matcher = principal_name.take().map(filter_state_matcher::Matcher::StringMatch);
                principal.identifier =
                    Some(Identifier::FilterState(FilterStateMatcher { key: TUNNEL_PEER.into(), matcher }));
            }
            _ => {}
        }
    }
    rbac.policies.values_mut().flat_map(|policy| &mut policy.principals).for_each(adapt);
}

pub(super) fn text_matcher(value: &Pattern, ignore_case: bool) -> StringMatcher {
    let match_pattern = Some(match value {
        Pattern::Exact(text) => MatchPattern::Exact(text.to_string()),
        Pattern::Prefix(text) => MatchPattern::Prefix(text.to_string()),
        Pattern::Suffix(text) => MatchPattern::Suffix(text.to_string()),
        Pattern::Contains(text) => MatchPattern::Contains(text.to_string()),
        Pattern::Any => MatchPattern::SafeRegex(regex("(?s).+")),
    });
    StringMatcher { match_pattern, ignore_case }
}

fn by_regex(text: &str) -> StringMatcher {
    pattern(MatchPattern::SafeRegex(regex(text)))
}

#[expect(deprecated, reason = "gRPC, and Envoy before 1.33, have only the plain metadata matcher")]
fn principal(condition: &Condition<Caller>) -> Principal {
    let set = |parts: &[_]| principal::Set { ids: parts.iter().map(principal).collect() };
    let identifier = match condition {
        Condition::Constant(true) => Identifier::Any(true),
        Condition::Constant(false) => Identifier::NotId(Box::new(principal(&Condition::Constant(true)))),
        Condition::Not(inner) => Identifier::NotId(Box::new(principal(inner))),
        Condition::All(parts) => Identifier::AndIds(set(parts)),
        Condition::Any(parts) => Identifier::OrIds(set(parts)),
        Condition::Is(Caller::Peer(test)) => {
            Identifier::Authenticated(Authenticated { principal_name: Some(peer(test)) })
        }
        Condition::Is(Caller::Source(block)) => Identifier::DirectRemoteIp(cidr(block)),
        Condition::Is(Caller::Remote(block)) => Identifier::RemoteIp(cidr(block)),
        Condition::Is(Caller::Claim { path, value }) => {
            Identifier::Metadata(claim_matcher(path, Some(text_matcher(value, false))))
        }
    };
    Principal { identifier: Some(identifier) }
}

fn peer(test: &Peer) -> StringMatcher {
    const PAIRS: &str = "(?:/[^/]*/[^/]*)*";
    let spelt = |value: &Pattern, any: &str| match value {
        Pattern::Exact(text) => escape(text),
        Pattern::Prefix(text) => format!("{}{any}*", escape(text)),
        Pattern::Suffix(text) => format!("{any}*{}", escape(text)),
        Pattern::Contains(text) => format!("{any}*{}{any}*", escape(text)),
        Pattern::Any => format!("{any}+"),
    };
    match test {
        Peer::Anyone => text_matcher(&Pattern::Any, false),
        Peer::Principal(Pattern::Exact(name)) => pattern(MatchPattern::Exact(format!("spiffe://{name}"))),
        Peer::Principal(Pattern::Prefix(start)) => pattern(MatchPattern::Prefix(format!("spiffe://{start}"))),
        Peer::Principal(other) => by_regex(&format!("spiffe://{}", spelt(other, "."))),
        Peer::TrustDomain(domain) => by_regex(&format!("spiffe://{}/.*", spelt(domain, "[^/]"))),
        // No name has a slash within one of its parts, and a pattern with one must not match across two.
        Peer::Namespace(parts) if parts.iter().any(|part| part.contains('/')) => {
            pattern(MatchPattern::Exact("/".into()))
        }
        Peer::Namespace(parts) => {
            let name = parts.iter().map(|part| escape(part)).collect::<Vec<_>>().join("[^/]*");
            by_regex(&format!("spiffe://[^/]*{PAIRS}/ns/{name}(?:/.*)?"))
        }
        Peer::Account { namespace, name } => {
            by_regex(&format!("spiffe://[^/]*{PAIRS}/ns/{}{PAIRS}/sa/{}(?:/.*)?", escape(namespace), escape(name)))
        }
    }
}

fn permission(condition: &Condition<Operation>) -> Permission {
    let set = |parts: &[_]| permission::Set { rules: parts.iter().map(permission).collect() };
    let rule = match condition {
        Condition::Constant(true) => Rule::Any(true),
        Condition::Constant(false) => Rule::NotRule(Box::new(permission(&Condition::Constant(true)))),
        Condition::Not(inner) => Rule::NotRule(Box::new(permission(inner))),
        Condition::All(parts) => Rule::AndRules(set(parts)),
        Condition::Any(parts) => Rule::OrRules(set(parts)),
        Condition::Is(test) => operation(test),
    };
    Permission { rule: Some(rule) }
}

#[expect(deprecated, reason = "Envoy before 1.33 has only the plain metadata matcher")]
fn operation(test: &Operation) -> Rule {
    let path = |matcher| Rule::UrlPath(PathMatcher { rule: Some(path_matcher::Rule::Path(matcher)) });
    match test {
        Operation::Port(port) => Rule::DestinationPort((*port).into()),
        Operation::Destination(block) => Rule::DestinationIp(cidr(block)),
        Operation::ServerName(name) => Rule::RequestedServerName(text_matcher(name, false)),
        Operation::Header { name, value, ignore_case } => Rule::Header(HeaderMatcher {
            name: name.to_string(),
            header_match_specifier: Some(match value {
                Pattern::Any => HeaderMatchSpecifier::PresentMatch(true),
                _ => HeaderMatchSpecifier::StringMatch(text_matcher(value, *ignore_case)),
            }),
            ..Default::default()
        }),
        Operation::Path(value) => path(text_matcher(value, false)),
        Operation::PathTemplate(segments) => {
            let segments = segments.iter().map(|segment| match segment {
                PathSegment::Literal(text) => escape(text),
                PathSegment::One => "[^/]+".into(),
                PathSegment::Many => ".*".into(),
            });
            path(by_regex(&segments.collect::<Vec<_>>().join("/")))
        }
        Operation::FilterMetadata { filter, key, value, in_list: listed } => {
            let value = is_text(text_matcher(value, false));
            Rule::Metadata(metadata_matcher(filter, [key.as_str()], if *listed { in_list(value) } else { value }))
        }
    }
}
