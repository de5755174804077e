//! The application's probes and metrics.

use serde_json::json;

use crate::case::{Case, yaml};

const PROBES: &str = "ISTIO_KUBE_APP_PROBERS";
const SCRAPE: &str = "ISTIO_PROMETHEUS_ANNOTATIONS";

fn probed() -> Case {
    Case::new().with(
        "spec:
          terminationGracePeriodSeconds: 90
          initContainers: [{name: log, restartPolicy: Always, startupProbe: {grpc: {port: 9, service: ''}}}]
          containers:
          - name: app
            ports: [{name: web, containerPort: 8443}]
            readinessProbe: {httpGet: {port: web, path: /up, scheme: HTTPS}, timeoutSeconds: 4, periodSeconds: 2}
            livenessProbe: {exec: {command: [alive]}}
            startupProbe: {tcpSocket: {host: database, port: 5432}}
            lifecycle: {preStop: {httpGet: {port: 81}}}",
    )
}

#[test]
fn probes_of_the_pod_go_through_the_agent() {
    let (case, injected) = (probed(), probed().injected());
    let expected = "
        /app-health/app/readyz: {httpGet: {port: 8443, path: /up, scheme: HTTPS}, timeoutSeconds: 4}
        /app-health/log/startupz: {grpc: {port: 9}, timeoutSeconds: 1}
        /app-lifecycle/app/prestopz: {httpGet: {port: 81, path: /, scheme: HTTP}, timeoutSeconds: 90}";
    assert_eq!(yaml(injected.variable(PROBES).unwrap()), yaml(expected));
    let (app, written) = (injected.container("app"), &case.pod["spec"]["containers"][0]);
    let rewritten = "{httpGet: {path: /app-health/app/readyz, port: 15020}, timeoutSeconds: 4, periodSeconds: 2}";
    assert_eq!(app["readinessProbe"], yaml(rewritten));
    assert!(["livenessProbe", "startupProbe"].iter().all(|probe| app[probe] == written[probe]));
}

#[test]
fn nothing_waits_for_an_agent_that_is_not_there() {
    let classic = probed().annotated("sidecar.istio.io/nativeSidecar", "false").injected();
    assert!(classic.container("log")["startupProbe"]["grpc"].is_object());
    for (key, value) in [("sidecar.istio.io/rewriteAppHTTPProbers", "false"), ("status.sidecar.istio.io/port", "0")] {
        let case = probed().annotated(key, value);
        let injected = case.injected();
        assert_eq!((injected.container("app"), injected.variable(PROBES)), (&case.pod["spec"]["containers"][0], None));
    }
}

#[test]
fn a_container_without_a_hook_is_stopped_after_its_callers_have_left() {
    let case = || probed().container("{name: plain}").container("{name: other, lifecycle: {postStart: {sleep: {}}}}");
    let (held, hook) = (case().injected(), yaml("{httpGet: {path: /app-lifecycle/quiet, port: 15020}}"));
    let hooks = ["app", "log", "plain", "other"].map(|name| held.container(name)["lifecycle"]["preStop"] == hook);
    assert_eq!(hooks, [false, false, true, true]);

    let released = held.again().annotated("lateen.mesh/stop-after-callers", "false").injected();
    assert_eq!(*released.container("plain"), yaml("{name: plain}"));
    assert_eq!(released.container("other")["lifecycle"], yaml("{postStart: {sleep: {}}}"));
}

#[test]
fn prometheus_is_sent_to_the_agent_and_the_agent_to_the_application() {
    let injected = Case::new().annotated("prometheus.io/port", "9090").annotated("prometheus_io_path", "/m").injected();
    assert_eq!(yaml(injected.variable(SCRAPE).unwrap()), json!({"scrape": "", "port": "9090", "path": "/m"}));
    let annotations =
        ["prometheus.io/port", "prometheus.io/path", "prometheus_io_path"].map(|key| injected.annotation(key));
    assert_eq!(annotations, [Some("15020"), Some("/stats/prometheus"), None]);

    let several = Case::new().annotated("prometheus.istio.io/scrape-targets", "80, 81:/b").injected();
    assert_eq!(
        yaml(several.variable(SCRAPE).unwrap())["targets"],
        yaml("[{port: '80', path: ''}, {port: '81', path: /b}]")
    );
    assert_eq!(several.warnings, [""; 0]);
}

#[test]
fn merging_can_be_turned_off() {
    let case = || Case::new().annotated("prometheus.io/port", "9090");
    for case in [
        case().annotated("prometheus.io/scrape", "false"),
        case().annotated("prometheus.istio.io/merge-metrics", "false"),
        case().mesh("enablePrometheusMerge: false"),
    ] {
        let injected = case.injected();
        assert_eq!((injected.annotation("prometheus.io/port"), injected.variable(SCRAPE)), (Some("9090"), None));
    }
}
