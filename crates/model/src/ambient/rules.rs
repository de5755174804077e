//! A node proxy's policies as access rules, which the one evaluator decides.

use super::{Match, Policy, Test};
use crate::{
    Origin, Text,
    access::{AccessRule, Caller, Condition, Operation, Pattern, Peer},
};

type Halves = (Condition<Caller>, Condition<Operation>);

impl Policy {
    pub fn access_rules(&self, origin: &Origin) -> Vec<AccessRule> {
        let halves = self.rules.iter().flat_map(|rule| {
            rule.iter().fold(vec![(Condition::Constant(true), Condition::Constant(true))], |so_far, clause| {
                let alternatives = alternatives(clause);
                let pairs = so_far.iter().flat_map(|first| alternatives.iter().map(move |second| (first, second)));
                pairs
                    .map(|(a, b)| {
                        (Condition::all([a.0.clone(), b.0.clone()]), Condition::all([a.1.clone(), b.1.clone()]))
                    })
                    .collect()
            })
        });
        let rule = |(position, (caller, operation)): (usize, Halves)| AccessRule {
            name: position.to_string().into(),
            caller,
            operation,
            origin: origin.clone(),
        };
        halves.enumerate().map(rule).collect()
    }
}

/// A clause is nearly always about the caller alone or the operation alone, and is then one alternative.
fn alternatives(clause: &[Match]) -> Vec<Halves> {
    let (all, always): (Vec<_>, _) = (clause.iter().map(halves).collect(), Condition::Constant(true));
    if all.iter().all(|(_, operation)| *operation == always) {
        vec![(Condition::any(all.into_iter().map(|(caller, _)| caller)), always)]
    } else if all.iter().all(|(caller, _)| *caller == Condition::Constant(true)) {
        vec![(Condition::Constant(true), Condition::any(all.into_iter().map(|(_, operation)| operation)))]
    } else {
        all
    }
}

fn halves(it: &Match) -> Halves {
    fn half<T>(Match { some, none }: &Match, read: impl Fn(&Test) -> Option<T>) -> Condition<T> {
        let any = |tests: &mut dyn Iterator<Item = &Test>| Condition::any(tests.filter_map(&read).map(Condition::Is));
        let mut kinds = Vec::new();
        for kind in some.iter().filter(|test| read(test).is_some()).map(std::mem::discriminant) {
            kinds.extend((!kinds.contains(&kind)).then_some(kind));
        }
        let wanted =
            kinds.iter().map(|kind| any(&mut some.iter().filter(|test| std::mem::discriminant(*test) == *kind)));
        Condition::all(wanted.chain([!any(&mut none.iter())]))
    }
    let operation = |test: &Test| match test {
        Test::Destination(block) => Some(Operation::Destination(*block)),
        Test::Port(port) => Some(Operation::Port(*port)),
        _ => None,
    };
    (half(it, caller), half(it, operation))
}

fn caller(test: &Test) -> Option<Caller> {
    let none = Text::default;
    Some(Caller::Peer(match test.clone() {
        Test::Principal(pattern) => Peer::Principal(pattern),
        Test::Namespace(pattern) => Peer::Namespace(match pattern {
            Pattern::Exact(whole) => vec![whole],
            Pattern::Prefix(start) => vec![start, none()],
            Pattern::Suffix(end) => vec![none(), end],
            Pattern::Contains(part) => vec![none(), part, none()],
            Pattern::Any => vec![none(), none()],
        }),
        Test::Account { namespace, name } => Peer::Account { namespace, name },
        Test::Source(block) => return Some(Caller::Source(block)),
        Test::Destination(_) | Test::Port(_) => return None,
    }))
}
