//! The workload API's policies, read into the model's conditions.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    net::{IpAddr, SocketAddr},
};

use ipnet::IpNet;
use lateen_model::{
    Text,
    access::{Attempt, Caller, Condition, Operation, Pattern, Peer},
};
use lateen_proto::authorization::{Account, Action, Authorization, Block, Match, Scope, StringMatch, Test};

use super::{Mesh, Workload, address};

pub(in crate::node) struct Policy {
    pub(in crate::node) namespace: Text,
    pub(in crate::node) scope: Scope,
    pub(in crate::node) denies: bool,
    pub(in crate::node) is_dry_run: bool,
    pub(in crate::node) condition: Condition<Attribute>,
    pub(super) version: Text,
}

pub(in crate::node) enum Attribute {
    Caller(Caller),
    Operation(Operation),
}

impl lateen_model::words::Test for Attribute {
    fn subject(&self) -> String {
        match self {
            Self::Caller(it) => it.subject(),
            Self::Operation(it) => it.subject(),
        }
    }

    fn value(&self) -> String {
        match self {
            Self::Caller(it) => it.value(),
            Self::Operation(it) => it.value(),
        }
    }
}

impl Policy {
    /// What cannot be read matches in a policy that denies, and never in one that allows.
    pub(super) fn new(version: Text, it: Authorization) -> Self {
        let denies = it.action != Action::Allow as i32;
        let rules = it.rules.iter().map(|rule| {
            let clauses = rule.clauses.iter().filter(|clause| !clause.matches.is_empty());
            let any = |matches: &[Match]| {
                Condition::any(matches.iter().map(|it| read(it).unwrap_or(Condition::Constant(denies))))
            };
            Condition::all(clauses.map(|clause| any(&clause.matches)))
        });
        let (condition, scope) = (Condition::any(rules), it.scope());
        Self { namespace: it.namespace.into(), scope, denies, is_dry_run: it.dry_run, condition, version }
    }

    fn matches(&self, attempt: &Attempt) -> bool {
        self.condition.holds(&|attribute| match attribute {
            Attribute::Caller(it) => it.holds(attempt),
            Attribute::Operation(it) => it.holds(attempt),
        })
    }
}

fn read(it: &Match) -> Option<Condition<Attribute>> {
    fn pair<T>(wanted: &[T], unwanted: &[T], read: impl Fn(&T) -> Option<Attribute>) -> Option<Condition<Attribute>> {
        let any = |items: &[T]| {
            Some(Condition::any(items.iter().map(|it| read(it).map(Condition::Is)).collect::<Option<Vec<_>>>()?))
        };
        Some(Condition::all([
            if wanted.is_empty() { Condition::Constant(true) } else { any(wanted)? },
            !any(unwanted)?,
        ]))
    }
    if *it == Match::default() {
        return Some(Condition::Constant(false));
    }
    let peer = |test| Attribute::Caller(Caller::Peer(test));
    let namespace = |it: &StringMatch| {
        let parts: &[&str] = match it.test.as_ref()? {
            Test::Exact(whole) => &[whole],
            Test::Prefix(start) => &[start, ""],
            Test::Suffix(end) => &["", end],
            Test::Presence(()) => &["", ""],
        };
        Some(peer(Peer::Namespace(parts.iter().copied().map(Text::from).collect())))
    };
    let principal = |it: &StringMatch| {
        Some(peer(Peer::Principal(match it.test.as_ref()? {
            Test::Exact(whole) => Pattern::Exact(whole.into()),
            Test::Prefix(start) => Pattern::Prefix(start.into()),
            Test::Suffix(end) => Pattern::Suffix(end.into()),
            Test::Presence(()) => Pattern::Any,
        })))
    };
    let account = |it: &Account| {
        Some(peer(Peer::Account { namespace: it.namespace.as_str().into(), name: it.name.as_str().into() }))
    };
    let block = |it: &Block| IpNet::new(address(&it.address)?, it.length.try_into().ok()?).ok();
    let parts = [
        pair(&it.namespaces, &it.not_namespaces, namespace)?,
        pair(&it.principals, &it.not_principals, principal)?,
        pair(&it.service_accounts, &it.not_service_accounts, account)?,
        pair(&it.source_ips, &it.not_source_ips, |it| Some(Attribute::Caller(Caller::Source(block(it)?))))?,
        pair(&it.destination_ips, &it.not_destination_ips, |it| {
            Some(Attribute::Operation(Operation::Destination(block(it)?)))
        })?,
        pair(&it.destination_ports, &it.not_destination_ports, |it| {
            Some(Attribute::Operation(Operation::Port((*it).try_into().ok()?)))
        })?,
    ];
    Some(Condition::all(parts))
}

#[derive(Default)]
pub(super) struct Policies {
    by_name: BTreeMap<Text, Policy>,
    /// The names of those that select no workload: by their namespace, or by none if they are for the whole mesh.
    general: BTreeMap<Option<Text>, BTreeSet<Text>>,
}

impl Policies {
    pub(super) fn set(&mut self, name: Text, policy: Option<Policy>) {
        let reach = |it: &Policy| {
            (it.scope != Scope::WorkloadSelector).then(|| (it.scope == Scope::Namespace).then(|| it.namespace.clone()))
        };
        if let Some(old) = self.by_name.remove(&name).as_ref().and_then(reach) {
            let mut names = self.general.remove(&old).unwrap_or_default();
            names.remove(&name);
            self.general.extend((!names.is_empty()).then_some((old, names)));
        }
        if let Some(new) = policy.as_ref().and_then(reach) {
            self.general.entry(new).or_default().insert(name.clone());
        }
        self.by_name.extend(policy.map(|policy| (name, policy)));
    }

    pub(super) fn all(&self) -> impl Iterator<Item = (&Text, &Policy)> {
        self.by_name.iter()
    }
}

impl Mesh {
    /// Whether a connection may reach the workload.
    pub(in crate::node) fn check(
        &self,
        workload: &Workload,
        peer: Option<&str>,
        source: IpAddr,
        destination: SocketAddr,
    ) -> io::Result<()> {
        let Policies { by_name, general } = &self.policies;
        let attempt = Attempt { peer, source, remote: source, destination, server_name: "", request: None };
        let denied = |why: String| Err(io::Error::new(io::ErrorKind::PermissionDenied, why));
        let reaches = [None, Some(workload.kind.described.namespace.clone())];
        let mut is_allowed = None;
        for name in reaches.iter().filter_map(|reach| general.get(reach)).flatten().chain(&workload.kind.policies) {
            // The workload may be sent before its policy is.
            let Some(policy) = by_name.get(name) else { return denied(format!("the policy {name} has not come yet")) };
            match (policy.denies, policy.matches(&attempt)) {
                (true, true) if policy.is_dry_run => {
                    tracing::debug!(%source, %destination, "in a dry run, {name} denies")
                }
                _ if policy.is_dry_run => {}
                (true, true) => return denied(format!("denied by the policy {name}")),
                (true, false) => {}
                (false, matches) => *is_allowed.get_or_insert(false) |= matches,
            }
        }
        if is_allowed == Some(false) {
            denied("policies allow some callers, and none allows this one".into())
        } else {
            Ok(())
        }
    }
}
