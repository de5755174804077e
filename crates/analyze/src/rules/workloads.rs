//! Pods, and the controllers that run them.

use std::collections::{BTreeMap, BTreeSet};

use lateen_api::kube::{IntOrString, PodDetails};
use lateen_api::{Kind, Meta};

use crate::Code;
use crate::mesh::{Mesh, objects};
use crate::message::{Messages, listed};
use crate::pods::Pod;

const PROXY_USER: u32 = 1337;

/// Whether the mesh's installation or a gateway's controller made it, so that it is not the user's to change.
pub(super) fn is_installed(meta: &Meta) -> bool {
    ["istio", "gateway.istio.io/managed"].iter().any(|key| meta.labels.contains_key(*key))
        || meta.labels.get("release").is_some_and(|release| release == "istio")
}

fn users_own<'m>(mesh: &'m Mesh) -> impl Iterator<Item = &'m Pod<'m>> {
    mesh.pods.iter().filter(|pod| mesh.survey.get(&pod.id).is_some_and(|it| !is_installed(it.meta())))
}

pub(super) fn reserved_user(mesh: &Mesh, out: &mut Messages) {
    let text = format!("user {PROXY_USER} is the proxy's, so the application's traffic goes around it");
    for pod in users_own(mesh).filter(|pod| mesh.is_meshed(pod)) {
        let applications = pod.details.containers.iter().enumerate().filter(|(_, it)| it.name != PodDetails::PROXY);
        for (index, container) in applications {
            let at = match (container.security_context.run_as_user, pod.details.security_context.run_as_user) {
                (Some(PROXY_USER), _) => format!("{}.containers[{index}]", pod.spec_path()),
                (None, Some(PROXY_USER)) => pod.spec_path().into(),
                _ => continue,
            };
            out.add(Code::ReservedUser, &pod.id, format_args!("{at}.securityContext.runAsUser"), &text);
        }
    }
}

pub(super) fn services(mesh: &Mesh, out: &mut Messages) {
    for pod in mesh.pods.iter().filter(|pod| pod.id.kind == Kind::Workload && mesh.is_meshed(pod)) {
        let mut transports = BTreeMap::<_, (BTreeSet<_>, BTreeSet<_>)>::new();
        let mut targets = BTreeMap::<_, (BTreeSet<_>, BTreeSet<_>)>::new();
        for service in &pod.services {
            for port in &service.spec.ports {
                let (used, by) = transports.entry(port.port).or_default();
                used.insert(port.protocol.as_str());
                by.insert(&service.meta.name);
                let (numbers, by) = targets.entry(&port.target_port).or_default();
                numbers.insert(port.port);
                by.insert(&service.meta.name);
            }
        }
        for (port, (used, by)) in transports.into_iter().filter(|(_, (used, _))| used.len() > 1) {
            let text = format!("its Services {} use port {port} for {}", listed(by), listed(used));
            out.add(Code::ServicesDisagreeOnProtocol, &pod.id, "", text);
        }
        for (target, (numbers, by)) in targets.into_iter().filter(|(_, (numbers, _))| numbers.len() > 1) {
            let target = match target {
                IntOrString::Int(number) => number.to_string(),
                IntOrString::String(name) => name.to_string(),
            };
            let text =
                format!("its Services {} lead the ports {} to its one port `{target}`", listed(by), listed(numbers));
            out.add(Code::ServicesShareTarget, &pod.id, "", text);
        }
    }
}

pub(super) fn key_fetching(mesh: &Mesh, out: &mut Messages) {
    const BLOCKED: &str = "BLOCKED_CIDRS_IN_JWKS_URIS";
    let Some((policy, _)) = objects!(mesh.survey, RequestAuthentication).next() else { return };
    for entry in mesh.survey.of_kind(Kind::Workload) {
        let has = |key, value| entry.resource.meta().labels.get(key).is_some_and(|own| own == value);
        let mut variables = entry.written.details.pod.containers.iter().flat_map(|container| &container.env);
        let is_istios = has("app", "istiod") && !has("app.kubernetes.io/part-of", "lateen");
        if is_istios && !variables.any(|variable| variable.name == BLOCKED && !variable.value.is_empty()) {
            let text = format!("it has no `{BLOCKED}`, so a policy such as {policy} can make it call any address");
            out.add(Code::KeysFromAnywhere, &entry.resource.id(), "", text);
        }
    }
}
