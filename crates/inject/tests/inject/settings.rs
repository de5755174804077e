//! Where settings come from, and which wins.

use lateen_inject::Injector;
use serde_json::json;

use crate::case::{Case, yaml};

const CONFIG: &str = "proxy.istio.io/config";

#[test]
fn each_layer_of_the_proxy_config_goes_over_the_one_before() {
    let variables =
        |names: &str, value: &str| names.chars().map(|name| format!("{name}: {value}")).collect::<Vec<_>>().join(", ");
    let spec =
        |selector: &str, names, value| format!("{{{selector} environmentVariables: {{{}}}}}", variables(names, value));
    let in_shop =
        |name, year| format!("{{name: {name}, namespace: shop, creationTimestamp: '{year}-01-01T00:00:00Z'}}");
    let selecting = |app| format!("selector: {{matchLabels: {{app: {app}}}}}, concurrency: 3,");
    let injected = Case::new()
        .mesh(&format!("{{rootNamespace: root, defaultConfig: {{proxyMetadata: {{{}}}}}}}", variables("ABCDE", "mesh")))
        .proxy_config("{name: a, namespace: root}", &spec("", "BCDE", "root"))
        .proxy_config("{name: b, namespace: root}", &spec(&selecting("web"), "A", "elsewhere"))
        .proxy_config(&in_shop("a", 2025), &spec("", "ABCDE", "younger"))
        .proxy_config(&in_shop("b", 2024), &spec("", "CDE", "namespace"))
        .annotated(CONFIG, &format!("{{concurrency: 1, proxy_metadata: {{{}}}}}", variables("DE", "pod")))
        .proxy_config(&in_shop("c", 2020), &spec(&selecting("other"), "E", "other"))
        .proxy_config(&in_shop("d", 2025), &spec(&selecting("web"), "E", "selected"))
        .injected();
    let values = ["A", "B", "C", "D", "E"].map(|name| injected.variable(name).unwrap());
    assert_eq!(values, ["mesh", "root", "namespace", "pod", "selected"]);
    assert!(injected.arguments("istio-proxy").contains(" --workers=3"));
    assert_eq!(injected.container("istio-init")["env"][4], yaml("{name: E, value: selected}"));
}

#[test]
fn the_pod_chooses_its_proxy_before_its_namespace_before_the_mesh() {
    let image = |case: &Case| case.injected().proxy()["image"].clone();
    let case = Case::new().values("global: {hub: hub, tag: 1.5, proxy: {dataPlane: envoy}}");
    assert_eq!(image(&case), "hub/lateen-envoy:1.5");
    let case = case.namespace("{istio-injection: enabled, lateen.mesh/proxy: native}");
    assert_eq!(image(&case), "hub/lateen:1.5");
    let case = case.annotated("lateen.mesh/proxy", "envoy");
    assert_eq!(image(&case), "hub/lateen-envoy:1.5");
    let injected = case
        .annotated("sidecar.istio.io/logLevel", "debug")
        .annotated("sidecar.istio.io/agentLogLevel", "default:warn")
        .injected();
    let levels = "--log-level=warn --proxy-log-level=debug --proxy-component-log-level=misc:error";
    assert_eq!(
        injected.arguments("istio-proxy"),
        format!("agent sidecar --domain=$(POD_NAMESPACE).svc.cluster.local {levels}")
    );
}

#[test]
fn a_revision_is_recorded_and_a_tag_is_kept() {
    let case = Case::new().with("metadata: {labels: {istio.io/rev: stable}}");
    let injected = case
        .values("{revision: v2, global: {istioNamespace: mesh, imagePullSecrets: [pull], network: east}}")
        .injected();
    let labels = &injected.pod["metadata"]["labels"];
    assert_eq!([&labels["istio.io/rev"], &labels["topology.istio.io/network"]], ["stable", "east"]);
    assert_eq!(injected.annotation("istio.io/rev"), Some("v2"));
    let status = yaml(injected.annotation("sidecar.istio.io/status").unwrap());
    assert_eq!((&status["revision"], &status["imagePullSecrets"]), (&json!("v2"), &json!(["pull"])));
    assert_eq!(injected.variable("PROXY_CONFIG"), Some(r#"{"discoveryAddress":"istiod-v2.mesh.svc:15012"}"#));
}

#[test]
fn annotations_replace_the_mesh_s_traffic_and_resources() {
    let injected = Case::new()
        .values(
            "global: {proxy: {excludeOutboundPorts: 25, excludeIPRanges: 10.0.0.0/8, resources: {limits: {cpu: 1}}}}",
        )
        .annotated("traffic.sidecar.istio.io/excludeOutboundIPRanges", "")
        .annotated("traffic.sidecar.istio.io/excludeInboundPorts", " 22, 23")
        .annotated("traffic.sidecar.istio.io/excludeInterfaces", "veth+")
        .annotated("status.sidecar.istio.io/port", "123")
        .annotated("sidecar.istio.io/proxyCPU", "4")
        .injected();
    assert!(injected.arguments("istio-init").ends_with(" -i=* -b=* -d=15090,15021,123,22,23 -o=25 -c=veth+"));
    assert_eq!(injected.proxy()["resources"], yaml("requests: {cpu: '4'}"));
    assert_eq!(injected.annotation("prometheus.io/port"), Some("123"));
}

#[test]
fn what_has_no_effect_draws_a_warning() {
    let injected = Case::new()
        .annotated("sidecar.istio.io/proxyCpu", "1")
        .annotated("sidecar.istio.io/bootstrapOverride", "extra")
        .annotated("sidecar.istio.io/agentLogLevel", "xds:debug")
        .annotated(CONFIG, "{tracing: {datadog: {}}, concurency: 2}")
        .with("spec: {securityContext: {runAsUser: 1337}}")
        .injected();
    insta::assert_snapshot!(injected.warnings.join("\n"));
}

#[test]
fn bad_settings_are_named() {
    for (values, mesh, expected) in [
        ("global: {proxy: {dataPlane: nginx}}", "", "global.proxy.dataPlane: unknown variant `nginx`"),
        (
            "global: {proxy: {includeIPRanges: all}}",
            "",
            "global.proxy.includeIPRanges: \"all\" is not an address range",
        ),
        ("global: {proxy: {logLevel: loud}}", "", "global.proxy.logLevel"),
        ("sidecarInjectorWebhook: {defaultTemplates: [mine]}", "", "there is no template \"mine\""),
        ("sidecarInjectorWebhook: {patches: {sidecar: {}}}", "", "has the name of a built-in template"),
        ("", "defaultConfig: {statusPort: high}", "the mesh's settings: defaultConfig.statusPort"),
    ] {
        let error = Injector::new(values, mesh).err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
    }
    assert!(Injector::new("{pilot: {cni: {}}, global: {hub: null, proxy: {tracer: none}}}", "").is_ok());
}

#[test]
fn with_the_cni_plugin_no_container_has_privileges() {
    const CNI: &str = "pilot: {cni: {enabled: true}}";
    let early = || Case::new().with("{spec: {initContainers: [{name: early, image: app}]}}");
    let (plain, injected) = (early().injected(), early().values(CNI).injected());
    assert_eq!(injected.layout(), "istio-validation istio-proxy early | app");
    assert_eq!(injected.arguments("istio-validation"), format!("{} --run-validation", plain.arguments("istio-init")));
    let security = &injected.container("istio-validation")["securityContext"];
    assert_eq!([&security["runAsUser"], &security["capabilities"]], [&json!(1337), &json!({"drop": ["ALL"]})]);
    assert_eq!(plain.again().values(CNI).injected().pod, injected.pod);

    let classic = early().values(CNI).annotated("sidecar.istio.io/nativeSidecar", "false");
    assert_eq!(classic.injected().layout(), "istio-validation early | app istio-proxy");
}
