//! Who may do what, as one expression that a back end can spell and [`Access::verdict`] can evaluate.

mod authorizer;
mod condition;
mod evaluate;
mod pattern;
mod token;

pub use authorizer::{Authorizer, CheckedBody, HttpCheck};
pub use condition::{Caller, Condition, Operation, PathSegment, Peer};
pub use evaluate::{Attempt, Request, Verdict};
pub use pattern::Pattern;
pub use token::TokenRule;

use crate::{Origin, Text};

/// Applied in the order of its fields.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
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

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Rules {
    pub deny: Vec<AccessRule>,
    /// Present, only what matches one is allowed, even if there are none.
    pub allow: Option<Vec<AccessRule>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Delegation {
    pub authorizer: Authorizer,
    pub rules: Vec<AccessRule>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AccessRule {
    /// Unique within its list.
    pub name: Text,
    pub caller: Condition<Caller>,
    pub operation: Condition<Operation>,
    pub origin: Origin,
}
