//! Files laid over a cluster.

use std::collections::BTreeSet;
use std::sync::Arc;

use lateen_api::{Resource, Timestamp};

use crate::Survey;

/// Later than anything stored: the end of the year 9999.
const NOT_YET_CREATED: Timestamp = Timestamp { seconds: 253_402_300_799, nanos: 0 };

impl Survey {
    /// The cluster as it would be after `kubectl apply` of these files. A resource that is stored keeps its age and
    /// its addresses, and a new one is the youngest. A controller whose template changes loses its Pods.
    #[must_use]
    pub fn over(self, mut cluster: Self) -> Self {
        let mut replaced = BTreeSet::new();
        for (id, mut entry) in self.entries {
            let stored = cluster.get(&id);
            entry.resource.meta_mut().created = stored.map_or(Some(NOT_YET_CREATED), |it| it.meta().created);
            match (&mut entry.resource, stored) {
                (Resource::Service(new), Some(Resource::Service(old))) if !new.spec.headless => {
                    let addresses = &mut Arc::make_mut(new).spec.cluster_ips;
                    if addresses.is_empty() {
                        addresses.clone_from(&old.spec.cluster_ips);
                    }
                }
                (Resource::Workload(new), Some(Resource::Workload(old))) => {
                    let (new, old) = (&new.spec, &old.spec);
                    if (&new.labels, &new.pod) != (&old.labels, &old.pod) {
                        replaced.insert((id.namespace.clone(), id.name.clone()));
                    }
                }
                _ => {}
            }
            cluster.entries.insert(id, entry);
        }
        cluster.entries.retain(|id, entry| match &entry.resource {
            Resource::Pod(pod) if entry.file.is_none() => {
                !replaced.contains(&(id.namespace.clone(), pod.spec.owner.clone()))
            }
            _ => true,
        });
        cluster.reports.extend(self.reports);
        cluster
    }
}
