//! Who may do what, as one expression that a back end can spell and [`Access::verdict`] can evaluate.

mod authorizer;
mod bearer;
mod condition;
mod evaluate;
mod pattern;
mod token;

pub use authorizer::{Authorizer, CheckedBody, HttpCheck};
pub use bearer::{Payload, Proof, check_tokens};
pub use condition::{Caller, Condition, Operation, PathSegment, Peer};
pub use evaluate::{Attempt, Request, Verdict};
pub use pattern::Pattern;
pub use token::TokenRule;

use serde::{Deserialize, Serialize};

use crate::{Origin, Text};

/// Applied in the order of its fields.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Access {
    /// What matches a delegation's rules must also be allowed by its authorizer.
    pub delegations: Vec<Delegation>,
    /// A request may have no token, but one that it has must be valid under one of these.
    pub tokens: Vec<TokenRule>,
    /// What matches is marked for logging.
    pub audit: Vec<AccessRule>,
    pub enforced: Rules,
    /// Evaluated and counted, to no effect.
    pub trial: Rules,
}

impl Access {
    pub fn tests_server_name(&self) -> bool {
        let decided =
            [&self.enforced, &self.trial].into_iter().flat_map(|it| it.deny.iter().chain(it.allow.iter().flatten()));
        let mut rules = self.delegations.iter().flat_map(|it| &it.rules).chain(&self.audit).chain(decided);
        rules.any(|rule| rule.operation.has_test(&|test| matches!(test, Operation::ServerName(_))))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    pub deny: Vec<AccessRule>,
    /// Present, only what matches one is allowed, even if there are none.
    pub allow: Option<Vec<AccessRule>>,
    /// The policies that `allow` comes from, with those that have no rule.
    pub allowing: Vec<Origin>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Delegation {
    pub authorizer: Authorizer,
    pub rules: Vec<AccessRule>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AccessRule {
    /// Unique within its list.
    pub name: Text,
    pub caller: Condition<Caller>,
    pub operation: Condition<Operation>,
    pub origin: Origin,
}
