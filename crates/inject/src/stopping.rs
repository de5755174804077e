//! Holding back the application's stop signal until its callers have left.
//!
//! Kubernetes signals a pod while it tells the callers. An application that is first closes its connections under
//! requests that are on their way, and no proxy can know whether those have had an effect.

use lateen_handoff::probes::QUIET_PATH;
use serde_json::json;

use crate::container::HttpGet;
use crate::pod::{Named, Pod};

pub(crate) const ANNOTATION: &str = "lateen.mesh/stop-after-callers";

/// The pod does not hold the proxy yet. A container with a hook of its own has made its own arrangements.
pub(crate) fn hold(pod: &mut Pod, status_port: u16) {
    let action = HttpGet { path: QUIET_PATH.into(), port: status_port };
    let hook = Named::new(json!({"lifecycle": {"preStop": {"httpGet": action}}}));
    for container in pod.spec.containers.iter_mut().filter(|it| it.get("/lifecycle/preStop").is_null()) {
        container.merge(&hook);
    }
}

/// Undoes [`hold`].
pub(crate) fn release(pod: &mut Pod) {
    for container in pod.spec.containers.iter_mut().filter(|it| it.get("/lifecycle/preStop/httpGet/path") == QUIET_PATH)
    {
        let Some(hooks) = container.object_mut("/lifecycle") else { continue };
        hooks.remove("preStop");
        if hooks.is_empty() {
            container.remove("lifecycle");
        }
    }
}
