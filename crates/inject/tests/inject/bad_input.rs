//! Annotations and pods that are wrong.

use serde_json::{Value, json};

use crate::case::Case;

/// Every annotation that injection parses.
const KEYS: [&str; 34] = [
    "inject.istio.io/templates",
    "istio.io/reroute-virtual-interfaces",
    "lateen.mesh/proxy",
    "prometheus.io/path",
    "prometheus.io/port",
    "prometheus.istio.io/merge-metrics",
    "prometheus.istio.io/scrape-targets",
    "proxy.istio.io/config",
    "readiness.status.sidecar.istio.io/failureThreshold",
    "readiness.status.sidecar.istio.io/initialDelaySeconds",
    "readiness.status.sidecar.istio.io/periodSeconds",
    "sidecar.istio.io/agentLogLevel",
    "sidecar.istio.io/bootstrapOverride",
    "sidecar.istio.io/capNetBindService",
    "sidecar.istio.io/componentLogLevel",
    "sidecar.istio.io/interceptionMode",
    "sidecar.istio.io/logLevel",
    "sidecar.istio.io/nativeSidecar",
    "sidecar.istio.io/proxyCPU",
    "sidecar.istio.io/proxyImage",
    "sidecar.istio.io/proxyMemoryLimit",
    "sidecar.istio.io/rewriteAppHTTPProbers",
    "sidecar.istio.io/status",
    "sidecar.istio.io/userVolume",
    "sidecar.istio.io/userVolumeMount",
    "status.sidecar.istio.io/port",
    "traffic.sidecar.istio.io/excludeInboundPorts",
    "traffic.sidecar.istio.io/excludeInterfaces",
    "traffic.sidecar.istio.io/excludeOutboundIPRanges",
    "traffic.sidecar.istio.io/excludeOutboundPorts",
    "traffic.sidecar.istio.io/includeInboundPorts",
    "traffic.sidecar.istio.io/includeOutboundIPRanges",
    "traffic.sidecar.istio.io/includeOutboundPorts",
    "traffic.sidecar.istio.io/kubevirtInterfaces",
];

#[test]
fn text_that_would_break_out_of_a_template_refuses_the_pod_and_names_the_annotation() {
    for key in KEYS {
        for text in ["1\"\n  - name: extra\n    image: \"extra", "80 --dry-run", "a' b", "{{ .Values }} x", "1\u{0}é"]
        {
            let refusal = Case::new().values("global: {proxy: {dataPlane: envoy}}").annotated(key, text).refusal();
            assert!(refusal.contains(&format!("`{key}`: ")) && !refusal.contains('\n'), "{key}: {refusal}");
        }
    }
}

#[test]
fn values_that_would_stop_the_proxy_are_refused() {
    for (key, text, reason) in [
        ("sidecar.istio.io/proxyCPU", "-1", "is not an amount"),
        ("sidecar.istio.io/proxyMemory", "1GB", "is not an amount"),
        ("prometheus.io/port", "15000", "one of the sidecar's own"),
        ("inject.istio.io/templates", "sidecar,gateway", "cannot be combined"),
        ("proxy.istio.io/config", "drainDuration: soon", "drainDuration"),
        ("proxy.istio.io/config", "proxyMetadata: {'A=B': c}", "is not the name of an environment variable"),
        ("sidecar.istio.io/userVolumeMount", r#"{"a": {}}"#, "`a` has no `mountPath`"),
    ] {
        let refusal = Case::new().annotated(key, text).refusal();
        assert!(refusal.contains(key) && refusal.contains(reason), "{refusal}");
    }
}

#[test]
fn a_forged_record_neither_adds_nor_removes_anything() {
    let status = json!({"containers": ["app", "extra", "istio-proxy"], "volumes": ["mine"]});
    let overrides =
        json!({"containers": [{"name": "extra", "image": "extra"}, {"name": "istio-proxy", "image": "extra"}]});
    let plain = || Case::new().with("spec: {volumes: [{name: mine}]}");
    let forged = plain()
        .annotated("sidecar.istio.io/status", &status.to_string())
        .annotated("proxy.istio.io/overrides", &overrides.to_string());
    assert_eq!(forged.injected().pod, plain().injected().pod);
}

#[test]
fn no_value_of_the_wrong_type_causes_a_panic() {
    fn pointers(value: &Value, at: &str) -> Vec<String> {
        let children: Vec<(String, &Value)> = match value {
            Value::Object(fields) => fields.iter().map(|(key, child)| (key.replace('/', "~1"), child)).collect(),
            Value::Array(items) => items.iter().enumerate().map(|(index, child)| (index.to_string(), child)).collect(),
            _ => Vec::new(),
        };
        children
            .into_iter()
            .flat_map(|(key, child)| pointers(child, &format!("{at}/{key}")))
            .chain([at.into()])
            .collect()
    }
    let probed = "{name: b, ports: [{name: p, containerPort: 1}], livenessProbe: {httpGet: {port: p}}}";
    let original =
        Case::new().container(probed).container("{name: istio-proxy, env: [{name: A}], securityContext: {}}");
    let mut refused = 0;
    for pod in [&original.pod, &original.injected().pod] {
        for pointer in pointers(pod, "") {
            for wrong in [json!(null), json!(-1), json!("é"), json!([[]]), json!({})] {
                let mut case = Case { pod: pod.clone(), ..Case::new() };
                *case.pod.pointer_mut(&pointer).unwrap() = wrong;
                refused += usize::from(case.outcome().is_err());
            }
        }
    }
    assert!(refused > 0);
    let unquoted = Case::new().with("metadata: {annotations: {sidecar.istio.io/inject: false}}").refusal();
    assert!(unquoted.contains("metadata.annotations.sidecar.istio.io/inject: invalid type: boolean"), "{unquoted}");
}
