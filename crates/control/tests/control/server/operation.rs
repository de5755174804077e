//! What an operator sees of a running control plane.

use lateen_xds::{Code, ResourceType::Cluster, Variant};

use super::service;
use crate::support::{
    client::{next, node},
    plane::Plane,
};

#[tokio::test]
async fn readiness_and_metrics() {
    let plane = Plane::start(&(service("a") + "DestinationRule one/r {host: gone}")).await;
    assert_eq!(plane.get("/ready").await, (200, "ready\n".into()));
    assert_eq!(plane.get("/nothing").await.0, 404);

    let mut client = plane.plaintext(Variant::Delta, node("sidecar", "one", &[])).await;
    client.subscribe(Cluster, ["*"]);
    let update = client.receive().await.unwrap();
    client.reject(&update, "no");
    let counts = [r#"pilot_xds_pushes{type="cds"} 1"#, r#"pilot_total_xds_rejects{type="cds"} 1"#];
    for line in ["lateen_findings 1", "pilot_xds 1"].into_iter().chain(counts) {
        plane.reports(line).await;
    }
    drop(client);
    plane.reports("pilot_xds 0").await;
}

#[tokio::test]
async fn shutdown_tells_streams_to_try_elsewhere() {
    let plane = Plane::start(&service("a")).await;
    let mut client = plane.secure(Variant::Delta, "one/default", node("sidecar", "one", &[])).await;
    client.subscribe(Cluster, ["*"]);
    next(&mut client).await.unwrap();
    let (_, ending) = tokio::join!(plane.stop(), next(&mut client));
    assert_eq!(ending.unwrap_err().code, Code::Unavailable);
}

#[tokio::test]
async fn a_change_is_counted_and_timed_until_it_is_accepted() {
    let plane = Plane::start(&(service("a") + "ServiceEntry one/e {hosts: [x.test, y.test]}")).await;
    let mut client = plane.plaintext(Variant::Delta, node("sidecar", "one", &[])).await;
    client.subscribe(Cluster, ["*"]);
    next(&mut client).await.unwrap();
    plane.reports("pilot_services 3").await;

    plane.write("mesh.yaml", &(service("a") + &service("b")));
    let update = client.receive().await.unwrap();
    plane.reports("pilot_proxy_convergence_time_count 0").await;
    client.acknowledge(&update);
    for line in [
        "pilot_proxy_convergence_time_count 1",
        "pilot_services 2",
        r#"pilot_k8s_reg_events{type="Services",event="add"} 2"#,
        r#"pilot_k8s_cfg_events{type="ServiceEntry",event="delete"} 1"#,
        r#"pilot_xds_config_size_bytes_count{type="cds"} 2"#,
    ] {
        plane.reports(line).await;
    }
}
