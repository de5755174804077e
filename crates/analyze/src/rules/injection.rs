//! Whether pods get their proxies.

use std::collections::BTreeMap;

use lateen_api::{Kind, Labels, Meta, ResourceId, Text};
use lateen_inject::Injector;
use lateen_survey::wants_sidecar;

use crate::Code;
use crate::injectors::{injectors, is_called};
use crate::mesh::{Mesh, REVISION, objects};
use crate::message::{Messages, listed};
use crate::pods::Pod;

const SWITCH: &str = "istio-injection";
const DATA_PLANE_MODE: &str = "istio.io/dataplane-mode";

pub(super) fn labels(mesh: &Mesh, out: &mut Messages) {
    for (id, namespace) in objects!(mesh.survey, Namespace).filter(|(id, _)| id.name != "istio-system") {
        let labels = &namespace.meta.labels;
        let choices = [SWITCH, REVISION, DATA_PLANE_MODE].into_iter();
        let choices: Vec<_> = choices.filter_map(|key| Some(format!("{key}={}", labels.get(key)?))).collect();
        // Switched off, it is not injected whatever else it says.
        if choices.len() > 1 && labels.get(SWITCH).is_none_or(|switch| switch == "enabled") {
            let text = format!("{} each choose its data plane; keep one", listed(choices));
            out.add(Code::SeveralInjectionLabels, &id, "metadata.labels", text);
        }
        let is_ambient = labels.get(DATA_PLANE_MODE).is_some_and(|mode| mode == "ambient");
        if is_ambient || labels.contains_key(SWITCH) || labels.contains_key(REVISION) {
        } else if mesh.injector(&id.name).is_some_and(Injector::injects_namespaces_by_default) {
            out.add(Code::InjectedByDefault, &id, "", "its pods get a proxy, because of `enableNamespacesByDefault`");
        } else {
            let text =
                format!("its pods get no proxy; label it `{SWITCH}=enabled`, or `{SWITCH}=disabled` if so meant");
            out.add(Code::NamespaceNotInjected, &id, "", text);
        }
    }
    for (pod, namespace) in in_injected_namespaces(mesh).filter(|(pod, _)| pod.details.proxy().is_none()) {
        if pod.spec.is_some_and(|spec| wants_sidecar(&pod.meta, spec, Some(&namespace.labels))) && !pod.is_ambient() {
            out.add(
                Code::PodWithoutProxy,
                &pod.id,
                "",
                "it has no proxy, though its namespace asks for one; restart it",
            );
        }
    }
}

/// Pods alone, and not templates.
fn in_injected_namespaces<'m>(mesh: &'m Mesh) -> impl Iterator<Item = (&'m Pod<'m>, &'m Meta)> {
    let asks = |labels: &Labels| labels.get(SWITCH).map_or(labels.contains_key(REVISION), |it| it == "enabled");
    let pods = mesh.pods.iter().filter(|pod| pod.id.kind == Kind::Pod && !pod.is_assumed);
    pods.filter_map(move |pod| Some((pod, mesh.namespace(&pod.id.namespace).filter(|it| asks(&it.labels))?)))
}

pub(super) fn images(mesh: &Mesh, out: &mut Messages) {
    let mut outdated = BTreeMap::<_, Vec<_>>::new();
    for (pod, namespace) in in_injected_namespaces(mesh) {
        let (Some(proxy), Some(injector)) = (pod.details.proxy(), mesh.injector(&namespace.name)) else { continue };
        let variant = |image: &String| proxy.image.strip_prefix(image.as_str());
        let is_current =
            injector.images().iter().filter_map(variant).any(|it| ["", "-distroless", "-debug"].contains(&it));
        if !is_current && proxy.image != "auto" && !pod.meta.annotations.contains_key("sidecar.istio.io/proxyImage") {
            outdated.entry(ResourceId::new(Kind::Namespace, namespace)).or_default().push(&pod.id.name);
        }
    }
    for (namespace, pods) in outdated {
        let text = format!("the proxies of {} run another image than injection now gives; restart them", listed(pods));
        out.add(Code::OutdatedProxies, &namespace, "", text);
    }
}

pub(super) fn auto_images(mesh: &Mesh, out: &mut Messages) {
    let webhooks: Vec<_> = injectors(mesh.survey).flat_map(|it| &it.spec.webhooks).collect();
    for pod in mesh.pods.iter().filter(|pod| pod.details.proxy().is_some_and(|proxy| proxy.image == "auto")) {
        let namespace = mesh.namespace(&pod.id.namespace).map(|meta| &meta.labels);
        let is_injected = if mesh.knows_all(Kind::MutatingWebhooks) {
            let unlabelled = Labels::from([(Text::from("kubernetes.io/metadata.name"), pod.id.namespace.clone())]);
            webhooks.iter().any(|webhook| is_called(webhook, namespace.unwrap_or(&unlabelled), &pod.meta.labels))
        } else {
            pod.spec.is_some_and(|spec| wants_sidecar(&pod.meta, spec, namespace))
        };
        let at = format_args!("{}.containers", pod.spec_path());
        if pod.id.kind == Kind::Pod {
            out.add(Code::PodImageAuto, &pod.id, at, "`image: auto` has not been replaced by injection");
        } else if !is_injected {
            out.add(Code::TemplateImageAuto, &pod.id, at, "no injection webhook will replace `image: auto`");
        }
    }
}
