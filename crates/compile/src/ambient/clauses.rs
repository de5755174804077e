//! Fits a rule's conditions into the fixed shape that a node proxy evaluates.

use std::mem::discriminant;

use lateen_model::{
    access::{AccessRule, Caller, Condition, Operation, Pattern, Peer},
    ambient::{Clause, Match, Rule, Test},
};
use smol_str::format_smolstr;

/// A connection matches `rule` if it matches one of these. What cannot be tested counts against the caller.
pub(super) fn rules(rule: &AccessRule, denies: bool) -> Vec<Rule> {
    let parts = [narrow(&rule.caller, of_caller, denies), narrow(&rule.operation, of_operation, denies)];
    alternatives(&Condition::all(parts))
}

/// `unknown` stands for a test that has no counterpart.
fn narrow<T>(condition: &Condition<T>, test: fn(&T) -> Option<Test>, unknown: bool) -> Condition<Test> {
    match condition {
        Condition::Constant(value) => Condition::Constant(*value),
        Condition::Is(it) => test(it).map_or(Condition::Constant(unknown), Condition::Is),
        Condition::Not(inner) => !narrow(inner, test, !unknown),
        Condition::All(parts) => Condition::all(parts.iter().map(|part| narrow(part, test, unknown))),
        Condition::Any(parts) => Condition::any(parts.iter().map(|part| narrow(part, test, unknown))),
    }
}

fn of_caller(caller: &Caller) -> Option<Test> {
    Some(match caller {
        Caller::Peer(Peer::Anyone | Peer::TrustDomain(Pattern::Any)) => Test::Principal(Pattern::Any),
        Caller::Peer(Peer::Principal(Pattern::Contains(_))) => return None,
        Caller::Peer(Peer::Principal(pattern)) => Test::Principal(pattern.clone()),
        Caller::Peer(Peer::TrustDomain(Pattern::Exact(domain))) => {
            Test::Principal(Pattern::Prefix(format_smolstr!("{domain}/")))
        }
        Caller::Peer(Peer::TrustDomain(start @ Pattern::Prefix(_))) => Test::Principal(start.clone()),
        Caller::Peer(Peer::Namespace(parts)) => Test::Namespace(match &parts[..] {
            [whole] => Pattern::Exact(whole.clone()),
            parts if parts.iter().all(|part| part.is_empty()) => Pattern::Any,
            [start, end] if end.is_empty() => Pattern::Prefix(start.clone()),
            [start, end] if start.is_empty() => Pattern::Suffix(end.clone()),
            _ => return None,
        }),
        Caller::Peer(Peer::Account { namespace, name }) => {
            Test::Account { namespace: namespace.clone(), name: name.clone() }
        }
        Caller::Source(block) => Test::Source(*block),
        Caller::Peer(Peer::TrustDomain(_)) | Caller::Remote(_) | Caller::Claim { .. } => return None,
    })
}

fn of_operation(operation: &Operation) -> Option<Test> {
    match operation {
        Operation::Port(port) => Some(Test::Port(*port)),
        Operation::Destination(block) => Some(Test::Destination(*block)),
        _ => None,
    }
}

fn alternatives(condition: &Condition<Test>) -> Vec<Rule> {
    match (clause(condition), condition) {
        (Some(clause), _) => vec![vec![clause]],
        (_, Condition::Constant(holds)) => Vec::from_iter(holds.then(Rule::new)),
        (_, Condition::Any(parts)) => parts.iter().flat_map(alternatives).collect(),
        (_, Condition::All(parts)) => parts.iter().map(alternatives).fold(vec![Rule::new()], |rules, others| {
            rules.iter().flat_map(|rule| others.iter().map(move |other| [&rule[..], other].concat())).collect()
        }),
        (_, Condition::Not(inner)) => alternatives(&opposite(inner)),
        (_, Condition::Is(_)) => Vec::new(),
    }
}

fn opposite(condition: &Condition<Test>) -> Condition<Test> {
    match condition {
        Condition::Not(inner) => Condition::clone(inner),
        Condition::All(parts) => Condition::any(parts.iter().map(opposite)),
        Condition::Any(parts) => Condition::all(parts.iter().map(opposite)),
        other => !other.clone(),
    }
}

fn clause(condition: &Condition<Test>) -> Option<Clause> {
    match (single(condition), condition) {
        (Some(only), _) => Some(vec![only]),
        (_, Condition::Any(parts)) => Some(parts.iter().map(clause).collect::<Option<Vec<_>>>()?.concat()),
        _ => None,
    }
}

fn single(condition: &Condition<Test>) -> Option<Match> {
    let is_akin = |a: &Test, b: &Test| discriminant(a) == discriminant(b);
    match condition {
        Condition::Not(inner) => Some(Match { none: listed(inner)?, ..Match::default() }),
        Condition::All(parts) => parts.iter().try_fold(Match::default(), |mut all, part| {
            let Match { some, none } = single(part)?;
            // Two lists of one kind would read as one, in which either is enough.
            some.iter().all(|new| !all.some.iter().any(|old| is_akin(old, new))).then_some(())?;
            all.some.extend(some);
            all.none.extend(none);
            Some(all)
        }),
        _ => {
            let some = listed(condition)?;
            some.iter().all(|test| is_akin(test, &some[0])).then_some(Match { some, ..Match::default() })
        }
    }
}

/// The tests of a condition that holds if any of them does.
fn listed(condition: &Condition<Test>) -> Option<Vec<Test>> {
    match condition {
        Condition::Is(test) => Some(vec![test.clone()]),
        Condition::Any(parts) => Some(parts.iter().map(listed).collect::<Option<Vec<_>>>()?.concat()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_small_condition_keeps_its_meaning() {
        let tests = [Test::Port(1), Test::Port(2), Test::Principal(Pattern::Any), Test::Namespace(Pattern::Any)];
        let grow = |smaller: Vec<Condition<Test>>| -> Vec<_> {
            let pairs = smaller.iter().flat_map(|a| smaller.iter().map(move |b| [a.clone(), b.clone()]));
            let joined = pairs.flat_map(|pair| [Condition::all(pair.clone()), Condition::any(pair)]);
            joined.chain(smaller.iter().cloned()).flat_map(|it| [!it.clone(), it]).collect()
        };
        for condition in grow(grow(tests.clone().map(Condition::Is).into())) {
            let rules = alternatives(&condition);
            for truths in 0..16 {
                let holds = |test: &Test| truths >> tests.iter().position(|it| it == test).unwrap() & 1 == 1;
                let matches = |Match { some, none }: &Match| {
                    let kin_holds = |test| some.iter().any(|it| discriminant(it) == discriminant(test) && holds(it));
                    some.iter().all(kin_holds) && !none.iter().any(holds)
                };
                let verdict = rules.iter().any(|rule| rule.iter().all(|clause| clause.iter().any(matches)));
                assert_eq!(verdict, condition.holds(&holds), "{condition:?}");
            }
        }
    }
}
