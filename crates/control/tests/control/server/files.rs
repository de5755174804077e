//! What an edit sends, and what a bad one does not.

use lateen_xds::{
    ResourceType::{Cluster, Endpoints, Listener, Route},
    Variant,
    client::Client,
};

use super::{cluster, service};
use crate::support::{
    client::{held, next, node, until_it_has},
    notation,
    plane::Plane,
};

fn pod(labels: &str, ready: &str) -> String {
    format!(
        r#"Pod one/a [labels: {{app: a, {labels}}}] spec: {{containers: [{{name: app}}]}},
             status: {{podIP: 10.1.0.2, conditions: [{{type: Ready, status: "{ready}"}}]}}"#
    )
}

/// It has the clusters of `a` and `b`.
async fn follower(plane: &Plane, variant: Variant) -> Client {
    let mut client = plane.plaintext(variant, node("sidecar", "one", &[])).await;
    client.subscribe(Cluster, ["*"]);
    until_it_has(&mut client, Cluster, &cluster("b")).await;
    client
}

/// Returns when the client has been sent all that earlier edits led to.
async fn catch_up(plane: &Plane, client: &mut Client, marker: &str) -> Vec<String> {
    plane.write(&format!("{marker}.yaml"), &service(marker));
    let updates = until_it_has(client, Cluster, &cluster(marker)).await;
    updates.into_iter().flat_map(|update| [update.sent, update.removed].concat()).collect()
}

#[tokio::test]
async fn a_pod_edit_sends_its_endpoints_or_nothing() {
    for variant in [Variant::Delta, Variant::StateOfTheWorld] {
        let plane = Plane::start(&[service("a"), service("b"), pod("", "True")].concat()).await;
        let mut client = follower(&plane, variant).await;
        let subscriptions =
            [(Endpoints, vec![cluster("a"), cluster("b")]), (Listener, vec!["*".into()]), (Route, vec!["80".into()])];
        for (kind, names) in subscriptions {
            client.subscribe(kind, names);
            assert_eq!(next(&mut client).await.unwrap().kind, kind);
        }
        plane.write("mesh.yaml", &[service("a"), service("b"), pod("build: nightly", "True")].concat());
        plane.reports("lateen_resource_changes_total 1").await;
        plane.write("mesh.yaml", &[service("a"), service("b"), pod("build: nightly", "False")].concat());
        let update = next(&mut client).await.unwrap();
        assert_eq!((update.kind, update.sent), (Endpoints, vec![cluster("a")]));
    }
}

#[tokio::test]
async fn a_file_that_does_not_parse_keeps_its_content_until_it_does() {
    let fixture = service("a") + &service("b");
    let (plane, whole) = (Plane::start(&fixture).await, notation::yaml(&fixture));
    let mut client = follower(&plane, Variant::Delta).await;
    for (marker, text) in [("c", &whole[..whole.len() - 20]), ("d", "\tkind: [\0")] {
        plane.write_text("mesh.yaml", text);
        plane.reports("lateen_broken_files 1").await;
        tokio::time::sleep(2 * lateen_files::REMOVAL_DELAY).await;
        assert_eq!(catch_up(&plane, &mut client, marker).await, [cluster(marker)]);
    }
    plane.write("mesh.yaml", &service("a"));
    assert_eq!(next(&mut client).await.unwrap().removed, [cluster("b")]);
    plane.reports("lateen_broken_files 0").await;
}

#[tokio::test]
async fn bad_resources_do_not_affect_the_others_in_their_file() {
    let bad = r#"Service one/broken {ports: [{port: 70000}], clusterIP: nowhere}
                 DestinationRule one/r {host: a, subsets: [null], trafficPolicy: {loadBalancer: {simple: FASTEST}}}
                 ServiceEntry one/e {hosts: [null], ports: [null], endpoints: [null]}
                 Sidecar one/s {workloadSelector: 3, egress: [{hosts: [two/*]}]}
                 Gateway one/g {servers: [null]}
    "#;
    let plane = Plane::start(&[bad, &service("a"), &service("b")].concat()).await;
    let mut client = follower(&plane, Variant::Delta).await;
    assert!(held(&client, Cluster).contains(&cluster("a").as_str()));
    plane.write("mesh.yaml", &(service("a") + &service("b")));
    plane.reports("lateen_findings 0").await;
    // The rule had left its mark on the cluster of its own host.
    assert_eq!(catch_up(&plane, &mut client, "c").await, [cluster("a"), cluster("c")]);
}
