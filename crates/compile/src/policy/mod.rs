//! How a destination is to be called (DestinationRule), and how a workload accepts calls (PeerAuthentication).

mod nearness;
mod peer;
mod rule;
mod traffic;

use lateen_api::Kind;
pub(crate) use nearness::{Nearness, Ordering};
pub use peer::MutualTls;
pub(crate) use peer::{
    Modes, deciding_policy, modes, modes_of_labels, modes_of_proxy, peer_policies_in, peer_policy, policy_of_labels,
};
pub(crate) use rule::{Lingering, Rule, rule, rule_for, rules_covering};
pub(crate) use traffic::{Algorithm, HttpPolicy, Policy, TlsPolicy, keepalive, outliers, pool};

use crate::{Engine, store::Resources};

pub(crate) fn add_indexes(engine: &mut Engine) {
    engine.index::<Resources, _, _>(rule::by_host, |id| id.kind == Kind::DestinationRule);
    engine.index::<Lingering, _, _>(rule::lingering_by_host, |_| true);
    engine.index::<Resources, _, _>(peer::by_namespace, |id| id.kind == Kind::PeerAuthentication);
}
