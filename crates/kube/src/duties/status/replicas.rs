//! Each replica says in a Lease of its own how far its proxies are, so that the leader can count them all.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::{MicroTime, OwnerReference},
    jiff::{SignedDuration, Timestamp},
};
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, Patch, PatchParams},
    core::ObjectMeta,
    runtime::watcher::Config,
};
use lateen_api::{Kind, ResourceId};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::{
    Replica,
    calls::promptly,
    follow::{Followed, follow},
    revision::{REVISION_LABEL, our_labels},
};

const REPORT: &str = "lateen.mesh/report";
const RENEWAL: Duration = Duration::from_secs(10);
/// The shortest time between two writes.
const PAUSE: Duration = Duration::from_millis(500);
/// Far above the difference between two nodes' clocks.
const LIFETIME: SignedDuration = SignedDuration::from_secs(40);
/// Annotations may have 256 KiB in all.
const MAX_WAITING: usize = 500;

/// Revisions of other versions read this, so fields are only ever added.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Report {
    pub(super) proxies: usize,
    /// By kind, the newest `resourceVersion` that is in force.
    applied: BTreeMap<String, u64>,
    /// By resource, how many proxies have yet to acknowledge it.
    waiting: BTreeMap<String, usize>,
}

pub(super) fn kind_key(kind: Kind) -> String {
    format!("{kind}.{}", kind.group())
}

pub(super) fn resource_key(id: &ResourceId) -> String {
    format!("{}/{}/{}", kind_key(id.kind), id.namespace, id.name)
}

impl Report {
    /// With too much to list, it vouches for nothing.
    pub(super) fn new(proxies: usize, applied: BTreeMap<String, u64>, waiting: BTreeMap<String, usize>) -> Self {
        if waiting.len() > MAX_WAITING {
            Self { proxies, ..Self::default() }
        } else {
            Self { proxies, applied, waiting }
        }
    }

    pub(super) fn waiting_for(&self, id: &ResourceId, version: u64) -> usize {
        match self.applied.get(&kind_key(id.kind)) {
            Some(applied) if *applied >= version => self.waiting.get(&resource_key(id)).copied().unwrap_or_default(),
            _ => self.proxies,
        }
    }
}

pub(super) struct Other {
    pub(super) is_same_revision: bool,
    pub(super) report: Report,
}

#[derive(Clone)]
pub(in crate::duties) struct Replicas {
    leases: Api<Lease>,
    all: Followed<Lease>,
    own: Replica,
    published: Option<(Report, Instant)>,
}

impl Replicas {
    pub(in crate::duties) fn new(leases: Api<Lease>, own: Replica) -> Self {
        Self { all: follow(leases.clone(), Config::default().labels(REPORT)), leases, own, published: None }
    }

    fn name(&self) -> String {
        format!("lateen-replica-{}", self.own.name)
    }

    pub(super) async fn publish(&mut self, report: Report, now: Instant) {
        if self
            .published
            .as_ref()
            .is_some_and(|(last, time)| now < *time + if *last == report { RENEWAL } else { PAUSE })
        {
            return;
        }
        let mut labels = our_labels();
        labels.extend([(REPORT.into(), "true".into()), (REVISION_LABEL.into(), self.own.revision.name.clone())]);
        let pod = self.own.uid.clone().map(|uid| OwnerReference {
            api_version: "v1".into(),
            kind: "Pod".into(),
            name: self.own.name.clone(),
            uid,
            ..OwnerReference::default()
        });
        let metadata = ObjectMeta {
            labels: Some(labels),
            annotations: Some([(REPORT.into(), serde_json::json!(report).to_string())].into()),
            owner_references: pod.map(|pod| vec![pod]),
            ..ObjectMeta::default()
        };
        let spec = Some(LeaseSpec { renew_time: Some(MicroTime(Timestamp::now())), ..LeaseSpec::default() });
        let (lease, manager) = (Patch::Apply(Lease { metadata, spec }), PatchParams::apply("lateen").force());
        if promptly(self.leases.patch(&self.name(), &manager, &lease)).await.is_ok() {
            self.published = Some((report, now));
        }
    }

    /// Those that still renew their Lease. `None` until that is known.
    pub(super) fn others(&self) -> Option<Vec<Other>> {
        let (all, own, oldest) = (self.all.borrow(), self.name(), Timestamp::now() - LIFETIME);
        let others = all.as_ref()?.values().filter(|lease| lease.name_any() != own).filter_map(|lease| {
            lease.spec.as_ref()?.renew_time.as_ref().filter(|renewed| renewed.0 > oldest)?;
            let is_same_revision = lease.labels().get(REVISION_LABEL) == Some(&self.own.revision.name);
            Some(Other { is_same_revision, report: serde_json::from_str(lease.annotations().get(REPORT)?).ok()? })
        });
        Some(others.collect())
    }

    /// If this fails, the Lease goes with the Pod.
    pub(in crate::duties) async fn withdraw(&self) {
        drop(promptly(self.leases.delete(&self.name(), &DeleteParams::default())).await);
    }
}
