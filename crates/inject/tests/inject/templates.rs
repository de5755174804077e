//! What each template adds.

use serde_json::json;

use crate::case::{Case, yaml};

const TEMPLATES: &str = "inject.istio.io/templates";
const NATIVE_SIDECAR: &str = "sidecar.istio.io/nativeSidecar";

#[test]
fn sidecar() {
    let injected = Case::new().values("global: {tag: test}").with("spec: {unheardOf: [1]}").injected();
    assert_eq!(injected.warnings, [""; 0]);
    insta::assert_snapshot!(format!("{:#}", injected.pod));
}

#[test]
fn init_containers_follow_a_native_sidecar_and_precede_a_classic_one() {
    let case = || Case::new().with("spec: {initContainers: [{name: migrate}]}");
    assert_eq!(case().injected().layout(), "istio-init istio-proxy migrate | app");
    let classic = case().annotated(NATIVE_SIDECAR, "false");
    assert_eq!(classic.injected().layout(), "migrate istio-init | app istio-proxy");
    let holding = classic.annotated("proxy.istio.io/config", "holdApplicationUntilProxyStarts: true").injected();
    assert_eq!(holding.layout(), "migrate istio-init | istio-proxy app");
    assert_eq!(holding.proxy()["lifecycle"], yaml("postStart: {exec: {command: [lateen, agent, wait, --port=15020]}}"));
    let alone = Case::new().with("spec: {containers: [{name: istio-proxy, image: auto}]}");
    assert_eq!(alone.injected().layout(), "istio-init | istio-proxy");
}

#[test]
fn a_gateway_captures_nothing_and_may_use_low_ports() {
    let case =
        Case::new().with("spec: {containers: [{name: istio-proxy, image: auto}]}").annotated(TEMPLATES, "gateway");
    let injected = case.injected();
    assert_eq!(injected.layout(), "| istio-proxy");
    assert!(injected.arguments("istio-proxy").starts_with("proxy --role=gateway "));
    assert_eq!(injected.proxy()["resources"], json!({}));
    assert_eq!(injected.pod["spec"]["securityContext"]["sysctls"][0]["name"], "net.ipv4.ip_unprivileged_port_start");
    assert!(injected.pod["metadata"]["labels"].get("security.istio.io/tlsMode").is_none());
    assert!(
        case.annotated("lateen.mesh/proxy", "envoy").injected().arguments("istio-proxy").starts_with("agent router ")
    );
}

#[test]
fn a_grpc_application_shares_the_agent_s_files() {
    let injected =
        Case::new().values("global: {tag: t, proxy: {dataPlane: envoy}}").annotated(TEMPLATES, "grpc-agent").injected();
    assert_eq!(injected.layout(), "istio-proxy | app");
    assert_eq!(
        (&injected.proxy()["image"], injected.variable("DISABLE_ENVOY")),
        (&json!("localhost/lateen:t"), Some("true"))
    );
    let app = injected.container("app");
    assert_eq!(app["env"][0], yaml("{name: GRPC_XDS_BOOTSTRAP, value: /etc/istio/proxy/grpc-bootstrap.json}"));
    assert_eq!([0, 1].map(|index| &app["volumeMounts"][index]["name"]), ["istio-envoy", "istio-data"]);
}

#[test]
fn a_simple_grpc_application_gets_only_a_bootstrap() {
    let injected = Case::new().values("revision: canary").annotated(TEMPLATES, "grpc-simple").injected();
    assert_eq!(injected.layout(), "| app");
    let bootstrap = yaml(injected.container("app")["env"][2]["value"].as_str().unwrap());
    assert_eq!(bootstrap["xds_servers"][0]["server_uri"], "dns:///istiod-canary.istio-system.svc:15010");
    assert_eq!(bootstrap["node"]["id"], "sidecar~$(LATEEN_POD_IP)~$(LATEEN_POD_NAME).shop~shop.svc.cluster.local");
}

#[test]
fn interception_modes() {
    let mode = |mode| Case::new().annotated("sidecar.istio.io/interceptionMode", mode);
    assert_eq!(mode("NONE").injected().layout(), "istio-proxy | app");
    let transparent =
        mode("TPROXY").container("{name: istio-proxy, image: auto, securityContext: {runAsUser: 7}}").injected();
    let security = &transparent.proxy()["securityContext"];
    assert_eq!((&security["runAsUser"], &security["capabilities"]["add"]), (&json!(0), &json!(["NET_ADMIN"])));
    assert!(transparent.arguments("istio-init").contains("-u=1337 -g=1337 -m=TPROXY"));
}

#[test]
fn the_workload_is_told_from_the_pod_s_controller() {
    for (kind, name, labels, expected) in [
        ("ReplicaSet", "web-5d8f", "pod-template-hash: 5d8f", "apps/v1/namespaces/shop/deployments/web"),
        ("ReplicaSet", "web-5d8f", "", "x/v1/namespaces/shop/replicasets/web-5d8f"),
        ("Job", "report-29100000", "", "batch/v1/namespaces/shop/cronjobs/report"),
        ("Job", "report-2", "", "x/v1/namespaces/shop/jobs/report-2"),
    ] {
        let owner = format!("{{apiVersion: x/v1, kind: {kind}, name: {name}, controller: true}}");
        let case = Case::new()
            .with(&format!("metadata: {{generateName: a-, labels: {{{labels}}}, ownerReferences: [{owner}]}}"));
        assert_eq!(case.injected().variable("ISTIO_META_OWNER").unwrap(), format!("kubernetes://apis/{expected}"));
    }
    let long = Case::new().with(&format!("metadata: {{name: {}-b, labels: null}}", "a".repeat(62))).injected();
    assert_eq!(long.pod["metadata"]["labels"]["service.istio.io/canonical-name"], "a".repeat(62));
}
