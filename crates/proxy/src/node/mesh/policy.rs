//! The workload API's policies, read into the model's rules.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    net::{IpAddr, SocketAddr},
};

use ipnet::IpNet;
use lateen_model::{
    Origin, Text,
    access::{AccessRule, Attempt, Pattern},
    ambient::{self, PolicyName, PolicyScope, Test},
};
use lateen_proto::authorization::{self, Account, Action, Authorization, Block, Match, Rule, Scope, StringMatch};

use super::{Mesh, Workload, address};

pub(in crate::node) struct Policy {
    pub(in crate::node) namespace: Text,
    pub(in crate::node) scope: Scope,
    pub(in crate::node) denies: bool,
    pub(in crate::node) is_dry_run: bool,
    pub(in crate::node) rules: Vec<AccessRule>,
    pub(super) version: Text,
}

impl Policy {
    /// What cannot be read matches in a policy that denies, and never in one that allows.
    pub(super) fn new(version: Text, it: Authorization) -> Self {
        let denies = it.action != Action::Allow as i32;
        let rule = |rule: &Rule| {
            let clauses = rule.clauses.iter().filter(|clause| !clause.matches.is_empty());
            let clauses = clauses.map(|clause| {
                clause.matches.iter().filter(|it| **it != Match::default()).map(read).collect::<Vec<_>>()
            });
            clauses
                .filter(|matches| !(denies && matches.contains(&None)))
                .map(|matches| matches.into_iter().flatten().collect())
                .collect()
        };
        let (namespace, name) = (Text::from(&it.namespace), Text::from(&it.name));
        let origin = Origin::new("AuthorizationPolicy".into(), namespace.clone(), name.clone(), "spec".into());
        let (name, rules) = (PolicyName { namespace: namespace.clone(), name }, it.rules.iter().map(rule).collect());
        let policy = ambient::Policy { name, scope: PolicyScope::Listed, denies, trial: it.dry_run, rules };
        Self {
            namespace,
            scope: it.scope(),
            denies,
            is_dry_run: it.dry_run,
            rules: policy.access_rules(&origin),
            version,
        }
    }
}

fn read(it: &Match) -> Option<ambient::Match> {
    let pattern = |it: &StringMatch| {
        Some(match it.test.as_ref()? {
            authorization::Test::Exact(whole) => Pattern::Exact(whole.into()),
            authorization::Test::Prefix(start) => Pattern::Prefix(start.into()),
            authorization::Test::Suffix(end) => Pattern::Suffix(end.into()),
            authorization::Test::Presence(()) => Pattern::Any,
        })
    };
    let block = |it: &Block| IpNet::new(address(&it.address)?, it.length.try_into().ok()?).ok();
    let side = |[namespaces, principals]: [&[StringMatch]; 2],
                accounts: &[Account],
                [sources, destinations]: [&[Block]; 2],
                ports: &[u32]| {
        (namespaces.iter().map(|it| pattern(it).map(Test::Namespace)))
            .chain(principals.iter().map(|it| pattern(it).map(Test::Principal)))
            .chain(accounts.iter().map(|it| {
                Some(Test::Account { namespace: it.namespace.as_str().into(), name: it.name.as_str().into() })
            }))
            .chain(sources.iter().map(|it| block(it).map(Test::Source)))
            .chain(destinations.iter().map(|it| block(it).map(Test::Destination)))
            .chain(ports.iter().map(|it| u16::try_from(*it).ok().map(Test::Port)))
            .collect::<Option<_>>()
    };
    Some(ambient::Match {
        some: side(
            [&it.namespaces, &it.principals],
            &it.service_accounts,
            [&it.source_ips, &it.destination_ips],
            &it.destination_ports,
        )?,
        none: side(
            [&it.not_namespaces, &it.not_principals],
            &it.not_service_accounts,
            [&it.not_source_ips, &it.not_destination_ips],
            &it.not_destination_ports,
        )?,
    })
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
            match (policy.denies, policy.rules.iter().any(|rule| rule.matches(&attempt))) {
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
