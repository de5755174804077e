//! What a change does, in the user's terms. Its JSON is these types.

use lateen_api::Text;
use lateen_model::Origin;
use serde::Serialize;

use super::Both;
use crate::{citation::Citation, world::World};

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Diff {
    pub(super) access: Vec<AccessChange>,
    pub(super) checks: Vec<CheckChange>,
    pub(super) mutual_tls: MutualTlsChanges,
    pub(super) routes: Vec<Seen<RouteChange>>,
    pub(super) destinations: Vec<Seen<DestinationChange>>,
    pub(super) proxies: Proxies,
}

impl Diff {
    /// Whether no call is handled differently. Proxies may still get an update.
    pub fn is_empty(&self) -> bool {
        let Self { access, checks, mutual_tls: MutualTlsChanges { servers, callers }, routes, destinations, .. } = self;
        [access.len(), checks.len(), servers.len(), callers.len(), routes.len(), destinations.len()] == [0; 6]
    }
}

/// The rule that applies after the change or, if none does, the one that did.
pub(super) fn cite(worlds: Both<&World>, origins: Both<Option<&Origin>>) -> Option<Citation> {
    let new = origins.after.map(|origin| Citation::new(&worlds.after.survey, origin));
    new.or_else(|| origins.before.map(|origin| Citation::new(&worlds.before.survey, origin)))
}

#[derive(Debug, Serialize)]
pub(super) struct AccessChange {
    #[serde(flatten)]
    pub(super) grant: Grant,
    pub(super) workloads: Vec<Text>,
    pub(super) sources: Vec<Citation>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct Grant {
    pub(super) change: Shift,
    pub(super) callers: Callers,
    /// Ports, and a gateway's server names. Empty for all of them.
    pub(super) entrances: Vec<String>,
    /// All hold for the calls in question.
    pub(super) conditions: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Shift {
    Gained,
    Lost,
    /// The rules differ, and have too many cases to say how.
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Callers {
    /// Workloads, and names from rules that no workload has.
    pub(super) named: Vec<Text>,
    /// If it is about every identity of the mesh, those that it is not about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) mesh_except: Option<Vec<Text>>,
    pub(super) without_mutual_tls: bool,
}

/// To the tokens that workloads take, or the authorizers that they ask.
#[derive(Debug, Serialize)]
pub(super) struct CheckChange {
    pub(super) change: String,
    pub(super) workloads: Vec<Text>,
    pub(super) source: Option<Citation>,
}

#[derive(Debug, Default, Serialize)]
pub(super) struct MutualTlsChanges {
    pub(super) servers: Vec<ModeChange>,
    pub(super) callers: Vec<Seen<SecurityChange>>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ModeChange {
    /// Each as `NAMESPACE/NAME:PORT`.
    pub(super) ports: Vec<Text>,
    #[serde(flatten)]
    pub(super) mode: Both<&'static str>,
    /// It no longer requires mutual TLS, or no longer takes it.
    pub(super) is_lost: bool,
    pub(super) source: Option<Citation>,
}

/// What differs for a proxy that makes calls.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Finding {
    Route(RouteChange),
    Destination(DestinationChange),
    Security(SecurityChange),
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct RouteChange {
    pub(super) host: String,
    pub(super) calls: String,
    /// Without those that stay.
    #[serde(flatten)]
    pub(super) effects: Both<Vec<String>>,
    pub(super) source: Option<Citation>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct DestinationChange {
    pub(super) destination: String,
    pub(super) change: String,
    pub(super) source: Option<Citation>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SecurityChange {
    pub(super) destination: String,
    #[serde(flatten)]
    pub(super) tls: Both<&'static str>,
    pub(super) is_lost: bool,
    pub(super) source: Option<Citation>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Seen<T> {
    #[serde(flatten)]
    pub(super) change: T,
    pub(super) seen_by: Audience,
}

#[derive(Debug, Default, Serialize)]
pub(super) struct Audience {
    pub(super) proxies: usize,
    /// The first few.
    pub(super) workloads: Vec<Text>,
}

impl Audience {
    pub(super) const MAX_NAMED: usize = 10;

    pub(super) fn of(workload: &Text, proxies: usize) -> Self {
        Self { proxies, workloads: vec![workload.clone()] }
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.proxies += other.proxies;
        self.workloads.extend_from_slice(&other.workloads);
        self.workloads.sort();
        self.workloads.dedup();
        self.workloads.truncate(Self::MAX_NAMED);
    }
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Proxies {
    /// After the change.
    pub(super) total: usize,
    pub(super) added: usize,
    pub(super) removed: usize,
    pub(super) updated: usize,
    /// They hold only the destinations that they call, so they get an update if they call one that changes.
    pub(super) updated_if_calling: usize,
    pub(super) draining: Vec<Draining>,
}

#[derive(Debug, Serialize)]
pub(super) struct Draining {
    pub(super) workload: Text,
    pub(super) proxies: usize,
    pub(super) listeners: Vec<Text>,
}
