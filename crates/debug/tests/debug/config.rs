//! `proxy-config`, `authz check` and `proxy-status POD`

use base64::{Engine, prelude::BASE64_STANDARD};
use insta::assert_snapshot;
use lateen_debug::{
    compare::compare,
    config::{self, ClusterFilter, EndpointFilter, Filters, ListenerFilter},
    dump::Dump,
    text::Format::{Json, Short, Yaml},
};
use serde_json::{Value, json};

use crate::{MESH, dumps, json_of, read};

/// What both kinds of proxy show.
fn alike(show: impl Fn(&Dump) -> anyhow::Result<String>) -> String {
    let [envoy, native] = dumps(MESH).map(|dump| show(&dump).unwrap());
    assert_eq!(envoy, native, "\n{envoy}\n{native}");
    native
}

#[test]
fn listeners() {
    let show = |filter: ListenerFilter, verbose| alike(|dump| config::listeners(dump, &filter, verbose, Short));
    let tcp = ListenerFilter { kind: Some("tcp".into()), address: Some("0.0.0.0".into()), port: None };
    let inbound = ListenerFilter { port: Some(15006), ..ListenerFilter::default() };
    assert_snapshot!([show(ListenerFilter::default(), true), show(tcp, false), show(inbound, false)].join("\n"));
}

#[test]
fn routes() {
    let show = |name, verbose| alike(|dump| config::routes(dump, name, verbose, Short));
    assert_snapshot!([show(None, true), show(Some("80"), false)].join("\n"));
}

#[test]
fn clusters() {
    let show = |filter: ClusterFilter| alike(|dump| config::clusters(dump, &filter, Short));
    let any = ClusterFilter::default;
    let filters = [
        ClusterFilter { fqdn: Some("bank".into()), ..any() },
        ClusterFilter { subset: Some("1".into()), port: Some(80), ..any() },
        ClusterFilter { direction: Some("inbound".into()), ..any() },
    ];
    // The native proxy is not sent one that no route leads to.
    let all = dumps(MESH).map(|dump| config::clusters(&dump, &any(), Short).unwrap());
    assert_snapshot!(all.into_iter().chain(filters.map(show)).collect::<Vec<_>>().join("\n"));
}

#[test]
fn documents_are_spelled_as_by_istioctl() {
    let filter = ClusterFilter { subset: Some("v1".into()), ..ClusterFilter::default() };
    let [envoy, native] = dumps(MESH);
    let clusters: Value = serde_json::from_str(&config::clusters(&envoy, &filter, Json).unwrap()).unwrap();
    assert_eq!(clusters[0]["edsClusterConfig"]["serviceName"], "outbound|80|v1|api.shop.svc.cluster.local");
    assert!(clusters[0]["metadata"]["filterMetadata"]["istio"]["config"].is_string());
    let clusters: Value = serde_saphyr::from_str(&config::clusters(&native, &filter, Yaml).unwrap()).unwrap();
    assert_eq!(clusters[0]["id"]["Outbound"]["subset"], "v1");
}

#[test]
fn endpoints() {
    let host = |address: &str, health: Value| json!({"address": {"socket_address": {"address": address, "port_value": 8080}}, "health_status": health});
    let hosts = [
        host("10.1.0.2", json!({"eds_health_status": "HEALTHY"})),
        host("fd00::3", json!({"eds_health_status": "UNHEALTHY", "failed_outlier_check": true})),
    ];
    let envoy = read(&json!({"cluster_statuses": [
        {"name": "outbound|80||api", "host_statuses": hosts},
        {"name": "xds-grpc", "host_statuses": [{"address": {"pipe": {"path": "./XDS"}}}]},
    ]}));
    let any = EndpointFilter::default;
    let shown = [
        (&envoy, any(), Short),
        (&envoy, EndpointFilter { status: Some("unhealthy".into()), ..any() }, Yaml),
        (&envoy, EndpointFilter { address: Some("10.1.0.2".into()), port: Some(8080), ..any() }, Short),
        (&envoy, EndpointFilter { cluster: Some("xds-grpc".into()), ..any() }, Short),
        (&dumps(MESH)[1], any(), Short),
    ];
    assert_snapshot!(shown.map(|(dump, filter, format)| config::endpoints(dump, &filter, format).unwrap()).join("\n"));
}

#[test]
fn secrets_and_bootstrap() {
    let key = rcgen::KeyPair::generate().unwrap();
    let [leaf, root] = [(0xabc, 2030), (7, 2020)].map(|(serial, end)| {
        let mut params = rcgen::CertificateParams::default();
        (params.serial_number, params.not_after) = (Some(serial.into()), rcgen::date_time_ymd(end, 1, 1));
        params.self_signed(&key).unwrap()
    });
    let inline = |pem: String| json!({"inline_bytes": BASE64_STANDARD.encode(pem)});
    let pair =
        json!({"certificate_chain": inline(leaf.pem() + &root.pem()), "private_key": inline(key.serialize_pem())});
    let node = json!({"id": "a", "metadata": {"ISTIO_VERSION": "1.31.0", "own_name": "kept"},
        "user_agent_build_version": {"version": {"major_number": 1, "minor_number": 36}}});
    let envoy = read(&json!({"configs": [{"bootstrap": {"node": node}}, {"dynamic_active_secrets": [
        {"name": "default", "secret": {"tls_certificate": pair}},
        {"name": "ROOTCA", "secret": {"validation_context": {"trusted_ca": inline(root.pem())}}},
    ], "dynamic_warming_secrets": [{"name": "kubernetes://edge"}]}]}));
    let [leaf, root] = [leaf, root].map(|it| BASE64_STANDARD.encode(it.der()));
    let native = read(&json!({
        "bootstrap": {"node": {"metadata": {"ISTIO_VERSION": "1.31.0"}}, "version": "0.1.0"},
        "certificates": [{"name": "default", "chain": [leaf, root]}, {"name": "ROOTCA", "roots": [root]}],
        "unloaded": 3,
    }));
    assert_eq!(native.unloaded, 3);
    let now = "2026-01-01T00:00:00Z".parse().unwrap();
    let shown = [
        config::secrets(&envoy, now, Short),
        config::secrets(&native, now, Short),
        config::bootstrap(&envoy, Short),
        config::bootstrap(&native, Short),
        config::bootstrap(&envoy, Yaml),
    ];
    assert_snapshot!(shown.map(Result::unwrap).join("\n"));
    let document: Value = serde_json::from_str(&config::secrets(&envoy, now, Json).unwrap()).unwrap();
    assert_eq!(document["dynamicActiveSecrets"][0]["secret"]["tlsCertificate"]["privateKey"], "[redacted]");
}

#[test]
fn all_has_every_table_and_its_document_is_a_dump() {
    let clusters = ClusterFilter { port: Some(443), ..ClusterFilter::default() };
    let listeners = ListenerFilter { port: Some(443), ..ListenerFilter::default() };
    let filters = Filters { clusters, listeners, route: Some("80".into()), is_verbose: false, has_titles: true };
    let show = |dump: &Dump, format| config::all(dump, &filters, jiff::Timestamp::UNIX_EPOCH, format).unwrap();
    for dump in dumps(MESH) {
        assert_eq!(show(&Dump::read(show(&dump, Json).as_bytes()).unwrap(), Short), show(&dump, Short));
    }
    assert_snapshot!(show(&dumps(MESH)[1], Short));
}

#[test]
fn authorization() {
    let closed = MESH.replace("  rules: [{to: [{operation: {methods", "  # ");
    let [envoy, native] = dumps(&closed).map(|dump| config::authorization(&dump));
    assert_snapshot!([alike(|dump| Ok(config::authorization(dump))), envoy, native].join("\n"));
}

#[test]
fn comparison() {
    let edited = MESH.replace("timeout: 2s", "timeout: 3s").replace("number: 443", "number: 8443");
    let ([envoy, native], [new_envoy, new_native]) = (dumps(MESH), dumps(&edited));
    let pairs = [(&envoy, &envoy), (&new_envoy, &envoy), (&new_native, &native), (&envoy, &native)];
    assert_snapshot!(pairs.map(|(wanted, held)| crate::or_error(compare(wanted, held))).join("\n"));
}

#[test]
fn token_keys_are_in_neither_dump() {
    let keys = r#"{"keys": [{"kty": "oct", "alg": "HS256", "k": "c2hhcmVkLXNlY3JldC1zaGFyZWQtc2VjcmV0LXNoYXJlZA"}]}"#;
    let policy = "apiVersion: security.istio.io/v1\nkind: RequestAuthentication\nmetadata: {name: a, namespace: shop}";
    let mesh = format!("{MESH}---\n{policy}\nspec: {{jwtRules: [{{issuer: the-issuer, jwks: '{keys}'}}]}}");
    for text in [false, true].map(|native| json_of(&mesh, native).to_string()) {
        assert!(text.contains("the-issuer") && !text.contains("c2hhcmVk"));
    }
}

#[test]
fn anything_else_is_refused() {
    let texts =
        ["", "[]", "{}", r#"{"configs": 1}"#, r#"{"local": 1, "listener/a": 2}"#, r#"{"cluster_statuses": [3]}"#];
    assert_snapshot!(texts.map(|text| format!("{}\n", Dump::read(text.as_bytes()).unwrap_err())).concat());
}
