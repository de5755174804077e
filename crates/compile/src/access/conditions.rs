//! What each attribute's values mean.

use lateen_api::{istio::Attribute, mesh::MeshConfig};
use lateen_model::{
    Text,
    access::{Caller, Condition, Operation, PathSegment, Pattern, Peer},
};
use smol_str::format_smolstr;

use crate::registry::subnet;

/// Both must hold.
pub(super) type Tests = (Condition<Caller>, Condition<Operation>);

#[derive(Clone, Copy)]
pub(super) struct Reading<'a> {
    pub(super) mesh: &'a MeshConfig,
    /// The policy's own.
    pub(super) namespace: &'a Text,
    /// A match counts against the caller.
    pub(super) denies: bool,
}

impl Reading<'_> {
    /// The attribute has one of `values` or, if `negated`, none.
    pub(super) fn tests(&self, attribute: &Attribute, values: &[Text], negated: bool) -> Tests {
        // Where a match counts against the caller it takes in every other spelling of the same thing too.
        let widely = self.denies != negated;
        fn join<T>(tests: Vec<Option<Condition<T>>>, negated: bool) -> Condition<T> {
            match tests.into_iter().collect::<Option<Vec<_>>>().map(Condition::any) {
                Some(any) if negated => !any,
                any => any.unwrap_or(Condition::Constant(true)),
            }
        }
        let callers = values.iter().map(|value| self.caller(attribute, value, widely)).collect();
        let operations = values.iter().map(|value| operation(attribute, value, widely)).collect();
        (join(callers, negated), join(operations, negated))
    }

    /// `None` if the attribute is not the caller's.
    fn caller(&self, attribute: &Attribute, value: &str, widely: bool) -> Option<Condition<Caller>> {
        let peers = |peers: Vec<Peer>| Condition::any(peers.into_iter().map(|peer| Condition::Is(Caller::Peer(peer))));
        let block = |test: fn(_) -> Caller| Condition::any(subnet(value).map(test).map(Condition::Is));
        Some(match attribute {
            Attribute::Principal if value == "*" => peers(vec![Peer::Anyone]),
            Attribute::Principal => {
                peers(self.principals(value).iter().map(|it| Peer::Principal(Pattern::parse(it))).collect())
            }
            Attribute::TrustDomain => {
                peers(self.domains(value).iter().map(|it| Peer::TrustDomain(Pattern::parse(it))).collect())
            }
            Attribute::Namespace => peers(vec![Peer::Namespace(value.split('*').map(Text::from).collect())]),
            Attribute::ServiceAccount => {
                let (namespace, name) = value.split_once('/').unwrap_or((self.namespace, value));
                peers(vec![Peer::Account { namespace: namespace.into(), name: name.into() }])
            }
            Attribute::SourceIp => block(Caller::Source),
            Attribute::RemoteIp => block(Caller::Remote),
            Attribute::RequestPrincipal => request_principal(value, widely),
            Attribute::Claim(path) => Condition::Is(Caller::Claim { path: path.clone(), value: Pattern::parse(value) }),
            _ => return None,
        })
    }

    /// A principal in one of the mesh's trust domains stands for the same workload in all of them.
    fn principals(&self, value: &str) -> Vec<Text> {
        match value.split_once('/') {
            Some((domain, path)) if domain != "*" && path.split('/').count() == 4 => {
                self.domains(domain).iter().map(|domain| format_smolstr!("{domain}/{path}")).collect()
            }
            _ => vec![value.into()],
        }
    }

    /// `cluster.local` always means the mesh's own trust domain, so that a policy survives a change of it.
    fn domains(&self, value: &str) -> Vec<Text> {
        let own = || [&self.mesh.trust_domain].into_iter().chain(&self.mesh.trust_domain_aliases);
        let pattern = Pattern::parse(value);
        if value != "cluster.local" && !own().any(|domain| pattern.matches(domain)) {
            return vec![value.into()];
        }
        let wildcard = value.contains('*').then(|| Text::from(value));
        own().cloned().chain(wildcard).collect()
    }
}

/// `ISSUER/SUBJECT`. Both may have slashes, so the text can be cut at any; a rule that allows takes only the last.
fn request_principal(value: &str, widely: bool) -> Condition<Caller> {
    let both = |issuer, subject| {
        let claim = |name, value| Condition::Is(Caller::Claim { path: vec![Text::new_static(name)], value });
        Condition::all([claim("iss", issuer), claim("sub", subject)])
    };
    let open =
        |part: &str, pattern: fn(Text) -> Pattern| if part.is_empty() { Pattern::Any } else { pattern(part.into()) };
    let exact = |part: &str| Pattern::Exact(part.into());
    let pattern = Pattern::parse(value);
    let (Pattern::Exact(text) | Pattern::Prefix(text) | Pattern::Suffix(text) | Pattern::Contains(text)) = &pattern
    else {
        return both(Pattern::Any, Pattern::Any);
    };
    let cuts =
        text.rmatch_indices('/').map(|(slash, _)| (&text[..slash], &text[slash + 1..])).map(|(issuer, subject)| {
            match pattern {
                Pattern::Prefix(_) => both(exact(issuer), open(subject, Pattern::Prefix)),
                Pattern::Suffix(_) => both(open(issuer, Pattern::Suffix), exact(subject)),
                _ => both(exact(issuer), exact(subject)),
            }
        });
    let uncut = match pattern {
        Pattern::Prefix(_) => Some(both(pattern.clone(), Pattern::Any)),
        Pattern::Suffix(_) => Some(both(Pattern::Any, pattern.clone())),
        _ => None,
    };
    Condition::any(cuts.chain(uncut).take(if widely { usize::MAX } else { 1 }))
}

/// `None` if the attribute is the caller's.
fn operation(attribute: &Attribute, value: &str, widely: bool) -> Option<Condition<Operation>> {
    let header =
        |name: &str, value, ignore_case| Condition::Is(Operation::Header { name: name.into(), value, ignore_case });
    Some(match attribute {
        Attribute::Host => {
            Condition::any(host_spellings(value, widely).into_iter().map(|it| header(":authority", it, true)))
        }
        Attribute::Method => header(":method", Pattern::parse(value), widely),
        Attribute::Header(name) => header(name, Pattern::parse(value), name == ":scheme"),
        Attribute::Path if value.contains('{') => {
            let segments = value.split('/').map(|segment| match segment {
                "{*}" => PathSegment::One,
                "{**}" => PathSegment::Many,
                literal => PathSegment::Literal(literal.into()),
            });
            Condition::Is(Operation::PathTemplate(segments.collect()))
        }
        Attribute::Path => Condition::Is(Operation::Path(Pattern::parse(value))),
        Attribute::DestinationPort => Condition::any(value.parse().ok().map(Operation::Port).map(Condition::Is)),
        Attribute::DestinationIp => Condition::any(subnet(value).map(Operation::Destination).map(Condition::Is)),
        Attribute::ServerName => Condition::Is(Operation::ServerName(Pattern::parse(value))),
        Attribute::FilterMetadata { filter, key } => {
            let listed = value.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
            let (filter, key, value) = (filter.clone(), key.clone(), Pattern::parse(listed.unwrap_or(value)));
            Condition::Is(Operation::FilterMetadata { filter, key, value, in_list: listed.is_some() })
        }
        _ => return None,
    })
}

/// Routing ignores a port and a final dot after the host, so neither may be a way round a rule.
fn host_spellings(value: &str, widely: bool) -> Vec<Pattern> {
    let pattern = Pattern::parse(value);
    let others = match &pattern {
        _ if !widely || value.contains(':') && !value.ends_with(']') => Vec::new(),
        Pattern::Exact(host) => {
            vec![
                Pattern::Exact(format_smolstr!("{host}.")),
                Pattern::Prefix(format_smolstr!("{host}:")),
                Pattern::Prefix(format_smolstr!("{host}.:")),
            ]
        }
        Pattern::Suffix(end) => {
            vec![
                Pattern::Suffix(format_smolstr!("{end}.")),
                Pattern::Contains(format_smolstr!("{end}:")),
                Pattern::Contains(format_smolstr!("{end}.:")),
            ]
        }
        _ => Vec::new(),
    };
    [pattern].into_iter().chain(others).collect()
}
