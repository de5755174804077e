//! Who gains or loses access to what.
//!
//! Callers that no rule tells apart form a crowd. For each crowd and entrance, the old and the new rules are reduced to
//! conditions on the call, and [`cases`] finds the calls for which those differ.

mod cases;
mod checks;
mod crowds;

use std::collections::{BTreeMap, BTreeSet};

use cases::{Atom, Case};
use crowds::{Census, Crowd};
use lateen_api::Text;
use lateen_model::{
    Origin,
    access::{AccessRule, Caller, Condition, Operation, Rules},
};

use super::{
    Both,
    front::{Entrance, Front, Gate},
    portrait::Pair,
    report::{AccessChange, Diff, Grant, Shift},
};
use crate::{citation::Citation, world::World};

type Sources<'p> = Both<BTreeSet<&'p Origin>>;

pub(super) fn compare(diff: &mut Diff, pairs: &[Pair], worlds: Both<&World>, trust_domain: &str) {
    let mut servers: Vec<_> =
        pairs.iter().filter_map(|pair| pair.transpose()).map(|it| (&it.after.name, it.map(|it| &it.front))).collect();
    servers.dedup();
    let mut census = Census::new(pairs, trust_domain);
    let mut all = BTreeMap::<Grant, (Vec<Text>, Sources)>::new();
    for (name, fronts) in &servers {
        if fronts.differs() || census.has_changes() {
            for (grant, sources) in grants(&mut census, *fronts, worlds.after) {
                let (workloads, known) = all.entry(grant).or_default();
                workloads.extend((workloads.last() != Some(name)).then(|| (*name).clone()));
                known.before.extend(sources.before);
                known.after.extend(sources.after);
            }
        }
    }
    let changes = all.into_iter().map(|(grant, (workloads, Both { before, after }))| {
        let gone = before.difference(&after).map(|origin| Citation::new(&worlds.before.survey, origin));
        let sources = after.iter().map(|origin| Citation::new(&worlds.after.survey, origin)).chain(gone).collect();
        AccessChange { grant, workloads, sources }
    });
    diff.access = changes.collect();
    servers.retain(|(_, fronts)| fronts.differs());
    diff.checks = checks::tokens_and_authorizers(&servers, worlds);
    diff.mutual_tls.servers = checks::modes(&servers, worlds);
}

fn grants<'p>(census: &mut Census<'p>, fronts: Both<&'p Front>, world: &World) -> Vec<(Grant, Sources<'p>)> {
    let [mut entrances, others] = fronts.map(Front::entrances).into_array();
    entrances.extend(others);
    if entrances.is_empty() {
        entrances.insert(Entrance::ANY);
    }
    let accesses = fronts.into_array().into_iter().flat_map(Front::accesses);
    let tests = accesses.flat_map(|access| all_rules(&access.enforced)).flat_map(|rule| rule.caller.tests());
    let crowds = census.crowds(tests.filter_map(|test| if let Caller::Peer(peer) = test { Some(peer) } else { None }));

    let mut by_crowds = BTreeMap::<(Case, Vec<usize>), (Vec<&Entrance>, Sources)>::new();
    for entrance in &entrances {
        let mut by_case = BTreeMap::<Case, (Vec<usize>, Sources)>::new();
        for (position, crowd) in crowds.iter().enumerate() {
            let (found, sources) = at_entrance(fronts, entrance, crowd);
            for case in found {
                let (members, known) = by_case.entry(case).or_default();
                members.push(position);
                known.before.extend(&sources.before);
                known.after.extend(&sources.after);
            }
        }
        for (case, (members, sources)) in by_case {
            by_crowds.entry((case, members)).or_insert((Vec::new(), sources)).0.push(entrance);
        }
    }
    let grant = |((Case { shift, conditions }, members), (at, sources)): ((Case, Vec<usize>), (Vec<&Entrance>, _))| {
        let name = |it: &&Entrance| {
            let behind = it
                .address
                .map(|ip| world.service_at(ip).map_or(ip.to_string(), |id| format!("{}.{}", id.name, id.namespace)));
            let name = it.server_name.as_deref().or(behind.as_deref()).map(|name| format!(" for {name}"));
            format!("port {}{}", it.port, name.unwrap_or_default())
        };
        let is_everywhere = at.len() == entrances.len() && !fronts.after.is_gateway();
        let entrances = if is_everywhere { Vec::new() } else { at.iter().map(name).collect() };
        (Grant { change: shift, callers: crowds::describe(&crowds, &members), entrances, conditions }, sources)
    };
    by_crowds.into_iter().map(grant).collect()
}

fn all_rules(rules: &Rules) -> impl Iterator<Item = &AccessRule> {
    rules.deny.iter().chain(rules.allow.iter().flatten())
}

/// One side's rules, for one caller at one port.
struct Reduced<'p> {
    deny: Vec<(Condition<Atom<'p>>, &'p Origin)>,
    allow: Option<Vec<(Condition<Atom<'p>>, &'p Origin)>>,
    allowing: &'p [Origin],
}

impl<'p> Reduced<'p> {
    fn new(gate: Option<Gate<'p>>, port: u16, identity: Option<&str>) -> Self {
        let Some(Gate { knows_caller, access: Some(access) }) = gate else {
            return Self { deny: Vec::new(), allow: gate.is_none().then(Vec::new), allowing: &[] };
        };
        let reduce = |rule: &'p AccessRule| {
            let caller = rule.caller.replace(&|test| match test {
                Caller::Peer(peer) => {
                    Condition::Constant(knows_caller && identity.is_some_and(|name| peer.holds(name)))
                }
                other => Condition::Is(Atom::Caller(other)),
            });
            let operation = rule.operation.replace(&|test| match test {
                Operation::Port(wanted) => Condition::Constant(*wanted == port),
                Operation::FilterMetadata { .. } => Condition::Constant(false),
                other => Condition::Is(Atom::Operation(other)),
            });
            Some((Condition::all([caller, operation]), &rule.origin))
                .filter(|(it, _)| *it != Condition::Constant(false))
        };
        let Rules { deny, allow, allowing } = &access.enforced;
        let [deny, allow] = [Some(deny), allow.as_ref()].map(|rules| Some(rules?.iter().filter_map(reduce).collect()));
        Self { deny: deny.unwrap_or_default(), allow, allowing }
    }

    fn allows(&self) -> Condition<Atom<'p>> {
        let any = |rules: &[(Condition<Atom<'p>>, _)]| Condition::any(rules.iter().map(|(it, _)| it.clone()));
        Condition::all([!any(&self.deny), self.allow.as_deref().map_or(Condition::Constant(true), any)])
    }

    /// The rules that `other` lacks, and the policies that make this side deny by default if `other` does not.
    fn unlike(&self, other: &Self) -> BTreeSet<&'p Origin> {
        let lists = [
            (&self.deny[..], &other.deny[..]),
            (self.allow.as_deref().unwrap_or_default(), other.allow.as_deref().unwrap_or_default()),
        ];
        let own = lists
            .into_iter()
            .flat_map(|(own, others)| own.iter().filter(|(it, _)| others.iter().all(|(other, _)| other != it)));
        let mut origins: BTreeSet<_> = own.map(|(_, origin)| *origin).collect();
        origins.extend(
            self.allowing.iter().filter(|_| other.allow.is_none() && self.allow.as_ref().is_some_and(Vec::is_empty)),
        );
        origins
    }
}

fn at_entrance<'p>(fronts: Both<&'p Front>, entrance: &Entrance, crowd: &Crowd) -> (Vec<Case>, Sources<'p>) {
    let reduce = |front: &'p Front, identity: &Option<Text>| {
        Reduced::new(front.gate(entrance, identity.is_some()), entrance.port, identity.as_deref())
    };
    let (before, after) = (reduce(fronts.before, &crowd.identity.before), reduce(fronts.after, &crowd.identity.after));
    let found = cases::differing(Both { before: before.allows(), after: after.allows() });
    let found = found.unwrap_or_else(|| vec![Case { shift: Shift::Unknown, conditions: Vec::new() }]);
    let sources = if found.is_empty() {
        Sources::default()
    } else {
        Both { before: before.unlike(&after), after: after.unlike(&before) }
    };
    (found, sources)
}
