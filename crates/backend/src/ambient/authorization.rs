//! Policies.

use ipnet::IpNet;
use lateen_model::{
    access::Pattern,
    ambient::{Clause, Match, Policy, PolicyName, PolicyScope, Test},
};
use lateen_proto::authorization as wire;
use lateen_xds::{Resource, ResourceType};

use super::octets;
use crate::wire::Needs;

pub(super) fn name(PolicyName { namespace, name }: &PolicyName) -> String {
    format!("{namespace}/{name}")
}

pub(super) fn resource(policy: Policy) -> Resource {
    let clause = |clause: &Clause| wire::Clause { matches: clause.iter().map(matching).collect() };
    let message = wire::Authorization {
        name: policy.name.name.to_string(),
        namespace: policy.name.namespace.to_string(),
        scope: match policy.scope {
            PolicyScope::Mesh => wire::Scope::Global,
            PolicyScope::Namespace => wire::Scope::Namespace,
            PolicyScope::Listed => wire::Scope::WorkloadSelector,
        }
        .into(),
        action: if policy.denies { wire::Action::Deny } else { wire::Action::Allow }.into(),
        rules: policy.rules.iter().map(|rule| wire::Rule { clauses: rule.iter().map(clause).collect() }).collect(),
        dry_run: policy.trial,
    };
    Resource::new(ResourceType::Authorization, &name(&policy.name), vec![Needs::default().chunk(&message)])
}

fn matching(Match { some, none }: &Match) -> wire::Match {
    let (some, none) = (lists(some), lists(none));
    wire::Match {
        not_principals: none.principals,
        not_namespaces: none.namespaces,
        not_service_accounts: none.service_accounts,
        not_source_ips: none.source_ips,
        not_destination_ips: none.destination_ips,
        not_destination_ports: none.destination_ports,
        ..some
    }
}

fn lists(tests: &[Test]) -> wire::Match {
    let block = |block: &IpNet| wire::Block { address: octets(block.addr()), length: block.prefix_len().into() };
    let mut lists = wire::Match::default();
    for test in tests {
        match test {
            Test::Principal(pattern) => lists.principals.push(text(pattern)),
            Test::Namespace(pattern) => lists.namespaces.push(text(pattern)),
            Test::Account { namespace, name } => {
                lists.service_accounts.push(wire::Account { namespace: namespace.to_string(), name: name.to_string() });
            }
            Test::Source(it) => lists.source_ips.push(block(it)),
            Test::Destination(it) => lists.destination_ips.push(block(it)),
            Test::Port(port) => lists.destination_ports.push((*port).into()),
        }
    }
    lists
}

fn text(pattern: &Pattern) -> wire::StringMatch {
    let test = match pattern {
        Pattern::Exact(text) | Pattern::Contains(text) => wire::Test::Exact(text.to_string()),
        Pattern::Prefix(text) => wire::Test::Prefix(text.to_string()),
        Pattern::Suffix(text) => wire::Test::Suffix(text.to_string()),
        Pattern::Any => wire::Test::Presence(()),
    };
    wire::StringMatch { test: Some(test) }
}
