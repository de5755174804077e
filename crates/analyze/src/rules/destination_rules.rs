//! DestinationRules.

use lateen_api::istio::{ClientTls, ClientTlsMode};
use lateen_api::{Kind, Labels, Resource};
use lateen_compile::inspect;

use super::destinations::viewpoints;
use crate::Code;
use crate::mesh::{Mesh, objects};
use crate::message::Messages;
use crate::pods::{has_all, shown_selector};

pub(super) fn roots(mesh: &Mesh, out: &mut Messages) {
    for (id, rule) in objects!(mesh.survey, DestinationRule) {
        let Some(policy) = &rule.spec.traffic_policy else { continue };
        // Without a selector, sidecars are not given the credential.
        let lacks_roots = |tls: &&ClientTls| {
            matches!(tls.mode, ClientTlsMode::Simple | ClientTlsMode::Mutual)
                && tls.ca_certificates.is_empty()
                && (tls.credential_name.is_empty() || rule.spec.workload_selector.is_none())
        };
        let text = |tls: &ClientTls| {
            format!(
                "`{}` TLS to `{}` names no `caCertificates` to check the server with",
                tls.mode.as_str(),
                rule.spec.host
            )
        };
        if let Some(tls) = policy.tls.as_ref().filter(lacks_roots) {
            out.add(Code::NoRoots, &id, "spec.trafficPolicy.tls", text(tls));
        }
        for (index, port) in policy.port_level_settings.iter().enumerate() {
            if let Some(tls) = port.tls.as_ref().filter(lacks_roots) {
                let at = format_args!("spec.trafficPolicy.portLevelSettings[{index}].tls");
                out.add(Code::NoRootsOnPort, &id, at, text(tls));
            }
        }
    }
}

pub(super) fn subsets(mesh: &Mesh, out: &mut Messages) {
    let knows_pods = mesh.survey.knows(Kind::Pod);
    for (id, rule) in objects!(mesh.survey, DestinationRule).filter(|(_, rule)| !rule.spec.host.is_empty()) {
        let host = mesh.ask(|cx| inspect::host(cx, &id.namespace, &rule.spec.host));
        let sees_host = |namespace| mesh.ask(|cx| inspect::ports(cx, namespace, &host)).is_some();
        if !host.is_wildcard() && !viewpoints(mesh, &id).iter().any(sees_host) {
            let among = if mesh.survey.has_cluster() { "" } else { " in the files" };
            out.add(Code::UnknownRuleHost, &id, "spec.host", format!("there is no service `{host}`{among}"));
        }
        let Some((namespace, empty)) = mesh.ask(|cx| inspect::empty_subsets(cx, &id)).filter(|_| knows_pods) else {
            continue;
        };
        let selector = match mesh.get(Kind::Service, &namespace, host.as_str().split('.').next().unwrap_or_default()) {
            Some(Resource::Service(service)) => service.spec.selector.clone(),
            _ => Labels::new(),
        };
        for (index, subset) in rule.spec.subsets.iter().enumerate().filter(|(_, it)| empty.contains(&it.name)) {
            // A pod that has no address yet is no endpoint, but will be.
            let both = subset.labels.clone().into_iter().chain(selector.clone()).collect();
            if !mesh.pods.selected(Some(&namespace), &both).any(|pod| has_all(&pod.meta.labels, &subset.labels)) {
                let text = format!("no endpoint of `{host}` has `{}`", shown_selector(&subset.labels));
                out.add(Code::EmptySubset, &id, format_args!("spec.subsets[{index}]"), text);
            }
        }
    }
}
