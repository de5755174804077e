use super::authorization::targets;
use crate::FieldPath;
use crate::check::{Checker, Flaw, Verdict, ensure, if_set, if_some, names, numbers};
use crate::istio::*;

pub(crate) fn traffic_extension(c: &mut Checker, at: &FieldPath, extension: &TrafficExtension) {
    targets(c, at, &extension.selector, &None, &extension.target_refs);
    c.each(at, "match", &extension.matches, traffic_match);
    c.one_of(at, "an extension", &[("wasm", extension.wasm.is_some()), ("lua", extension.lua.is_some())]);
    c.optional(at, "wasm", &extension.wasm, module);
    c.optional(at, "lua", &extension.lua, |c, at, lua| {
        c.field(at, "inlineCode", numbers::length(&lua.inline_code, 1..=65_536));
    });
}

pub(crate) fn wasm_plugin(c: &mut Checker, at: &FieldPath, plugin: &WasmPlugin) {
    targets(c, at, &plugin.selector, &plugin.target_ref, &plugin.target_refs);
    c.each(at, "match", &plugin.matches, traffic_match);
    module(c, at, &plugin.module());
}

fn traffic_match(c: &mut Checker, at: &FieldPath, traffic: &TrafficMatch) {
    c.each(at, "ports", &traffic.ports, |c, at, port| c.field(at, "number", numbers::port(port.number)));
    c.unique(at, "ports", &traffic.ports, "number", |port| Some(port.number).filter(|number| *number != 0));
}

fn module(c: &mut Checker, at: &FieldPath, module: &WasmModule) {
    c.field(at, "url", module_url(&module.url));
    c.field(at, "sha256", if_set(&module.sha256, sha256));
    c.field(at, "imagePullSecret", if_some(module.image_pull_secret.as_deref(), |name| numbers::length(name, 1..=253)));
    c.field(at, "pluginName", if_some(module.plugin_name.as_deref(), |name| numbers::length(name, 1..=256)));
    c.optional(at, "vmConfig", &module.vm_config, |c, at, vm| {
        c.at_most(at, "env", &vm.env, 256);
        c.each(at, "env", &vm.env, variable);
        c.unique(at, "env", &vm.env, "name", |variable| Some(&variable.name).filter(|name| !name.is_empty()));
    });
}

fn variable(c: &mut Checker, at: &FieldPath, variable: &VmVariable) {
    c.field(at, "name", numbers::length(&variable.name, 1..=256));
    c.field(at, "value", if_some(variable.value.as_deref(), |value| numbers::length(value, 0..=2048)));
    if variable.value_from == VariableSource::Host {
        c.forbid(at, "when the value comes from `HOST`", &[("value", variable.value.is_some())]);
    }
}

/// Without a scheme it is an image's name, as in `registry.example/plugin:1`.
fn module_url(url: &str) -> Verdict {
    let (scheme, rest) = url.split_once("://").unwrap_or(("oci", url));
    let authority = rest.split(['/', '?']).next().unwrap_or_default();
    let address = authority.rsplit('@').next().unwrap_or_default();
    let host = address.split(':').next().unwrap_or_default();
    let is_valid = match scheme {
        "file" => !rest.is_empty(),
        "oci" | "http" | "https" => address.starts_with('[') || names::host_or_ip(&host.replace('_', "-")).is_ok(),
        _ => false,
    };
    ensure(is_valid && !url.contains(char::is_control), || {
        Flaw::not(url, "a module's URL")
            .help("name an image, or start with `oci://`, `https://`, `http://` or `file://`")
    })
}

fn sha256(text: &str) -> Verdict {
    let is_valid = text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    ensure(is_valid, || Flaw::not(text, "a SHA-256 sum").help("write it as 64 lower-case hexadecimal digits"))
}
