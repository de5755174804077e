//! The annotations that say what was injected, and undoing it by them, so that a second injection starts afresh.

use std::collections::BTreeSet;

use lateen_api::Text;
use serde::{Deserialize, Serialize};

use crate::container::{INIT, PROXY, VALIDATION, to_json};
use crate::pod::{Named, Pod, nullable};
use crate::{Refusal, metrics, probes, stopping};

pub(crate) const STATUS: &str = "sidecar.istio.io/status";
pub(crate) const OVERRIDES: &str = "proxy.istio.io/overrides";
/// The image of a container that only changes some of the injected one's fields.
pub(crate) const AUTO_IMAGE: &str = "auto";
/// The only containers that these annotations can remove or bring back. The last two are Istio's.
const INJECTED: [&str; 5] = [PROXY, INIT, VALIDATION, "enable-core-dump", "grpc-bootstrap-init"];

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Status {
    pub(crate) init_containers: Names,
    pub(crate) containers: Names,
    pub(crate) volumes: Names,
    pub(crate) image_pull_secrets: Names,
    pub(crate) revision: Text,
}

/// A list that is null while it is empty, as Istio writes it.
#[derive(Default, Deserialize, Serialize)]
pub(crate) struct Names(Option<Vec<Text>>);

impl Names {
    pub(crate) fn push(&mut self, name: &str) {
        self.0.get_or_insert_default().push(name.into());
    }

    fn contains(&self, name: &str) -> bool {
        self.0.iter().flatten().any(|listed| listed == name)
    }
}

/// The pod's own `istio-proxy` and `istio-init`, as they were before they were merged with the injected ones.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Overrides {
    #[serde(deserialize_with = "nullable", skip_serializing_if = "Vec::is_empty")]
    pub(crate) containers: Vec<Named>,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "Vec::is_empty")]
    pub(crate) init_containers: Vec<Named>,
}

#[derive(Default)]
pub(crate) struct Record {
    pub(crate) status: Status,
    pub(crate) overrides: Overrides,
}

impl Record {
    pub(crate) fn write(&self, pod: &mut Pod) {
        pod.annotate(STATUS, serde_json::to_string(&self.status).unwrap_or_default());
        if !(self.overrides.containers.is_empty() && self.overrides.init_containers.is_empty()) {
            pod.annotate(OVERRIDES, to_json(&self.overrides).to_string());
        }
    }
}

/// What an earlier injection left behind.
#[derive(Default)]
pub(crate) struct Undone {
    pub(crate) was_injected: bool,
    volumes: Vec<Named>,
}

pub(crate) fn undo(pod: &mut Pod) -> Result<Undone, Refusal> {
    let (status, overrides) = (pod.metadata.annotations.remove(STATUS), pod.metadata.annotations.remove(OVERRIDES));
    let Some(status) = status else { return Ok(Undone::default()) };
    let status: Status = serde_json::from_str(&status).map_err(|error| Refusal::annotation(STATUS, error))?;
    let overrides: Overrides = serde_json::from_str(overrides.as_deref().unwrap_or("{}"))
        .map_err(|error| Refusal::annotation(OVERRIDES, error))?;

    let mut was_injected = false;
    for name in
        INJECTED.into_iter().filter(|name| status.containers.contains(name) || status.init_containers.contains(name))
    {
        // Annotations that were copied from a running pod say nothing about this one's containers.
        if !pod.containers().any(|container| container.name() == name && container.get("/image") != AUTO_IMAGE) {
            continue;
        }
        was_injected = true;
        if let Some(proxy) = pod.take_container(name).filter(|_| name == PROXY) {
            probes::restore(pod, &proxy);
            metrics::restore(pod, &proxy);
            stopping::release(pod);
        }
        let mut written = overrides.containers.iter().chain(&overrides.init_containers);
        let list = if name == PROXY { &mut pod.spec.containers } else { &mut pod.spec.init_containers };
        list.extend(
            written.find(|container| container.name() == name && [PROXY, INIT, VALIDATION].contains(&name)).cloned(),
        );
    }
    let volumes = pod.spec.volumes.extract_if(.., |volume| was_injected && status.volumes.contains(volume.name()));
    Ok(Undone { volumes: volumes.collect(), was_injected })
}

impl Undone {
    /// Brings back the volumes that are no longer injected but that a container still mounts.
    pub(crate) fn keep_mounted_volumes(self, pod: &mut Pod) {
        let mounts = pod.containers().flat_map(|container| container.list("/volumeMounts"));
        let mounted: BTreeSet<Text> = mounts.filter_map(|mount| mount["name"].as_str()).map(Text::from).collect();
        let mut kept = self.volumes;
        kept.retain(|old| mounted.contains(old.name()) && pod.spec.volumes.iter().all(|new| new.name() != old.name()));
        // They are the pod's own from now on, and those come before the injected ones.
        pod.spec.volumes.splice(..0, kept);
    }
}
