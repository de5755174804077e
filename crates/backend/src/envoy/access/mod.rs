//! The filters that enforce a chain's access policy.

mod authorizer;
pub(crate) mod rbac;
pub(super) mod tokens;

use lateen_model::access::{Access, AccessRule};
use lateen_proto_envoy::envoy::{
    config::{
        listener::v3::Filter,
        rbac::v3::{Rbac, rbac::Action},
    },
    extensions::filters::{
        http::rbac::v3 as http_rbac,
        network::{http_connection_manager::v3::HttpFilter, rbac::v3 as network_rbac},
    },
};

use super::{http::filter, network_filter};
use crate::wire::Needs;

pub(crate) const HTTP_RBAC: &str = "envoy.filters.http.rbac";
const NETWORK_RBAC: &str = "envoy.filters.network.rbac";

/// One RBAC filter's settings, which are the same for HTTP and TCP.
struct Step {
    rules: Option<Rbac>,
    shadow_rules: Option<Rbac>,
    shadow_rules_stat_prefix: String,
}

impl Step {
    /// It decides nothing, and only notes which rule matches, under a key that starts with `prefix`.
    fn noting(prefix: String, rules: &[AccessRule]) -> Self {
        Self { rules: None, shadow_rules: Some(rbac::policies(Action::Deny, rules)), shadow_rules_stat_prefix: prefix }
    }

    fn seeing(mut self, tunnelled: bool) -> Self {
        self.rules.iter_mut().chain(&mut self.shadow_rules).filter(|_| tunnelled).for_each(rbac::behind_tunnel);
        self
    }

    fn http(self) -> HttpFilter {
        let Self { rules, shadow_rules, shadow_rules_stat_prefix } = self;
        filter(HTTP_RBAC, &http_rbac::Rbac { rules, shadow_rules, shadow_rules_stat_prefix, ..Default::default() })
    }

    fn tcp(self) -> Filter {
        let Self { rules, shadow_rules, shadow_rules_stat_prefix } = self;
        let stat_prefix = "tcp.".into();
        network_filter(
            NETWORK_RBAC,
            &network_rbac::Rbac { rules, shadow_rules, shadow_rules_stat_prefix, stat_prefix, ..Default::default() },
        )
    }
}

/// Audit, deny, allow.
fn steps(Access { audit, enforced, trial, .. }: &Access) -> impl Iterator<Item = Step> {
    let any = |action, rules: &[AccessRule]| (!rules.is_empty()).then(|| rbac::policies(action, rules));
    let allow = |rules: &Option<Vec<_>>| rules.as_deref().map(|rules| rbac::policies(Action::Allow, rules));
    let steps = [
        (any(Action::Log, audit), None, ""),
        (any(Action::Deny, &enforced.deny), any(Action::Deny, &trial.deny), "istio_dry_run_deny_"),
        (allow(&enforced.allow), allow(&trial.allow), "istio_dry_run_allow_"),
    ];
    let steps = steps.into_iter().filter(|(rules, shadow_rules, _)| rules.is_some() || shadow_rules.is_some());
    steps.map(|(rules, shadow_rules, prefix)| Step { rules, shadow_rules, shadow_rules_stat_prefix: prefix.into() })
}

/// Each authorizer has its own key, or one's match would have all the later ones asked.
fn note_prefix(position: usize) -> String {
    if position == 0 { "istio_ext_authz_".into() } else { format!("istio_ext_authz_{position}_") }
}

/// With `reroute`, routes may depend on a token's claims.
pub(super) fn http_filters(access: &Access, reroute: bool, tunnelled: bool, needs: &mut Needs) -> Vec<HttpFilter> {
    let mut filters = Vec::new();
    for (position, delegation) in access.delegations.iter().enumerate() {
        let noted = authorizer::noted(HTTP_RBAC, &note_prefix(position));
        filters.push(Step::noting(note_prefix(position), &delegation.rules).seeing(tunnelled).http());
        filters.push(filter("envoy.filters.http.ext_authz", &authorizer::http(&delegation.authorizer, noted, needs)));
    }
    filters.extend(
        (!access.tokens.is_empty()).then(|| filter(tokens::FILTER, &tokens::authentication(&access.tokens, reroute))),
    );
    filters.extend(steps(access).map(|step| step.seeing(tunnelled).http()));
    filters
}

pub(super) fn network_filters(access: &Access, tunnelled: bool, needs: &mut Needs) -> Vec<Filter> {
    let mut filters = Vec::new();
    for (position, delegation) in access.delegations.iter().enumerate() {
        let noted = authorizer::noted(NETWORK_RBAC, &note_prefix(position));
        filters.push(Step::noting(note_prefix(position), &delegation.rules).seeing(tunnelled).tcp());
        filters.push(network_filter(
            "envoy.filters.network.ext_authz",
            &authorizer::tcp(&delegation.authorizer, noted, needs),
        ));
    }
    filters.extend(steps(access).map(|step| step.seeing(tunnelled).tcp()));
    filters
}
