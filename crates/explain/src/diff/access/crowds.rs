//! Sorts callers into crowds that a workload's rules cannot tell apart.

use std::collections::{BTreeMap, HashMap, HashSet};

use lateen_api::Text;
use lateen_model::{
    access::{Caller, Pattern, Peer},
    words::Test,
};

use super::{
    super::{Both, portrait::Pair, report::Callers},
    cases::{UNNAMED, example},
};

pub(super) struct Crowd {
    kind: Kind,
    /// Of one of its members.
    pub(super) identity: Both<Option<Text>>,
}

enum Kind {
    Named(Vec<Text>),
    RestOfMesh,
    WithoutIdentity,
}

pub(super) struct Census<'p> {
    /// Each workload's name and identity. One that comes or goes is taken to be there on both sides.
    callers: Vec<(&'p Text, Both<Option<&'p Text>>)>,
    by_namespace: BTreeMap<&'p str, Vec<usize>>,
    changed: Vec<usize>,
    passing: HashMap<&'p Peer, Vec<usize>>,
    trust_domain: Text,
}

impl<'p> Census<'p> {
    pub(super) fn new(pairs: &[Pair<'p>], trust_domain: &str) -> Self {
        let present = pairs
            .iter()
            .filter_map(|it| Both { before: it.before.or(it.after), after: it.after.or(it.before) }.transpose());
        let mut callers: Vec<_> = present.map(|it| (&it.after.name, it.map(|it| it.identity.as_ref()))).collect();
        callers.dedup();
        let mut by_namespace = BTreeMap::<_, Vec<_>>::new();
        for (position, (name, _)) in callers.iter().enumerate() {
            by_namespace.entry(name.split('/').next().unwrap_or_default()).or_default().push(position);
        }
        let changed = (0..callers.len()).filter(|position| callers[*position].1.differs()).collect();
        Self { callers, by_namespace, changed, passing: HashMap::new(), trust_domain: trust_domain.into() }
    }

    /// Whether some workload's identity changes, which bears on servers that stay as they are.
    pub(super) fn has_changes(&self) -> bool {
        !self.changed.is_empty()
    }

    pub(super) fn crowds(&mut self, tests: impl Iterator<Item = &'p Peer>) -> Vec<Crowd> {
        let unnamed = self.identity(UNNAMED, UNNAMED);
        let mut seen = HashSet::new();
        // A test that an unheard-of name passes is passed by the whole mesh.
        let narrow: Vec<_> = tests.filter(|test| seen.insert(*test) && !test.holds(&unnamed)).collect();
        let constant = |identity: Option<Text>| Both { before: identity.clone(), after: identity };
        let mut crowds = vec![
            Crowd { kind: Kind::RestOfMesh, identity: constant(Some(unnamed)) },
            Crowd { kind: Kind::WithoutIdentity, identity: constant(None) },
        ];
        let mut marks: BTreeMap<usize, Vec<(usize, Both<bool>)>> =
            self.changed.iter().map(|it| (*it, Vec::new())).collect();
        for (number, test) in narrow.into_iter().enumerate() {
            let passing = self.passing(test).to_vec();
            if passing.is_empty() {
                let caller = Caller::Peer(test.clone());
                let name = format!("the {} {}", caller.subject(), caller.value());
                crowds
                    .push(Crowd { kind: Kind::Named(vec![name.into()]), identity: constant(Some(self.example(test))) });
            }
            for position in passing {
                marks.entry(position).or_default().push((number, self.passes(position, test)));
            }
        }
        let mut alike = BTreeMap::<_, (Vec<Text>, _)>::new();
        for (position, marks) in marks {
            let (name, identity) = self.callers[position];
            alike
                .entry((marks, identity.map(|it| it.is_some())))
                .or_insert((Vec::new(), identity))
                .0
                .push(name.clone());
        }
        let named = alike
            .into_values()
            .map(|(names, identity)| Crowd { kind: Kind::Named(names), identity: identity.map(|it| it.cloned()) });
        crowds.extend(named);
        crowds
    }

    fn passes(&self, position: usize, test: &Peer) -> Both<bool> {
        self.callers[position].1.map(|identity| identity.is_some_and(|name| test.holds(name)))
    }

    /// On either side.
    fn passing(&mut self, test: &'p Peer) -> &[usize] {
        if !self.passing.contains_key(test) {
            let mut candidates = match namespace_of(test) {
                Some(namespace) => self.by_namespace.get(namespace).cloned().unwrap_or_default(),
                None => (0..self.callers.len()).collect(),
            };
            candidates.retain(|position| self.passes(*position, test) != Both::default());
            self.passing.insert(test, candidates);
        }
        &self.passing[test]
    }

    fn identity(&self, namespace: &str, account: &str) -> Text {
        format!("spiffe://{}/ns/{namespace}/sa/{account}", self.trust_domain).into()
    }

    /// A name that passes the test, and as few others as can be.
    fn example(&self, test: &Peer) -> Text {
        match test {
            Peer::Anyone => self.identity(UNNAMED, UNNAMED),
            Peer::Principal(Pattern::Suffix(ending)) if ending.starts_with("/ns/") => {
                format!("spiffe://{}{ending}", self.trust_domain).into()
            }
            Peer::Principal(pattern) => format!("spiffe://{}", example(pattern)).into(),
            Peer::TrustDomain(pattern) => format!("spiffe://{}/ns/{UNNAMED}/sa/{UNNAMED}", example(pattern)).into(),
            Peer::Namespace(parts) => self.identity(&parts.join(UNNAMED), UNNAMED),
            Peer::Account { namespace, name } => self.identity(namespace, name),
        }
    }
}

/// The only one whose workloads can pass the test.
fn namespace_of(test: &Peer) -> Option<&str> {
    match test {
        Peer::Namespace(parts) if parts.len() == 1 => Some(&parts[0]),
        Peer::Account { namespace, .. } => Some(namespace),
        Peer::Principal(Pattern::Exact(text) | Pattern::Prefix(text) | Pattern::Suffix(text)) => {
            Some(text.split_once("/ns/")?.1.split_once("/sa/")?.0)
        }
        _ => None,
    }
}

/// `members` are positions in `all`.
pub(super) fn describe(all: &[Crowd], members: &[usize]) -> Callers {
    let (mut callers, mut others, mut has_rest) = (Callers::default(), Vec::new(), false);
    for (position, crowd) in all.iter().enumerate() {
        match (&crowd.kind, members.contains(&position)) {
            (Kind::Named(names), true) => callers.named.extend_from_slice(names),
            (Kind::Named(names), false) => others.extend_from_slice(names),
            (Kind::RestOfMesh, is_member) => has_rest = is_member,
            (Kind::WithoutIdentity, is_member) => callers.without_mutual_tls = is_member,
        }
    }
    if has_rest {
        others.sort();
        (callers.named, callers.mesh_except) = (Vec::new(), Some(others));
    }
    callers.named.sort();
    callers
}
