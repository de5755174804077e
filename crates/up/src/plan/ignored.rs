//! What a workload asks for and does not get.

use lateen_api::{Labels, Text};

use super::Name;
use super::manifests::Runnable;
use super::pods::{INJECT, PROXY_CONTAINER, Proxy, Role, is_ambient};
use super::settings::{COMMAND, PROXY, TRAFFIC, TRAFFIC_NAMES};

pub(super) fn warnings(workload: &Runnable, proxy: Option<&Proxy>, namespace: Option<&Labels>) -> Vec<String> {
    let Runnable { object, settings } = workload;
    let (name, template) = (Name::of(&object.meta), &object.spec);
    let is_gateway = proxy.is_some_and(|proxy| proxy.role == Role::Gateway);

    let mut ignored: Vec<&str> = template.unread_fields.iter().map(Text::as_str).collect();
    ignored.extend(template.annotations.keys().map(Text::as_str).filter(|key| is_unread_annotation(key)));
    ignored.extend((is_gateway && settings.command.is_some()).then_some(COMMAND));
    ignored.extend((proxy.is_none() && settings.proxy.is_some()).then_some(PROXY));

    let mut warnings = Vec::new();
    if !ignored.is_empty() {
        let ignored: Vec<_> = ignored.iter().map(|field| format!("`{}`", field.escape_debug())).collect();
        warnings.push(format!("workload {name}: these have no effect: {}", ignored.join(", ")));
    }
    let applications = template.containers.iter().filter(|container| container.name != PROXY_CONTAINER);
    if settings.command.is_some() && applications.count() > 1 {
        warnings.push(format!("workload {name}: its command stands for the first container, and no other is run"));
    }
    if proxy.is_some() && !is_gateway && namespace.is_some_and(is_ambient) {
        warnings.push(format!("namespace {}: ambient mode is not supported, so its pods get sidecars", name.namespace));
    }
    warnings
}

fn is_unread_annotation(key: &str) -> bool {
    match key.strip_prefix(TRAFFIC) {
        Some(name) => !TRAFFIC_NAMES.contains(&name),
        None => key.starts_with("sidecar.istio.io/") && key != INJECT,
    }
}
