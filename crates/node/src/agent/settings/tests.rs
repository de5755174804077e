use std::fs;

use serde_json::json;

use super::*;

fn read(folder: &Path, variables: &[(&str, &str)]) -> Result<Settings> {
    let base = [
        ("POD_NAME", "web-1"),
        ("POD_NAMESPACE", "shop"),
        ("INSTANCE_IP", "10.0.0.1"),
        ("LATEEN_POD_INFO", folder.to_str().unwrap()),
    ];
    let flags = Flags { mesh_config: Some(folder.join("mesh")), ..Flags::default() };
    Settings::read(flags, base.iter().chain(variables).copied().collect())
}

#[test]
fn the_node_describes_the_pod_and_its_merged_configuration() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("mesh", "---\ndefaultConfig:\n  status_port: 1\n  proxyMetadata: {SECRET_TTL: 90s, ISTIO_META_A: mesh}\n"),
        ("labels", "app=\"web\"\nistio-locality=\"north.a\"\n"),
        ("annotations", r#"proxy.istio.io/config="statusPort: 3\nproxyMetadata:\n  ISTIO_META_B: pod\n""#),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let variables = [
        ("PROXY_CONFIG", "{\"statusPort\": 2,\n\"zipkinAddress\": \"zipkin:1\"}\n"),
        ("ISTIO_META_A", "variable"),
        ("ISTIO_META_NODE_NAME", "n1"),
        ("ISTIO_METAJSON_LABELS", r#"{"tier": "front"}"#),
    ];
    let settings = read(folder.path(), &variables).unwrap();
    assert_eq!((settings.proxy.status_port, settings.certificates.lifetime.as_secs()), (3, 90));
    assert_eq!(settings.warnings, ["the ProxyConfig's field zipkinAddress has no effect"]);
    let (node, metadata) = (&settings.node, &settings.node["metadata"]);
    assert_eq!([&node["id"], &node["cluster"]], ["sidecar~10.0.0.1~web-1.shop~shop.svc.cluster.local", "web.shop"]);
    assert_eq!(node["locality"], json!({"region": "north", "zone": "a"}));
    assert_eq!(["A", "B", "NODE_NAME", "NAMESPACE"].map(|key| &metadata[key]), ["variable", "pod", "n1", "shop"]);
    assert_eq!(metadata["LABELS"], json!({"app": "web", "istio-locality": "north.a", "tier": "front"}));
    assert_eq!(metadata["PROXY_CONFIG"]["statusPort"], 3);
}

#[test]
fn a_bad_value_is_an_error_that_names_it() {
    let folder = tempfile::tempdir().unwrap();
    for (name, value) in [
        ("INSTANCE_IP", "web"),
        ("SECRET_TTL", "-1h"),
        ("SECRET_GRACE_PERIOD_RATIO", "NaN"),
        ("ECC_SIGNATURE_ALGORITHM", "ED25519"),
        ("DISABLE_ENVOY", "yes"),
        ("PROXY_CONFIG", "[1]"),
        ("PROXY_CONFIG", "{"),
        ("ISTIO_METAJSON_X", "{"),
        ("ISTIO_KUBE_APP_PROBERS", r#"{"/quitquitquit": {"tcpSocket": {"port": 1}}}"#),
        ("ISTIO_KUBE_APP_PROBERS", r#"{"/app-health/a/livez": {}}"#),
        ("ISTIO_PROMETHEUS_ANNOTATIONS", r#"{"port": "015000"}"#),
    ] {
        let error = read(folder.path(), &[(name, value)]).err().unwrap();
        assert!(error.to_string().contains(name), "{error}");
    }
}
