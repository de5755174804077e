//! A pod's own `istio-proxy`, the mesh's patches, and injecting again with other settings.

use serde_json::{Value, json};

use crate::case::{Case, yaml};

const OVERRIDE: &str = "
    name: istio-proxy
    image: auto
    imagePullPolicy: Always
    env: [{name: INSTANCE_IP, value: 10.0.0.1}]
    lifecycle: {preStop: {sleep: {seconds: 5}}}
    resources: {requests: {cpu: 5m}}
    securityContext: {runAsUser: 1234}";

#[test]
fn the_pod_s_own_proxy_container_goes_over_the_injected_one() {
    let injected = Case::new().values("global: {tag: t, imagePullPolicy: Never}").container(OVERRIDE).injected();
    let proxy = injected.proxy();
    assert_eq!(injected.layout(), "istio-init istio-proxy | app");
    assert_eq!([&proxy["image"], &proxy["imagePullPolicy"]], ["localhost/lateen:t", "Never"]);
    assert_eq!(proxy["env"][2], yaml("{name: INSTANCE_IP, value: 10.0.0.1}"));
    assert_eq!(proxy["lifecycle"], yaml("preStop: {sleep: {seconds: 5}}"));
    assert_eq!(proxy["resources"]["requests"], yaml("{cpu: 5m, memory: 128Mi}"));
    assert!(injected.arguments("istio-init").contains(" -u=1234 -g=1234 "));
}

#[test]
fn an_override_that_cannot_work_says_so() {
    let hook = "{name: istio-proxy, image: auto, lifecycle: {preStop: {exec: {command: [sleep, '9']}}}}";
    assert_eq!(
        Case::new().container(hook).injected().warnings,
        ["`istio-proxy` runs \"sleep\", which lateen's images do not have"]
    );
    let root = "{name: istio-proxy, image: auto, securityContext: {runAsUser: 0, runAsGroup: 0}}";
    assert!(Case::new().container(root).refusal().contains("its own connections would be captured"));
}

#[test]
fn patches_go_over_the_template_and_under_the_pod_s_override() {
    let values = "
        sidecarInjectorWebhook:
          defaultTemplates: [sidecar, extra]
          patches:
            extra:
              metadata: {annotations: {sidecar.istio.io/logLevel: debug}}
              spec:
                containers:
                - {name: istio-proxy, startupProbe: null, resources: {requests: {cpu: 1m, memory: 1Mi}}}
                - {name: app, env: [{name: MESH, value: 'on'}]}
                - {name: helper, image: helper}
                volumes: [{name: istio-data, hostPath: {path: /data}}]";
    let injected = Case::new().values(values).container(OVERRIDE).injected();
    assert_eq!(injected.layout(), "istio-init istio-proxy | app helper");
    assert_eq!(injected.proxy()["resources"]["requests"], yaml("{cpu: 5m, memory: 1Mi}"));
    assert!(injected.proxy().get("startupProbe").is_none());
    assert!(injected.arguments("istio-proxy").ends_with("--log-level=debug"));
    let hook = "lifecycle: {preStop: {httpGet: {path: /app-lifecycle/quiet, port: 15020}}}";
    let expected = format!("{{name: app, image: app, env: [{{name: MESH, value: 'on'}}], {hook}}}");
    assert_eq!(*injected.container("app"), yaml(&expected));
    assert_eq!(*injected.volume("istio-data"), yaml("{name: istio-data, hostPath: {path: /data}}"));
    let plain = Case::new().values(values).annotated("inject.istio.io/templates", "sidecar, sidecar").injected();
    assert_eq!(plain.layout(), "istio-init istio-proxy | app");
}

#[test]
fn user_volumes_come_as_a_map_or_a_list() {
    let injected = Case::new()
        .annotated("sidecar.istio.io/userVolume", r#"[{"name": "certs", "secret": {"secretName": "mine"}}]"#)
        .annotated("sidecar.istio.io/userVolumeMount", r#"{"certs": {"mountPath": "/etc/mine"}}"#)
        .injected();
    assert_eq!(injected.volume("certs")["secret"]["secretName"], "mine");
    assert!(
        injected.proxy()["volumeMounts"].as_array().unwrap().contains(&yaml("{name: certs, mountPath: /etc/mine}"))
    );
}

#[test]
fn injecting_with_new_settings_leaves_nothing_of_the_old() {
    let case = || {
        let app = "{name: app, livenessProbe: {tcpSocket: {port: 80}}}";
        Case::new()
            .with(&format!("spec: {{containers: [{app}]}}"))
            .container(OVERRIDE)
            .annotated("prometheus.io/port", "9090")
    };
    let old = case()
        .values("{revision: old, global: {tag: old, proxy: {dataPlane: envoy, nativeSidecar: false, statusPort: 99}}}");
    assert_eq!(old.injected().again().injected().pod, case().injected().pod);
}

#[test]
fn a_pod_that_istio_injected_is_taken_over() {
    let status =
        json!({"initContainers": ["istio-validation"], "containers": ["istio-proxy"], "volumes": ["gone", "shared"]});
    let probes = json!({"/app-health/app/livez": {"httpGet": {"port": 80}}});
    let injected = Case::new()
        .with(
            "spec:
              initContainers: [{name: istio-validation, image: proxyv2}]
              volumes: [{name: gone}, {name: shared}]
              containers:
              - name: app
                volumeMounts: [{name: shared, mountPath: /shared}]
                livenessProbe: {httpGet: {path: /app-health/app/livez, port: 15020}}",
        )
        .container(
            &json!({"name": "istio-proxy", "env": [{"name": "ISTIO_KUBE_APP_PROBERS", "value": probes.to_string()}]})
                .to_string(),
        )
        .annotated("sidecar.istio.io/status", &status.to_string())
        .injected();
    assert_eq!(injected.layout(), "istio-init istio-proxy | app");
    assert_eq!([injected.volume("gone"), injected.volume("shared")].map(Value::is_null), [true, false]);
    assert_eq!(
        yaml(injected.variable("ISTIO_KUBE_APP_PROBERS").unwrap())["/app-health/app/livez"]["httpGet"]["port"],
        80
    );
}
