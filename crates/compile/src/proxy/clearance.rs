//! Which secrets a proxy may be sent, of those that its own configuration names.

use std::fmt;

use lateen_api::{Kind, ResourceId};
use lateen_model::{Stored, StoredIn, Text};
use lateen_reactive::Collection;

use super::{Claims, Identity, Refusal, Role};
use crate::{
    Cx, Engine,
    policy::rule,
    store::{self, Resources, object},
};

/// Each level includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Clearance {
    #[default]
    Stranger,
    /// It has proven its identity, and may have roots and token keys.
    Member,
    /// Its labels are its Pod's and not its own word, so it may have the keys of the Gateway API Gateways that it runs.
    Gateways,
    /// It may have any key in its namespace.
    Namespace,
}

/// A Kubernetes service account.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Account {
    pub namespace: Text,
    pub name: Text,
}

impl From<&Identity> for Account {
    fn from(identity: &Identity) -> Self {
        Self { namespace: identity.namespace.clone(), name: identity.account.clone() }
    }
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ServiceAccount {}/{}", self.namespace, self.name)
    }
}

/// Whether each account that has been reviewed may read its namespace's Secrets.
pub(crate) struct SecretReaders;

impl Collection for SecretReaders {
    type Key = Account;
    type Value = bool;
}

impl Clearance {
    pub(crate) fn needed_for(stored: &Stored) -> Self {
        match stored.place {
            _ if stored.roots => Self::Member,
            StoredIn::Secret => Self::Gateways,
            StoredIn::OwnSecret | StoredIn::ConfigMap => Self::Namespace,
        }
    }

    /// Most sidecars can have no use for a key, and so cost the API server no review.
    pub(super) fn of(cx: &Cx, claims: &Claims, has_workload: bool) -> Result<Self, Refusal> {
        let Some(proven) = &claims.proven else { return Ok(Self::Stranger) };
        if !store::settings(cx).reviews_accounts {
            return Ok(Self::Namespace);
        }
        let account = Account::from(proven);
        let may_need_keys = claims.role == Role::Gateway
            || store::mesh(cx)
                .spec
                .outbound_traffic_policy
                .tls
                .as_ref()
                .is_some_and(|tls| !tls.credential_name.is_empty())
            || !cx.lookup(naming_keys, &account.namespace).is_empty();
        if may_need_keys && cx.input::<SecretReaders>(&account).ok_or(Refusal::Unreviewed(account))? {
            return Ok(Self::Namespace);
        }
        Ok(if has_workload { Self::Gateways } else { Self::Member })
    }
}

/// By namespace, the resources that give sidecars there a key from a Secret.
fn naming_keys(cx: &Cx, id: &ResourceId) -> Vec<(Text, ResourceId)> {
    let names_keys = match object!(cx, Sidecar, id) {
        Some(sidecar) => sidecar.spec.ingress.iter().any(|listener| listener.tls.is_some()),
        None => cx.get(rule, id).is_some_and(|rule| rule.selector.is_some() && rule.tls_policies().next().is_some()),
    };
    Vec::from_iter(names_keys.then(|| (id.namespace.clone(), id.clone())))
}

pub(crate) fn add_indexes(engine: &mut Engine) {
    engine.index::<Resources, _, _>(naming_keys, |id| matches!(id.kind, Kind::DestinationRule | Kind::Sidecar));
}
