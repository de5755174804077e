//! Pointing the application's probes and hooks at the agent. The kubelet's own connections would be captured, and
//! refused under strict mutual TLS or always accepted by the proxy.

use lateen_handoff::probes::{Action, Probe, Probes, VARIABLE};
use serde_json::{Map, Value};

use crate::container::{HttpGet, Variable, to_json};
use crate::pod::{Named, Pod};

const ACTIONS: [&str; 3] = ["httpGet", "tcpSocket", "grpc"];
const DEFAULT_GRACE_SECONDS: u64 = 30;

/// A place in a container that may hold an action.
struct Slot {
    pointer: &'static str,
    is_hook: bool,
    /// Later containers wait for it.
    blocks_start: bool,
    name: &'static str,
}

const SLOTS: [Slot; 5] = [
    Slot { pointer: "/readinessProbe", is_hook: false, blocks_start: false, name: "readyz" },
    Slot { pointer: "/livenessProbe", is_hook: false, blocks_start: false, name: "livez" },
    Slot { pointer: "/startupProbe", is_hook: false, blocks_start: true, name: "startupz" },
    Slot { pointer: "/lifecycle/preStop", is_hook: true, blocks_start: false, name: "prestopz" },
    Slot { pointer: "/lifecycle/postStart", is_hook: true, blocks_start: true, name: "poststartz" },
];

impl Slot {
    fn path(&self, container: &Named) -> String {
        format!("/app-{}/{}/{}", if self.is_hook { "lifecycle" } else { "health" }, container.name(), self.name)
    }

    fn set_action(&self, container: &mut Named, action: Value) {
        if let (Some(handler), Value::Object(action)) = (container.object_mut(self.pointer), action) {
            handler.retain(|field, _| !ACTIONS.contains(&field.as_str()));
            handler.extend(action);
        }
    }
}

/// The pod does not hold the proxy yet. Unless that `starts_first`, init containers must start without it.
pub(crate) fn rewrite(pod: &mut Pod, proxy: &mut Named, status_port: u16, starts_first: bool) {
    // A hook has no timeout of its own, and may use all of the pod's time to stop.
    let grace = pod.spec.rest.get("terminationGracePeriodSeconds").and_then(Value::as_u64);
    let grace = grace.unwrap_or(DEFAULT_GRACE_SECONDS);
    let before_proxy = if starts_first { 0 } else { pod.spec.init_containers.len() };
    let mut probes = Probes::new();
    for (index, container) in pod.containers_mut().enumerate() {
        for slot in SLOTS.iter().filter(|slot| !(slot.blocks_start && index < before_proxy)) {
            let handler = container.get(slot.pointer);
            let Some(action) = action(handler, container).filter(|action| action.port() != status_port) else {
                continue;
            };
            let timeout = if slot.is_hook { grace } else { handler["timeoutSeconds"].as_u64().unwrap_or_default() };
            let (path, timeout_seconds) = (slot.path(container), timeout.max(1).try_into().unwrap_or(u32::MAX));
            probes.insert(path.clone(), Probe { action, timeout_seconds });
            let through_agent = Map::from_iter([("httpGet".into(), to_json(HttpGet { path, port: status_port }))]);
            slot.set_action(container, through_agent.into());
        }
    }
    if !probes.is_empty() {
        proxy.put("env", Variable::new(VARIABLE, to_json(probes)));
    }
}

/// The action with its port as a number, if it is one that the kubelet aims at this pod.
fn action(handler: &Value, container: &Named) -> Option<Action> {
    let (kind, written) = ACTIONS.into_iter().find_map(|kind| Some((kind, handler[kind].as_object()?)))?;
    let mut fields = written.clone();
    fields.retain(|_, value| !value.is_null() && value != "");
    if fields.contains_key("host") {
        return None;
    }
    if let Some(name) = fields.get("port").filter(|port| port.is_string()) {
        let declared = container.list("/ports").iter().find(|port| port["name"] == *name)?;
        fields.insert("port".into(), declared["containerPort"].clone());
    }
    serde_json::from_value(Map::from_iter([(kind.into(), fields.into())]).into()).ok()
}

/// Undoes [`rewrite`].
pub(crate) fn restore(pod: &mut Pod, proxy: &Named) {
    let probes: Probes = proxy.variable(VARIABLE).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    for container in pod.containers_mut() {
        for slot in &SLOTS {
            let path = slot.path(container);
            if let Some(probe) = probes.get(&path).filter(|_| container.get(slot.pointer)["httpGet"]["path"] == path) {
                slot.set_action(container, to_json(&probe.action));
            }
        }
    }
}
