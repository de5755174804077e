//! EnvoyFilters.

use std::collections::BTreeMap;

use lateen_api::istio::{ApplyTo, ConfigPatch, PatchOperation};
use lateen_api::{Kind, Labels};

use crate::Code;
use crate::mesh::{Mesh, objects};
use crate::message::Messages;
use crate::pods::{GATEWAY_NAME, Pod};

/// The name of the filter that a patch gives, or else of the one that it changes.
fn filter_name(patch: &ConfigPatch) -> Option<&str> {
    let given = patch.patch.as_ref()?.value.as_ref()?.get("name").and_then(|name| name.as_str());
    given.or_else(|| Some(&patch.condition.as_ref()?.listener.as_ref()?.filter_chain.as_ref()?.filter.as_ref()?.name))
}

fn is_for_some_versions(patch: &ConfigPatch) -> bool {
    patch.condition.as_ref().and_then(|it| it.proxy.as_ref()).is_some_and(|proxy| !proxy.proxy_version.is_empty())
}

pub(super) fn patches(mesh: &Mesh, out: &mut Messages) {
    use {ApplyTo::*, PatchOperation::*};
    let mut versioned = BTreeMap::<_, usize>::new();
    let all = objects!(mesh.survey, EnvoyFilter).flat_map(|(_, filter)| &filter.spec.config_patches);
    for name in all.filter(|patch| is_for_some_versions(patch)).filter_map(filter_name) {
        *versioned.entry(name).or_default() += 1;
    }
    for (id, filter) in objects!(mesh.survey, EnvoyFilter) {
        for (index, patch) in filter.spec.config_patches.iter().enumerate() {
            let Some(operation) = patch.patch.as_ref().map(|patch| patch.operation) else { continue };
            let with_versions = filter_name(patch).and_then(|name| versioned.get(name)).copied().unwrap_or_default();
            let code = match (operation, patch.apply_to) {
                (Add, RouteConfiguration | HttpRoute) => Code::MisusedAdd,
                (Remove, RouteConfiguration | HttpRoute) => Code::MisusedRemove,
                (Replace, to) if !matches!(to, NetworkFilter | HttpFilter | VirtualHost) => Code::MisusedReplace,
                (Remove | Replace | InsertBefore | InsertAfter, _) if filter.spec.priority == 0 => {
                    let has_versioned_peer = with_versions > usize::from(is_for_some_versions(patch));
                    if has_versioned_peer { Code::RelativePatchOnVersion } else { Code::RelativePatch }
                }
                _ => continue,
            };
            let (operation, target) = (operation.as_str(), patch.apply_to.as_str());
            let text = match code {
                Code::RelativePatch => format!("`{operation}` depends on the patches before it; set `priority`"),
                Code::RelativePatchOnVersion => {
                    format!("`{operation}` depends on a patch that only some proxy versions get; set `priority`")
                }
                _ => format!("`{operation}` does nothing to `{target}`"),
            };
            out.add(code, &id, format_args!("spec.configPatches[{index}].patch.operation"), text);
        }
    }
}

pub(super) fn native_proxies(mesh: &Mesh, out: &mut Messages) {
    let mut first_native = BTreeMap::new();
    for (id, filter) in objects!(mesh.survey, EnvoyFilter) {
        let gateways = filter.spec.target_refs.iter().filter(|target| target.kind == "Gateway");
        let mut selectors: Vec<_> = gateways.map(|it| Labels::from([(GATEWAY_NAME.into(), it.name.clone())])).collect();
        if filter.spec.target_refs.is_empty() {
            selectors.push(filter.spec.workload_selector.as_ref().map(|it| it.labels.clone()).unwrap_or_default());
        }
        let reach = mesh.reach(&id.namespace);
        let native = selectors.into_iter().find_map(|selector| {
            let find = |(_, selector): &(_, Labels)| {
                mesh.pods.selected(reach, selector).find(|pod| runs_native(mesh, pod)).map(Pod::shown)
            };
            first_native.entry((reach.cloned(), selector)).or_insert_with_key(find).clone()
        });
        if let Some(pod) = native {
            let text =
                format!("{pod} runs the native proxy, which takes no patches; label it `lateen.mesh/proxy: envoy`");
            out.add(Code::FilterOnNativeProxy, &id, "", text);
        }
    }
}

fn runs_native(mesh: &Mesh, pod: &Pod) -> bool {
    match pod.details.proxy().filter(|proxy| proxy.image != "auto") {
        _ if pod.is_assumed || pod.id.kind == Kind::WorkloadEntry || !mesh.is_meshed(pod) => false,
        Some(proxy) => proxy.args.iter().any(|argument| argument.starts_with("--role")),
        None => {
            let namespace = mesh.namespace(&pod.id.namespace).into_iter().flat_map(|it| [&it.labels, &it.annotations]);
            let choices = [&pod.meta.labels, &pod.meta.annotations].into_iter().chain(namespace);
            let injector = mesh.injector(&pod.id.namespace).or(mesh.default_injector.as_ref());
            injector.is_some_and(|injector| injector.chooses_native(choices))
        }
    }
}
