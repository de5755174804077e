//! Who is sent which secret.

use lateen_xds::{
    ResourceType::{Listener, Secret},
    Variant,
    client::Client,
};

use crate::support::{
    client::{held, next, node, until_it_has},
    plane::Plane,
};

const MESH: &str = "
    Pod one/proxy [labels: {gateway.networking.k8s.io/gateway-name: g}] {containers: [{name: proxy}]}
    Secret one/named stringData: {tls.crt: CERTIFICATE_PEM, tls.key: KEY_PEM}
    Secret one/unnamed stringData: {tls.crt: CERTIFICATE_PEM, tls.key: KEY_PEM}
    Secret two/foreign stringData: {tls.crt: CERTIFICATE_PEM, tls.key: KEY_PEM}
    Gateway one/g {servers: [
      {port: {name: a, number: 443, protocol: HTTPS}, hosts: [a.example.com], tls: {mode: SIMPLE, credentialName: named}},
      {port: {name: b, number: 443, protocol: HTTPS}, hosts: [b.example.com], tls: {mode: SIMPLE, credentialName: two/foreign}},
      {port: {name: c, number: 443, protocol: HTTPS}, hosts: [c.example.com],
       tls: {mode: SIMPLE, credentialName: \"kubernetes-gateway://two/foreign\"}}]}
    KubeGateway one/g {gatewayClassName: istio, listeners: [
      {name: a, port: 8443, protocol: HTTPS, tls: {certificateRefs: [{name: foreign, namespace: two}]}}]}
    DestinationRule one/r {host: a, trafficPolicy: {tls: {mode: MUTUAL, credentialName: unnamed}}}
";
const GRANT: &str = r#"ReferenceGrant two/g {
    from: [{group: gateway.networking.k8s.io, kind: Gateway, namespace: one}], to: [{group: "", kind: Secret}]}"#;

const NAMED: &str = "kubernetes://named";
const FOREIGN: &str = "kubernetes-gateway://two/foreign";

/// Asks for every secret in every spelling. A delta stream answers even if it has none to give.
async fn ask_for_everything(mut client: Client) -> Client {
    let others = [
        "*",
        "kubernetes://unnamed",
        "kubernetes://two/foreign",
        "kubernetes://foreign",
        "kubernetes-gateway://one/named",
    ];
    client.subscribe(Secret, others.into_iter().chain([NAMED, FOREIGN]));
    assert_eq!(next(&mut client).await.unwrap().kind, Secret);
    client
}

#[tokio::test]
async fn a_gateway_gets_only_what_its_configuration_names() {
    let plane = Plane::start(MESH).await;
    let client =
        ask_for_everything(plane.secure(Variant::Delta, "one/default", node("router", "one", &[])).await).await;
    assert_eq!(held(&client, Secret), [NAMED]);
}

#[tokio::test]
async fn another_namespaces_secret_comes_and_goes_with_its_grant() {
    let plane = Plane::start(MESH).await;
    let mut client =
        ask_for_everything(plane.secure(Variant::Delta, "one/default", node("router", "one", &[])).await).await;
    plane.write("grant.yaml", GRANT);
    until_it_has(&mut client, Secret, FOREIGN).await;
    plane.write("grant.yaml", "Namespace two [labels: {}]");
    assert_eq!(next(&mut client).await.unwrap().removed, [FOREIGN]);
}

#[tokio::test]
async fn sidecars_and_other_namespaces_get_none() {
    let plane = Plane::start(&format!("{MESH}{GRANT}\nService one/a {{ports: [{{port: 80}}]}}")).await;
    for (role, namespace) in [("sidecar", "one"), ("router", "three")] {
        let client = plane.secure(Variant::Delta, &format!("{namespace}/default"), node(role, namespace, &[])).await;
        assert_eq!(held(&ask_for_everything(client).await, Secret), [""; 0], "{role}");
    }
}

#[tokio::test]
async fn plaintext_never_serves_a_secret() {
    let plane = Plane::start(&format!("{MESH}{GRANT}")).await;
    for variant in [Variant::Delta, Variant::StateOfTheWorld] {
        let mut client = plane.plaintext(variant, node("router", "one", &[])).await;
        client.subscribe(Secret, ["*", NAMED, FOREIGN]);
        // Secrets would be sent before listeners.
        client.subscribe(Listener, ["*"]);
        until_it_has(&mut client, Listener, "0.0.0.0_443").await;
        assert_eq!(held(&client, Secret), [""; 0]);
    }
}
