//! Telling a proxyless gRPC application where its control plane is.

use serde_json::json;

use crate::container::Variable;
use crate::pod::Pod;
use crate::values::Values;
use crate::volumes::{DATA, RUNTIME};

/// The application reads the bootstrap and the certificates that the agent writes. The pod does not hold that yet.
pub(crate) fn share_agent(pod: &mut Pod) {
    let bootstrap = format!("{}/grpc-bootstrap.json", RUNTIME.mount_path);
    for container in &mut pod.spec.containers {
        for (name, value) in
            [("GRPC_XDS_BOOTSTRAP", bootstrap.as_str()), ("GRPC_XDS_EXPERIMENTAL_SECURITY_SUPPORT", "true")]
        {
            if container.variable(name).is_none() {
                container.put("env", Variable::new(name, value));
            }
        }
        container.put("volumeMounts", RUNTIME);
        container.put("volumeMounts", DATA);
    }
}

/// The kubelet fills in the pod's name and address, so no container has to write a file.
pub(crate) fn bootstrap_in_plaintext(pod: &mut Pod, namespace: &str, values: &Values) {
    let (global, service) = (&values.global, crate::for_revision("istiod", &values.revision));
    let bootstrap = json!({
        "xds_servers": [{
            "server_uri": format!("dns:///{service}.{}.svc:15010", global.istio_namespace),
            "channel_creds": [{"type": "insecure"}],
            "server_features": ["xds_v3"],
        }],
        "node": {
            "id": format!("sidecar~$(LATEEN_POD_IP)~$(LATEEN_POD_NAME).{namespace}~{namespace}.svc.{}", global.proxy.cluster_domain),
            "metadata": {"GENERATOR": "grpc", "NAMESPACE": namespace},
        },
        "server_listener_resource_name_template": "xds.istio.io/grpc/lds/inbound/%s",
    });
    for container in &mut pod.spec.containers {
        container.put("env", Variable::field("LATEEN_POD_IP", "status.podIP"));
        container.put("env", Variable::field("LATEEN_POD_NAME", "metadata.name"));
        container.put("env", Variable::new("GRPC_XDS_BOOTSTRAP_CONFIG", &bootstrap));
    }
}
