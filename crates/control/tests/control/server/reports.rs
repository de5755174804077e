//! What the console is told.

use insta::assert_snapshot;
use lateen_console::{
    Direct, Mesh,
    report::{Diagnostics, Rule, ServicePage, Sync},
};
use lateen_xds::{ResourceType::Cluster, Variant};
use serde::de::DeserializeOwned;

use super::service;
use crate::support::{
    PATIENCE,
    client::{next, node},
    plane::Plane,
};

const MESH: &str = "
    Pod one/a-1 [labels: {app: a, version: v1, security.istio.io/tlsMode: istio}] spec: {containers: [{name: a}]},
      status: {phase: Running, podIP: 10.1.0.1, conditions: [{type: Ready, status: 'True'}]}
    Pod one/a-2 [labels: {app: a}] spec: {containers: [{name: a}]}, status: {phase: Running, podIP: 10.1.0.2}
    Pod two/tester [labels: {role: tester}] {containers: [{name: a}]}
    VirtualService one/a {hosts: [a], http: [
      {match: [{sourceLabels: {role: tester}}], directResponse: {status: 418}},
      {match: [{uri: {prefix: /slow}, headers: {user: {exact: jo}}}], timeout: 2s, retries: {attempts: 0},
       fault: {abort: {httpStatus: 503, percentage: {value: 10}}},
       route: [{destination: {host: a, subset: v1}, weight: 75}, {destination: {host: a}, weight: 25}]}]}
    DestinationRule one/a {host: a, subsets: [{name: v1, labels: {version: v1},
      trafficPolicy: {connectionPool: {tcp: {maxConnections: 5}}, loadBalancer: {simple: RANDOM}}}]}
    PeerAuthentication istio-system/all {mtls: {mode: STRICT}}
    PeerAuthentication one/unset {}
    AuthorizationPolicy one/readers {rules: [{to: [{operation: {methods: [GET]}}]}]}";

async fn report<T: DeserializeOwned>(plane: &Plane, path: &str) -> T {
    let socket = tokio::net::TcpStream::connect(plane.addresses.monitoring).await.unwrap();
    serde_json::from_slice(&lateen_web::fetch(socket, path, 1 << 20).await.unwrap()).unwrap()
}

fn line(Rule { when, then, origin, flags, statuses }: &Rule) -> String {
    let origin = origin.as_ref().map(|it| format!(" ({} {}, {})", it.kind, it.name, it.field)).unwrap_or_default();
    format!("  {when}: {}{origin} {flags:?} {statuses:?}\n", then.join("; "))
}

#[tokio::test]
async fn a_services_page_has_what_is_in_effect_and_where_it_is_written() {
    let plane = Plane::start(&(service("a") + MESH)).await;
    let query = "/inspect/service?namespace=one&host=a.one.svc.cluster.local";
    let page: ServicePage = report(&plane, query).await;
    assert_eq!((page.service.ready, page.service.workloads), (1, 2));
    let sections =
        page.sections.iter().map(|it| format!("{}\n{}", it.title, it.rules.iter().map(line).collect::<String>()));
    assert_snapshot!(sections.collect::<String>(), @r#"
    Routes at sidecars in one
      a.one:80, if path starts with /slow and user is jo: Aborts 10% with 503; Sends 75% to a.one:80, subset v1; Sends 25% to a.one:80; Gives up after 2s (VirtualService a, spec.http[1]) ["FI", "NC", "UT"] []
    Connections
      To a.one:80: Mutual TLS to workloads with a proxy; Picks the least busy (DestinationRule a, spec) [] []
      To a.one:80, subset v1: Mutual TLS to workloads with a proxy; Picks at random; At most 5 connections (DestinationRule a, spec) ["UO", "UH"] []
    Security of 1 of its 2 workloads
      A connection to its port 80: Must use mutual TLS (PeerAuthentication all, spec.mtls) ["NR"] []
      A call that this rule matches: Is allowed (AuthorizationPolicy readers, spec.rules[0]) [] []
      Any other call: Is denied (AuthorizationPolicy readers, spec) [] [403]
    Security of 1 of its 2 workloads
      Any call: There is no proxy to check it [] []
    "#);

    let page: ServicePage = report(&plane, &format!("{query}&caller=sidecar/two/tester")).await;
    assert_eq!(
        (&*page.sections[0].title, &*page.sections[0].rules[0].then[0]),
        ("Routes at the pod tester", "Answers 418")
    );
    assert_eq!(report::<Option<ServicePage>>(&plane, "/inspect/service?namespace=one&host=gone").await, None);
}

#[tokio::test]
async fn diagnostics_have_errors_and_findings_until_they_are_mended() {
    let plane = Plane::start("DestinationRule one/r {host: gone}").await;
    plane.write("bad.yaml", "Sidecar one/s {egres: []}");
    let codes = async || {
        let Diagnostics { notes, .. } = report(&plane, "/inspect/diagnostics").await;
        notes.into_iter().map(|note| format!("{} {}", note.code, note.origin.name)).collect::<Vec<_>>()
    };
    plane.reports("lateen_findings 2").await;
    assert_eq!(codes().await, ["Invalid s", "Unresolved r", "Ignored s"]);
    plane.write("bad.yaml", "Sidecar one/s {egress: [{hosts: [./*]}]}");
    plane.reports("lateen_findings 1").await;
    assert_eq!(codes().await, ["Unresolved r"]);
}

#[tokio::test]
async fn a_proxy_is_pending_until_it_accepts_or_rejects() {
    let plane = Plane::start(&service("a")).await;
    let mesh = Mesh::new(Direct(plane.addresses.monitoring));
    let becomes = async |wanted: Sync| {
        let seen = async { while mesh.proxies().await.unwrap()[0].sync != wanted {} };
        assert!(tokio::time::timeout(PATIENCE, seen).await.is_ok(), "not {wanted:?}: {:?}", mesh.proxies().await);
    };
    let mut client = plane.plaintext(Variant::Delta, node("sidecar", "one", &[])).await;
    client.subscribe(Cluster, ["*"]);
    let update = client.receive().await.unwrap();
    becomes(Sync::Pending).await;
    client.reject(&update, "no");
    becomes(Sync::Rejected { reason: "cds: no".into() }).await;
    plane.write("more.yaml", &service("b"));
    next(&mut client).await.unwrap();
    becomes(Sync::Synced).await;
}

#[tokio::test]
async fn a_name_that_dns_could_point_here_gets_no_report() {
    assert_eq!(Plane::start(&service("a")).await.get("/inspect/services").await.0, 403);
}
