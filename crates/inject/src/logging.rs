//! Log levels, from Istio's spellings to the flags of `lateen proxy` and `lateen agent`.

use lateen_api::Text;
use lateen_handoff::InvalidOption;

use crate::Refusal;
use crate::annotations::{Annotations, word};
use crate::proxy::Program;
use crate::values;

const PROXY_LEVEL: &str = "sidecar.istio.io/logLevel";
const COMPONENT_LEVELS: &str = "sidecar.istio.io/componentLogLevel";
const AGENT_LEVEL: &str = "sidecar.istio.io/agentLogLevel";

pub(crate) fn check(values: &values::Proxy) -> Result<(), String> {
    level(&values.log_level).map_err(|reason| format!("global.proxy.logLevel: {reason}"))?;
    components(&values.component_log_level)
        .map(drop)
        .map_err(|reason| format!("global.proxy.componentLogLevel: {reason}"))
}

pub(crate) fn flags(
    program: Program,
    annotations: &mut Annotations,
    values: &values::Proxy,
) -> Result<Vec<String>, Refusal> {
    let annotated = if program == Program::Proxyless { None } else { annotations.read_with(PROXY_LEVEL, level)? };
    // The native proxy is its own agent, with one log.
    let is_overruled = program == Program::Native && annotated.is_some();
    let agent = if is_overruled { None } else { agent_level(annotations)? };
    let of_mesh = level(&values.log_level).ok();
    let own = if program == Program::Native { annotated.or(agent).or(of_mesh) } else { agent };
    let mut flags = Vec::from_iter(own.map(|level| format!("--log-level={level}")));
    if program == Program::Envoy {
        let by_component = annotations.read_with(COMPONENT_LEVELS, components)?;
        flags.extend(annotated.or(of_mesh).map(|level| format!("--proxy-log-level={level}")));
        flags.push(format!(
            "--proxy-component-log-level={}",
            by_component.unwrap_or(values.component_log_level.clone())
        ));
    }
    Ok(flags)
}

/// In a spelling that both Envoy and lateen take.
fn level(text: &str) -> Result<&'static str, InvalidOption> {
    Ok(match text {
        "trace" => "trace",
        "debug" => "debug",
        "info" => "info",
        "warn" | "warning" => "warn",
        "error" | "critical" | "fatal" => "error",
        "off" | "none" => "off",
        _ => return Err(InvalidOption::new(text, "a log level: trace, debug, info, warning, error, critical or off")),
    })
}

/// `component:level` between commas.
fn components(text: &str) -> Result<Text, InvalidOption> {
    const EXPECTED: &str = "of the form component:level";
    let entry = |entry: &str| {
        let (component, written) = entry.trim().split_once(':').ok_or_else(|| InvalidOption::new(entry, EXPECTED))?;
        Ok(format!("{}:{}", word(component, "_", "a component's name")?, level(written)?))
    };
    let entries = text.split(',').filter(|entry| !entry.is_empty()).map(entry);
    Ok(entries.collect::<Result<Vec<_>, _>>()?.join(",").into())
}

/// Istio's agent has scopes, as in `default:info,xds:debug`, and this one has none.
fn agent_level(annotations: &mut Annotations) -> Result<Option<&'static str>, Refusal> {
    let mut found = None;
    for entry in annotations.text(AGENT_LEVEL).iter().flat_map(|text| text.split(',')) {
        let (scope, written) = entry.trim().split_once(':').unwrap_or(("default", entry.trim()));
        let level = level(written).map_err(|reason| Refusal::annotation(AGENT_LEVEL, reason))?;
        match scope {
            "default" | "all" => found = Some(level),
            _ => annotations.warn(format!("in the annotation `{AGENT_LEVEL}`, the scope {scope:?} has no effect")),
        }
    }
    Ok(found)
}
