//! The calls for which two conditions differ, in as few words as can be.
//!
//! It takes one attribute at a time, and tries a value for each pattern that the conditions have for it and one that
//! fits none. Values with the same consequences are named together.

use std::{
    collections::BTreeMap,
    net::{IpAddr, Ipv6Addr, SocketAddr},
};

use lateen_model::{
    access::{Attempt, Caller, Condition, Operation, PathSegment, Pattern, Request},
    words::Test,
};

use super::super::{Both, report::Shift};

/// Fills a wildcard. No rule has it.
pub(super) const UNNAMED: &str = "\u{1}";
/// Of values that are tried for one crowd at one entrance. Real policies need a few hundred.
const MAX_TRIES: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Atom<'r> {
    Caller(&'r Caller),
    Operation(&'r Operation),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Case {
    pub(super) shift: Shift,
    pub(super) conditions: Vec<String>,
}

impl Case {
    fn covers(&self, other: &Self) -> bool {
        self.shift == other.shift && self.conditions.iter().all(|it| other.conditions.contains(it))
    }
}

/// A value of an attribute, with the pattern that it stands for.
struct Sample {
    name: String,
    value: String,
}

pub(super) fn example(pattern: &Pattern) -> String {
    match pattern {
        Pattern::Exact(text) => text.to_string(),
        Pattern::Prefix(text) => format!("{text}{UNNAMED}"),
        Pattern::Suffix(text) => format!("{UNNAMED}{text}"),
        Pattern::Contains(text) => format!("{UNNAMED}{text}{UNNAMED}"),
        Pattern::Any => UNNAMED.into(),
    }
}

impl Atom<'_> {
    fn test(&self) -> &dyn Test {
        match *self {
            Self::Caller(test) => test,
            Self::Operation(test) => test,
        }
    }

    /// Tests of one attribute are decided together. A claim may be a list, so each of its tests stands alone.
    fn attribute(&self) -> (String, Option<String>) {
        let is_list = matches!(self, Self::Caller(Caller::Claim { path, .. }) if path != &["iss"] && path != &["sub"]);
        (self.test().subject(), is_list.then(|| self.test().value()))
    }

    fn pattern(&self) -> Option<&Pattern> {
        match self {
            Self::Caller(Caller::Claim { value, .. })
            | Self::Operation(
                Operation::ServerName(value) | Operation::Header { value, .. } | Operation::Path(value),
            ) => Some(value),
            _ => None,
        }
    }

    fn sample(&self) -> Sample {
        let value = match self {
            // The last address, since a narrower block most often starts where the wider one does.
            Self::Caller(Caller::Source(block) | Caller::Remote(block))
            | Self::Operation(Operation::Destination(block)) => block.broadcast().to_string(),
            Self::Operation(Operation::PathTemplate(segments)) => {
                let parts = segments.iter().map(|it| if let PathSegment::Literal(text) = it { text } else { UNNAMED });
                parts.collect::<Vec<_>>().join("/")
            }
            _ => self.pattern().map(example).unwrap_or_default(),
        };
        Sample { name: self.test().value(), value }
    }

    /// For a call whose attribute has the value, or lacks one.
    fn holds(&self, value: Option<&str>) -> bool {
        let Some(value) = value else { return false };
        let address = value.parse().unwrap_or(IpAddr::V6(Ipv6Addr::UNSPECIFIED));
        let (mut claims, mut headers) = (BTreeMap::new(), Vec::new());
        match self {
            Self::Caller(Caller::Claim { path, .. }) => claims.extend([(path.clone(), vec![value.into()])]),
            Self::Operation(Operation::Header { name, .. }) => headers.push((name.as_str(), value)),
            _ => {}
        }
        let request = Some(Request { path: value, headers: &headers, claims: &claims });
        let destination = SocketAddr::new(address, 0);
        let attempt =
            Attempt { peer: None, source: address, remote: address, destination, server_name: value, request };
        match self {
            Self::Caller(test) => test.holds(&attempt),
            Self::Operation(test) => test.holds(&attempt),
        }
    }
}

/// `None` if there are too many cases to find.
pub(super) fn differing(allows: Both<Condition<Atom>>) -> Option<Vec<Case>> {
    split(&allows, &mut { MAX_TRIES })
}

fn split(allows: &Both<Condition<Atom>>, tries: &mut usize) -> Option<Vec<Case>> {
    if !allows.differs() {
        return Some(Vec::new());
    }
    let atoms: Vec<_> =
        allows.as_ref().into_array().into_iter().flat_map(Condition::tests).map(|it| (it.attribute(), *it)).collect();
    let Some(attribute) = atoms.iter().map(|(attribute, _)| attribute).min() else {
        let shift = if allows.after == Condition::Constant(true) { Shift::Gained } else { Shift::Lost };
        return Some(vec![Case { shift, conditions: Vec::new() }]);
    };
    let tests: Vec<_> = atoms.iter().filter(|(own, _)| own == attribute).map(|(_, atom)| *atom).collect();
    let samples = samples(&tests);
    // Every request has a method, a host and a path, so only for the others does none fit `*`.
    let is_always_there = ["method", "host", "path"].contains(&attribute.0.as_str());
    let values = samples.iter().map(|it| Some(it.value.as_str())).chain([is_always_there.then_some(UNNAMED)]);

    let mut positions = BTreeMap::<Case, Vec<usize>>::new();
    for (position, value) in values.enumerate() {
        *tries = tries.checked_sub(1)?;
        let decide = |atom: &Atom<'_>| tests.contains(atom).then(|| atom.holds(value));
        let rest = allows
            .as_ref()
            .map(|it| it.replace(&|atom| decide(atom).map_or(Condition::Is(*atom), Condition::Constant)));
        split(&rest, tries)?.into_iter().for_each(|case| positions.entry(case).or_default().push(position));
    }
    // A case also holds for the values that have a wider one, and is shorter if it says so.
    let widened = positions.keys().map(|case| {
        let wider = positions.iter().filter(|(other, _)| other.covers(case));
        (case.clone(), wider.flat_map(|(_, positions)| positions.iter().copied()).collect::<Vec<_>>())
    });
    let cases = widened.map(|(mut case, positions)| {
        case.conditions.splice(..0, clause(&attribute.0, &samples, &tests, &positions));
        case
    });
    Some(cases.collect())
}

fn samples(tests: &[Atom]) -> Vec<Sample> {
    let mut samples: Vec<_> = tests.iter().map(Atom::sample).collect();
    let patterns = || tests.iter().filter_map(Atom::pattern);
    for pair in patterns().flat_map(|first| patterns().map(move |second| (first, second))) {
        if let (Pattern::Prefix(start), Pattern::Suffix(end)) = pair {
            samples.push(Sample { name: format!("{start}*{end}"), value: format!("{start}{UNNAMED}{end}") });
        }
    }
    samples.sort_by(|a, b| a.name.cmp(&b.name));
    samples.dedup_by(|a, b| a.name == b.name);
    samples
}

/// `positions` are of samples, and the one after them stands for every other value.
fn clause(subject: &str, samples: &[Sample], tests: &[Atom], positions: &[usize]) -> Option<String> {
    let has_others = positions.contains(&samples.len());
    let (named, opposite): (Vec<_>, Vec<_>) = (0..samples.len()).partition(|at| positions.contains(at) != has_others);
    let is_within = |inner: usize, outer: usize| {
        let pattern = tests.iter().find(|test| test.test().value() == samples[outer].name);
        inner != outer && pattern.is_some_and(|test| test.holds(Some(&samples[inner].value)))
    };
    let exceptions = opposite.into_iter().filter(|inner| named.iter().any(|outer| is_within(*inner, *outer))).collect();
    let is_implied = |inner: usize, exceptions: &Vec<usize>| {
        named.iter().any(|outer| is_within(inner, *outer) && !is_within(*outer, inner))
            && !exceptions.iter().any(|outer| is_within(inner, *outer))
    };
    let widest: Vec<_> = named.iter().copied().filter(|at| !is_implied(*at, &exceptions)).collect();
    let list = |all: &[usize]| all.iter().map(|at| samples[*at].name.as_str()).collect::<Vec<_>>().join(" or ");
    let but = if exceptions.is_empty() { String::new() } else { format!(" (other than {})", list(&exceptions)) };
    (!named.is_empty()).then(|| format!("{subject} is {}{}{but}", if has_others { "not " } else { "" }, list(&widest)))
}
