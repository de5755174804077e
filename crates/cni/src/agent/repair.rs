//! Sidecars' pods that started before the plugin was installed.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::{Container, Pod};
use lateen_handoff::capture::{NOT_CAPTURED, VALIDATION_CONTAINER};

use super::networks::Processes;
use super::sidecar;
use super::view::{Resident, View};
use crate::membership::Membership;
use crate::options::{Options, Repair};

/// Remembers each failure that has been dealt with, by the pod and its container's restarts.
#[derive(Default)]
pub(super) struct Repairs(BTreeSet<(String, i32)>);

impl Repairs {
    /// Returns what has gone wrong.
    pub(super) fn pass(&mut self, view: &View, options: &Options) -> Vec<String> {
        let (earlier, mut faults) = (std::mem::take(&mut self.0), Vec::new());
        for resident in view.residents() {
            let Membership::Sidecar(container) = view.membership(&resident) else { continue };
            let Some(failure) = failed_attempt(&resident.pod).map(|count| (resident.uid.clone(), count)) else {
                continue;
            };
            match if earlier.contains(&failure) { Ok(()) } else { repair(&resident, container, view, options) } {
                Ok(()) => drop(self.0.insert(failure)),
                Err(error) => faults.push(format!("cannot repair {}: {error:#}", resident.name())),
            }
        }
        faults
    }
}

fn failed_attempt(pod: &Pod) -> Option<i32> {
    let statuses = pod.status.as_ref().filter(|_| pod.metadata.deletion_timestamp.is_none())?;
    let status = statuses.init_container_statuses.iter().flatten().find(|it| it.name == VALIDATION_CONTAINER)?;
    let ended =
        [&status.state, &status.last_state].into_iter().find_map(|state| state.as_ref()?.terminated.as_ref())?;
    (ended.exit_code == i32::from(NOT_CAPTURED)).then_some(status.restart_count)
}

fn repair(resident: &Resident, container: &Container, view: &View, options: &Options) -> Result<()> {
    let (key, value) = &options.repair_label;
    let outcome = match options.repair {
        Repair::InPlace => {
            let network = Processes::list(&options.proc_dir).network_of(&resident.uid).context("it has no process")?;
            sidecar::capture(container, &network).map(|()| "now has its rules")
        }
        Repair::Label => view.mark(&resident.pod, "labels", key, Some(value)).map(|()| "is labelled"),
        Repair::Delete => view.delete(&resident.pod).map(|()| "is deleted"),
        Repair::Off => Ok("is left as it is"),
    }?;
    tracing::info!("{} started without the plugin, and {outcome}", resident.name());
    Ok(())
}
