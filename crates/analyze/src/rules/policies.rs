//! Policies of access and of telemetry.

use std::collections::BTreeSet;

use lateen_api::istio::{AuthorizationPolicy, MatchLabels};
use lateen_api::{Kind, Labels, Resource, ResourceId, Text};

use crate::Code;
use crate::mesh::{Mesh, objects};
use crate::message::Messages;
use crate::pods::{GATEWAY_NAME, shown_selector};

pub(super) fn authorization(mesh: &Mesh, out: &mut Messages) {
    let in_use = mesh
        .survey
        .resources()
        .map(|it| if it.kind() == Kind::Namespace { &it.meta().name } else { &it.meta().namespace });
    let namespaces: BTreeSet<_> = in_use.chain([&mesh.settings.spec.root_namespace]).map(Text::as_str).collect();
    for (id, policy) in objects!(mesh.survey, AuthorizationPolicy) {
        if mesh.knows_all_pods() && policy.spec.target_ref.is_none() && policy.spec.target_refs.is_empty() {
            workloads(mesh, &id, &policy.spec, out);
        }
        if mesh.knows_all(Kind::Namespace) {
            sources(mesh, &id, &policy.spec, &namespaces, out);
        }
    }
}

fn workloads(mesh: &Mesh, id: &ResourceId, policy: &AuthorizationPolicy, out: &mut Messages) {
    let (reach, everything) = (mesh.reach(&id.namespace), Labels::new());
    let selector = policy.selector.as_ref().map_or(&everything, |selector| &selector.match_labels);
    if reach.is_none() && selector.is_empty() || mesh.pods.selected(reach, selector).any(|pod| mesh.is_meshed(pod)) {
    } else if selector.is_empty() {
        out.add(Code::NoWorkload, id, "", format!("no workload in `{}` has a proxy", id.namespace));
    } else {
        out.add(
            Code::NoWorkload,
            id,
            "spec.selector",
            format!("no workload with a proxy has `{}`", shown_selector(selector)),
        );
    }
}

fn sources(mesh: &Mesh, id: &ResourceId, policy: &AuthorizationPolicy, known: &BTreeSet<&str>, out: &mut Messages) {
    let exists = |name: &str| match (name.strip_prefix('*'), name.strip_suffix('*')) {
        (Some(ending), _) => known.iter().any(|known| known.ends_with(ending)),
        (_, Some(start)) => known.range(start..).next().is_some_and(|known| known.starts_with(start)),
        _ => known.contains(name),
    };
    // Callers' namespaces are often other teams', and so in other files.
    let (code, absent) =
        if mesh.survey.has_cluster() { (Code::NotFound, "there is") } else { (Code::Unverified, "the files have") };
    for (index, rule) in policy.rules.iter().enumerate() {
        for (position, source) in rule.from.iter().map(|from| &from.source).enumerate() {
            for (field, names) in [("namespaces", &source.namespaces), ("notNamespaces", &source.not_namespaces)] {
                for name in names.iter().filter(|name| !exists(name)) {
                    let at = format_args!("spec.rules[{index}].from[{position}].source.{field}");
                    out.add(code, id, at, format!("{absent} no namespace `{name}`"));
                }
            }
        }
    }
}

pub(super) fn gateway_selectors(mesh: &Mesh, out: &mut Messages) {
    for resource in mesh.survey.resources() {
        let (selector, target) = match resource {
            Resource::AuthorizationPolicy(it) => (&it.spec.selector, &it.spec.target_ref),
            Resource::RequestAuthentication(it) => (&it.spec.selector, &it.spec.target_ref),
            Resource::Telemetry(it) => (&it.spec.selector, &it.spec.target_ref),
            Resource::WasmPlugin(it) => (&it.spec.selector, &it.spec.target_ref),
            _ => continue,
        };
        let (Some(MatchLabels { match_labels }), None) = (selector, target) else { continue };
        let mut pods = mesh.pods.selected(Some(&resource.meta().namespace), match_labels);
        if let Some(gateway) = pods.find_map(|pod| pod.meta.labels.get(GATEWAY_NAME)) {
            let text = format!("it selects the pods of the Gateway `{gateway}`; name that under `targetRefs`");
            out.add(Code::SelectorOnGateway, &resource.id(), "spec.selector", text);
        }
    }
}

pub(super) fn log_providers(mesh: &Mesh, out: &mut Messages) {
    let has_default = !mesh.settings.spec.default_providers.access_logging.is_empty();
    for (id, telemetry) in objects!(mesh.survey, Telemetry).filter(|_| !has_default) {
        for (index, logging) in telemetry.spec.access_logging.iter().enumerate() {
            if logging.providers.is_empty() && logging.disabled != Some(true) {
                let text = "it names no provider, and the mesh has no `defaultProviders.accessLogging`";
                out.add(Code::NoLogProvider, &id, format_args!("spec.accessLogging[{index}]"), text);
            }
        }
    }
}

pub(super) fn lightstep(mesh: &Mesh, out: &mut Messages) {
    let providers = mesh.settings.spec.extension_providers.iter().filter(|provider| provider.lightstep.is_some());
    let names: BTreeSet<_> = providers.map(|provider| &provider.name).collect();
    for (id, telemetry) in objects!(mesh.survey, Telemetry) {
        for (index, tracing) in telemetry.spec.tracing.iter().enumerate() {
            for provider in tracing.providers.iter().filter(|provider| names.contains(&provider.name)) {
                let text =
                    format!("`{}` is a Lightstep provider, which is deprecated; use `opentelemetry`", provider.name);
                out.add(Code::Deprecated, &id, format_args!("spec.tracing[{index}].providers"), text);
            }
        }
    }
}
