//! A native proxy's stream, over a socket.

use lateen_model::native::{GENERATOR, TYPE_URL};
use lateen_xds::{
    Node,
    ResourceType::{Cluster, Model, NameTable},
    Variant::Delta,
    client::Client,
};

use super::crowd;
use crate::support::{
    client::{held, next, node, until_it_has},
    plane::Plane,
};

const POD: &str = "Pod one/proxy {containers: [{name: proxy}]}\n";
const SERVICE: &str = "Service one/a {clusterIP: 10.0.0.1, ports: [{name: http, port: 80}]}\n";
const HOST: &str = "host/80/a.one.svc.cluster.local:80";

fn native(role: &str) -> Node {
    node(role, "one", &[("GENERATOR", GENERATOR), ("DNS_CAPTURE", "true")])
}

/// The names sent and removed by the next response.
async fn ask(client: &mut Client, names: &[&str]) -> [Vec<String>; 2] {
    client.subscribe(Model, ["*"].iter().chain(names).copied());
    let update = next(client).await.unwrap();
    [update.sent, update.removed].map(|mut names| {
        names.sort();
        names
    })
}

#[test]
fn both_ends_name_the_type_alike() {
    assert_eq!(Model.type_url(), TYPE_URL);
}

#[tokio::test]
async fn one_response_answers_each_demand() {
    let plane = Plane::start(&format!("{POD}{SERVICE}{}", crowd("one"))).await;
    let mut client = plane.plaintext(Delta, native("sidecar")).await;
    let [resident, _] = ask(&mut client, &[]).await;
    assert!(resident.contains(&"local".into()) && !resident.contains(&HOST.into()));

    let id = "outbound|80||a.one.svc.cluster.local";
    let closure = vec![format!("endpoints/{id}"), HOST.into(), format!("upstream/{id}")];
    assert_eq!(ask(&mut client, &[HOST]).await, [closure.clone(), vec![]]);
    assert_eq!(ask(&mut client, &[HOST, "host/80/none"]).await, [vec![], vec!["host/80/none"]]);

    let socket = tokio::net::TcpStream::connect(plane.addresses.plaintext).await.unwrap();
    client.reconnect(socket).await.unwrap();
    let resumed = next(&mut client).await.unwrap();
    assert_eq!([resumed.sent, resumed.removed], [vec![], vec!["host/80/none"]]);

    assert_eq!(ask(&mut client, &["host/80/none"]).await, [vec![], closure]);
    client.subscribe(NameTable, ["*"]);
    assert_eq!(next(&mut client).await.unwrap().sent, ["default"]);
}

#[tokio::test]
async fn it_waits_for_its_workload_and_outlives_it() {
    for workload in [POD, "WorkloadEntry one/proxy {address: 10.1.0.1}"] {
        let plane = Plane::start("Namespace one [labels: {}]").await;
        let mut client = plane.plaintext(Delta, native("sidecar")).await;
        client.subscribe(Model, ["*", HOST]);
        plane.reports("pilot_xds 1").await;
        plane.reports(r#"pilot_xds_pushes{type="model"} 0"#).await;
        plane.write("workload.yaml", &format!("{SERVICE}{workload}"));
        assert_eq!(until_it_has(&mut client, Model, HOST).await.len(), 1);

        // Only an Envoy hears of the service that goes with the workload.
        let mut envoy = plane.plaintext(Delta, node("sidecar", "one", &[])).await;
        envoy.subscribe(Cluster, ["*"]);
        until_it_has(&mut envoy, Cluster, "outbound|80||a.one.svc.cluster.local").await;
        plane.write("workload.yaml", "Namespace two [labels: {}]");
        assert_eq!(next(&mut envoy).await.unwrap().removed, ["outbound|80||a.one.svc.cluster.local"]);
        assert_eq!(ask(&mut client, &[HOST, "host/80/none"]).await, [vec![], vec!["host/80/none"]]);
    }
}

#[tokio::test]
async fn secrets_go_only_to_an_authenticated_proxy_whose_configuration_names_them() {
    const SHARED: &str = "c2l4dGVlbiBieXRlcyBhbmQgc2l4dGVlbiBtb3JlISE";
    let plane = Plane::start(&format!(
        r#"{POD}
        Secret one/named stringData: {{tls.crt: CERTIFICATE_PEM, tls.key: KEY_PEM}}
        Secret one/unnamed stringData: {{tls.crt: CERTIFICATE_PEM, tls.key: KEY_PEM}}
        RequestAuthentication one/r {{jwtRules: [{{issuer: login, jwks: '{{"keys": [{{"kty": "oct", "k": "{SHARED}"}}]}}'}}]}}
        Gateway one/g {{servers: [{{port: {{name: a, number: 80, protocol: HTTP}}, hosts: ["*"]}},
          {{port: {{name: b, number: 443, protocol: HTTPS}}, hosts: ["*"], tls: {{mode: SIMPLE, credentialName: named}}}}]}}"#
    ))
    .await;
    let [named, unnamed] = ["credential/OwnSecret/one/named", "credential/OwnSecret/one/unnamed"];
    let cases = [
        (plane.secure(Delta, "one/default", native("router")).await, vec![named], true),
        (plane.secure(Delta, "one/default", native("sidecar")).await, vec![], true),
        (plane.plaintext(Delta, native("router")).await, vec![], false),
    ];
    for (mut client, credentials, has_shared_secret) in cases {
        ask(&mut client, &[named, unnamed]).await;
        assert_eq!(Vec::from_iter(held(&client, Model).into_iter().filter(|it| it.starts_with("cred"))), credentials);
        let mut texts = client.resources(Model).values().map(|it| String::from_utf8_lossy(&it.bytes));
        assert_eq!(texts.any(|text| text.contains(SHARED)), has_shared_secret);
    }
}
