//! Sidecars and Telemetries, of which a workload uses only one.

use std::collections::{BTreeMap, BTreeSet};

use lateen_api::{Labels, ResourceId};

use crate::Code;
use crate::mesh::{Mesh, objects};
use crate::message::Messages;
use crate::pods::{Pod, shown_selector};

pub(super) fn sidecars(mesh: &Mesh, out: &mut Messages) {
    const SELECTOR: &str = "spec.workloadSelector";
    let (mut general, mut selecting) = (Vec::new(), Vec::new());
    for (id, sidecar) in objects!(mesh.survey, Sidecar) {
        match sidecar.spec.workload_selector.as_ref().map(|it| &it.labels).filter(|labels| !labels.is_empty()) {
            None if mesh.is_ambient(&id.namespace) => {
                out.add(Code::SidecarInAmbient, &id, "", "the namespace is in ambient mode, which has no sidecars");
            }
            None => general.push(id),
            Some(selector) => {
                let ambient = mesh.pods.selected(Some(&id.namespace), selector).find(|pod| pod.is_ambient());
                match ambient.map(Pod::shown) {
                    Some(pod) => out.add(Code::SidecarInAmbient, &id, SELECTOR, format!("{pod} is in ambient mode")),
                    None => selecting.push((id, selector)),
                }
            }
        }
    }
    share_namespace(&general, Code::SidecarsShareNamespace, out);
    share_pod(mesh, &selecting, SELECTOR, Code::SidecarsSharePod, out);
}

/// Each with its selector, if that has labels. One with targets is neither sort.
fn telemetry_selectors<'a>(mesh: &Mesh<'a>) -> impl Iterator<Item = (ResourceId, Option<&'a Labels>)> {
    let all = objects!(mesh.survey, Telemetry)
        .filter(|(_, it)| it.spec.target_ref.is_none() && it.spec.target_refs.is_empty());
    all.map(|(id, it)| (id, it.spec.selector.as_ref().map(|it| &it.match_labels).filter(|labels| !labels.is_empty())))
}

pub(super) fn general_telemetries(mesh: &Mesh, out: &mut Messages) {
    let general: Vec<_> =
        telemetry_selectors(mesh).filter(|(_, selector)| selector.is_none()).map(|(id, _)| id).collect();
    share_namespace(&general, Code::TelemetriesShareNamespace, out);
}

pub(super) fn telemetries(mesh: &Mesh, out: &mut Messages) {
    let selecting: Vec<_> = telemetry_selectors(mesh).filter_map(|(id, selector)| Some((id, selector?))).collect();
    share_pod(mesh, &selecting, "spec.selector", Code::TelemetriesSharePod, out);
}

/// `ids` are in order.
fn share_namespace(ids: &[ResourceId], code: Code, out: &mut Messages) {
    for together in ids.chunk_by(|a, b| a.namespace == b.namespace) {
        for id in together {
            if let Some(other) = together.iter().find(|other| *other != id) {
                out.add(code, id, "", format!("{other} has no selector either, and only the oldest is used"));
            }
        }
    }
}

fn share_pod(mesh: &Mesh, selecting: &[(ResourceId, &Labels)], field: &str, code: Code, out: &mut Messages) {
    let mut by_pod = BTreeMap::<_, (&Pod, Vec<&ResourceId>)>::new();
    for (id, selector) in selecting {
        let mut pods = mesh.pods.selected(Some(&id.namespace), selector).peekable();
        if pods.peek().is_none() && mesh.knows_all_pods() {
            let text = format!("no pod in `{}` has `{}`", id.namespace, shown_selector(selector));
            out.add(Code::NotFound, id, field, text);
        }
        pods.for_each(|pod| by_pod.entry(&pod.id).or_insert((pod, Vec::new())).1.push(id));
    }
    let mut reported = BTreeSet::new();
    for (pod, together) in by_pod.values() {
        for id in together {
            if let Some(other) = together.iter().find(|other| *other != id).filter(|_| reported.insert(id)) {
                out.add(code, id, field, format!("{other} selects {} too, and only one is used", pod.shown()));
            }
        }
    }
}
