//! Gateway API's matches.

use std::collections::BTreeSet;

use lateen_api::gateway_api::{GrpcMatch, HttpMatch, MatchType, MethodMatch, NamedMatch, PathMatchType};
use lateen_model::{HeaderMatch, PathMatch, RequestMatch, Text, TextMatch, ValueMatch};
use smol_str::{StrExt, format_smolstr};

pub(super) fn http(matches: &HttpMatch) -> RequestMatch {
    let value = &matches.path.value;
    let path = match (matches.path.match_type, value.trim_end_matches('/')) {
        (PathMatchType::Exact, _) => PathMatch::Text(TextMatch::Exact(value.clone())),
        (PathMatchType::RegularExpression, _) => PathMatch::Text(regex(value)),
        (PathMatchType::PathPrefix, "") => PathMatch::default(),
        (PathMatchType::PathPrefix, segments) => PathMatch::Segments(segments.into()),
    };
    let method = matches.method.map(|method| HeaderMatch {
        name: Text::new_static(":method"),
        value: ValueMatch::Text(TextMatch::Exact(Text::new_static(method.as_str()))),
        negated: false,
    });
    RequestMatch {
        path,
        headers: headers(&matches.headers).chain(method).collect(),
        query: named(&matches.query_params, Text::clone).collect(),
        ..RequestMatch::default()
    }
}

pub(super) fn grpc(matches: &GrpcMatch) -> RequestMatch {
    let path = match matches.method.clone().unwrap_or_default() {
        MethodMatch { service: None, method: None, .. } => TextMatch::Prefix("/".into()),
        MethodMatch { match_type: MatchType::Exact, service: Some(service), method } => match method {
            Some(method) => TextMatch::Exact(format_smolstr!("/{service}/{method}")),
            None => TextMatch::Prefix(format_smolstr!("/{service}/")),
        },
        MethodMatch { match_type, service, method } => {
            let part = |part: Option<Text>| match (part, match_type) {
                (None, _) => "[^/]+".to_owned(),
                (Some(name), MatchType::Exact) => regex_syntax::escape(&name),
                (Some(regex), MatchType::RegularExpression) => format!("(?:{regex})"),
            };
            TextMatch::Regex(format_smolstr!("/{}/{}", part(service), part(method)))
        }
    };
    RequestMatch {
        path: PathMatch::Text(path),
        headers: headers(&matches.headers).collect(),
        ..RequestMatch::default()
    }
}

fn regex(pattern: &Text) -> TextMatch {
    if pattern.is_empty() { TextMatch::Exact(Text::default()) } else { TextMatch::Regex(pattern.clone()) }
}

fn headers(matches: &[NamedMatch]) -> impl Iterator<Item = HeaderMatch> {
    named(matches, |name| name.to_ascii_lowercase_smolstr()).map(|(name, value)| HeaderMatch {
        name,
        value,
        negated: false,
    })
}

/// Only the first condition on a name counts.
fn named(matches: &[NamedMatch], spelling: fn(&Text) -> Text) -> impl Iterator<Item = (Text, ValueMatch)> {
    let mut seen = BTreeSet::new();
    matches.iter().filter(move |it| seen.insert(spelling(&it.name))).map(move |it| {
        let value = match it.match_type {
            MatchType::Exact => TextMatch::Exact(it.value.clone()),
            MatchType::RegularExpression => regex(&it.value),
        };
        (spelling(&it.name), ValueMatch::Text(value))
    })
}
