//! What labels say about a pod's proxy.

use lateen_api::kube::Pod;
use lateen_api::{Labels, Meta, Text};

const INJECT: &str = "sidecar.istio.io/inject";
const REVISION: &str = "istio.io/rev";

/// Whether a pod's labels or its namespace's ask for injection. `namespace` is `None` if it is not declared, and
/// then counts as asking, as it does for `lateen up`.
pub fn wants_sidecar(meta: &Meta, pod: &Pod, namespace: Option<&Labels>) -> bool {
    let own = meta.labels.get(INJECT).or(meta.annotations.get(INJECT));
    if pod.host_network || own.is_some_and(|wish| wish == "false") {
        return false;
    }
    let Some(namespace) = namespace else { return true };
    match namespace.get("istio-injection") {
        Some(switch) => switch == "enabled",
        None => {
            meta.labels.get(INJECT).is_some_and(|wish| wish == "true")
                || [&meta.labels, namespace].iter().any(|labels| labels.contains_key(REVISION))
        }
    }
}

/// Whether a pod asks for a gateway's proxy in place of a sidecar.
pub fn is_gateway(meta: &Meta) -> bool {
    let templates = meta.annotations.get("inject.istio.io/templates").map_or("", Text::as_str);
    templates.split(',').any(|name| name.trim() == "gateway")
}
