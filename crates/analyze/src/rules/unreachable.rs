//! Rules of a VirtualService that earlier ones leave nothing to.

use std::collections::BTreeMap;

use lateen_api::istio::{HttpMatch, StringMatch, VirtualService};
use lateen_api::{FieldPath, Object, ResourceId, Text};

use crate::Code;
use crate::message::Messages;
use crate::pods::has_all;

pub(super) fn check(id: &ResourceId, object: &Object<VirtualService>, out: &mut Messages) {
    let spec = &object.spec;
    // A delegate may match less than the rule that names it.
    let http = spec.http.iter().map(|rule| (&rule.matches[..], rule.delegate.is_none()));
    rules(id, object, "http", http, out);
    rules(id, object, "tls", spec.tls.iter().map(|rule| (&rule.matches[..], true)), out);
    rules(id, object, "tcp", spec.tcp.iter().map(|rule| (&rule.matches[..], true)), out);
}

trait Match: PartialEq {
    /// That of a match that covers another is a prefix of the other's.
    fn key(&self) -> &str {
        ""
    }

    fn covers(&self, later: &Self) -> bool {
        self == later
    }
}

impl Match for lateen_api::istio::TcpMatch {}

impl Match for lateen_api::istio::TlsMatch {
    fn key(&self) -> &str {
        self.sni_hosts.first().map_or("", Text::as_str)
    }
}

impl Match for HttpMatch {
    fn key(&self) -> &str {
        self.uri.as_ref().and_then(literal).map_or("", Text::as_str)
    }

    fn covers(&self, later: &Self) -> bool {
        let one = |own: &Option<StringMatch>, later: &Option<StringMatch>| {
            own.as_ref().is_none_or(|own| later.as_ref().is_some_and(|later| covers(own, later)))
        };
        let each = |own: &BTreeMap<Text, StringMatch>, later: &BTreeMap<Text, StringMatch>| {
            own.iter().all(|(name, own)| later.get(name).is_some_and(|later| covers(own, later)))
        };
        one(&self.uri, &later.uri)
            && (self.uri.is_none() || self.ignore_uri_case || !later.ignore_uri_case)
            && one(&self.scheme, &later.scheme)
            && one(&self.method, &later.method)
            && one(&self.authority, &later.authority)
            && each(&self.headers, &later.headers)
            && each(&self.query_params, &later.query_params)
            && self.without_headers.iter().all(|(name, own)| later.without_headers.get(name) == Some(own))
            && [0, later.port].contains(&self.port)
            && (self.gateways.is_empty() || self.gateways == later.gateways)
            && (self.source_namespace.is_empty() || self.source_namespace == later.source_namespace)
            && has_all(&later.source_labels, &self.source_labels)
    }
}

fn literal(matching: &StringMatch) -> Option<&Text> {
    matching.exact.as_ref().or(matching.prefix.as_ref())
}

fn covers(own: &StringMatch, later: &StringMatch) -> bool {
    own == later || own.prefix.as_ref().zip(literal(later)).is_some_and(|(own, later)| later.starts_with(own.as_str()))
}

/// Each rule is its matches, and whether it takes all that they match.
fn rules<'a, M: Match + 'a>(
    id: &ResourceId,
    object: &Object<VirtualService>,
    list: &'static str,
    rules: impl Iterator<Item = (&'a [M], bool)>,
    out: &mut Messages,
) {
    let mut earlier = BTreeMap::<&str, Vec<(usize, &M)>>::new();
    let mut catch_all = None;
    for (index, (matches, is_final)) in rules.enumerate() {
        let at = FieldPath::spec().field(list).index(index);
        if let Some(first) = catch_all {
            out.add(
                Code::UnreachableRule,
                id,
                &at,
                format!("the rule is never used: `{list}[{first}]` matches everything"),
            );
            continue;
        }
        if object.has_error_within(&at) {
            continue;
        }
        let mut unused = 0;
        for (position, own) in matches.iter().enumerate() {
            let prefixes = (0..=own.key().len()).filter_map(|end| own.key().get(..end));
            let mut rivals = prefixes.filter_map(|prefix| earlier.get(prefix)).flatten();
            if let Some((first, _)) = rivals.find(|(_, rival)| rival.covers(own)) {
                let text = format!("the match is never used: one in `{list}[{first}]` takes all that it would");
                out.add(Code::UnreachableMatch, id, at.field("match").index(position), text);
                unused += 1;
            } else if is_final {
                earlier.entry(own.key()).or_default().push((index, own));
            }
        }
        if matches.is_empty() {
            catch_all = is_final.then_some(index);
        } else if unused == matches.len() {
            out.add(Code::UnreachableRule, id, &at, "the rule is never used: earlier rules take all that it matches");
        }
    }
}
