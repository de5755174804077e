//! What can be said of injection without a pod to inject.

use lateen_api::Labels;
use lateen_api::mesh::ProxyConfig;
use lateen_handoff::proxy_config::{ANNOTATION, STATUS_PORT_ANNOTATION};

use crate::annotations::{Annotations, quantity};
use crate::proxy::{DATA_PLANE, DataPlane, Program};
use crate::{Injector, Refusal, capture, proxy};

impl Injector {
    pub fn injects_namespaces_by_default(&self) -> bool {
        self.values.sidecar_injector_webhook.enable_namespaces_by_default
    }

    /// Those of the native proxy and of Envoy.
    pub fn images(&self) -> Vec<String> {
        let image = |program| proxy::image(program, &mut Annotations::new(Labels::new()), &self.values).ok();
        [Program::Native, Program::Envoy].into_iter().filter_map(image).collect()
    }

    /// `choices` are a pod's labels and annotations, then its namespace's.
    pub fn chooses_native<'a>(&self, choices: impl IntoIterator<Item = &'a Labels>) -> bool {
        let written = choices.into_iter().find_map(|keys| keys.get(DATA_PLANE)?.parse().ok());
        written.unwrap_or(self.values.global.proxy.data_plane) == DataPlane::Native
    }

    /// Why a pod with this annotation would be refused.
    pub fn check_annotation(&self, key: &str, value: &str) -> Result<(), Refusal> {
        let annotations = &mut Annotations::new([(key.into(), value.into())].into());
        self.traffic.of_pod(annotations)?;
        capture::mode(annotations, self.mesh.settings.default_config.interception_mode)?;
        annotations.number::<u16>(STATUS_PORT_ANNOTATION, "a port")?;
        annotations.switch("prometheus.istio.io/merge-metrics")?;
        annotations.read_with(ANNOTATION, |text| ProxyConfig::parse(text.as_bytes()))?;
        for name in ["initialDelaySeconds", "periodSeconds", "failureThreshold"] {
            annotations.number::<u32>(&format!("readiness.status.sidecar.istio.io/{name}"), "a whole number")?;
        }
        for name in ["CPU", "CPULimit", "Memory", "MemoryLimit"] {
            annotations.read_with(&format!("sidecar.istio.io/proxy{name}"), |text| quantity(text).map(drop))?;
        }
        Ok(())
    }
}
