//! Who is served, and who is sent away.

use bytes::Bytes;
use lateen_xds::{
    Code, Node,
    ResourceType::{Cluster, Endpoints, Listener, Route},
    Variant,
    client::Client,
    grpc::{self, Channel},
};
use tokio::net::TcpStream;

use super::{cluster, service};
use crate::support::{
    client::{held, next, node, until_it_has},
    plane::Plane,
};

const POD: &str = "Pod one/proxy {serviceAccountName: web, containers: [{name: app}]}";

async fn verdict(mut client: Client) -> Code {
    client.subscribe(Cluster, ["*"]);
    next(&mut client).await.map_or_else(|status| status.code, |_| Code::Ok)
}

#[tokio::test]
async fn claims_must_agree_with_the_credential_and_the_pod() {
    let plane = Plane::start(POD).await;
    for (identity, namespace, metadata, expected) in [
        ("one/web", "one", &[("SERVICE_ACCOUNT", "web")][..], Code::Ok),
        ("two/web", "two", &[], Code::Ok),
        ("two/web", "one", &[], Code::PermissionDenied),
        ("two/web", "two", &[("NAMESPACE", "one")], Code::PermissionDenied),
        ("two/web", "two", &[("SERVICE_ACCOUNT", "admin")], Code::PermissionDenied),
        ("one/other", "one", &[], Code::PermissionDenied),
        ("one/other", "one", &[("SERVICE_ACCOUNT", "other")], Code::PermissionDenied),
    ] {
        let client = plane.secure(Variant::Delta, identity, node("sidecar", namespace, metadata)).await;
        assert_eq!(verdict(client).await, expected, "{identity} as {namespace} with {metadata:?}");
    }
    plane.reports("lateen_refused_proxies_total 5").await;
}

#[tokio::test]
async fn a_stream_ends_when_its_pod_turns_out_to_be_anothers() {
    let plane = Plane::start(&service("a")).await;
    let mut client = plane.secure(Variant::Delta, "one/other", node("sidecar", "one", &[])).await;
    client.subscribe(Cluster, ["*"]);
    next(&mut client).await.unwrap();
    plane.write("pod.yaml", POD);
    assert_eq!(next(&mut client).await.unwrap_err().code, Code::PermissionDenied);
}

#[tokio::test]
async fn a_malformed_node_or_request_ends_only_its_own_stream() {
    let plane = Plane::start(&service("a")).await;
    let mut bystander = plane.plaintext(Variant::Delta, node("sidecar", "one", &[])).await;
    bystander.subscribe(Cluster, ["*"]);
    next(&mut bystander).await.unwrap();

    let by_id = ["", "proxy", "sidecar~~~~", "toaster~10.1.0.1~a.one~local"]
        .map(|id| Node { id: id.into(), ..Node::default() });
    let by_metadata = [("GENERATOR", "api"), ("PROXY_CONFIG", "text")].map(|entry| node("sidecar", "one", &[entry]));
    for node in by_id.into_iter().chain(by_metadata) {
        assert_eq!(
            verdict(plane.plaintext(Variant::Delta, node.clone()).await).await,
            Code::InvalidArgument,
            "{node:?}"
        );
    }
    let channel = Channel::connect(TcpStream::connect(plane.addresses.plaintext).await.unwrap()).await.unwrap();
    let path = "/envoy.service.discovery.v3.AggregatedDiscoveryService/StreamAggregatedResources";
    let mut call = channel.stream(path, Default::default(), None, usize::MAX).await.unwrap();
    grpc::send(&mut call.requests, Bytes::from_static(&[0xff; 16])).unwrap();
    assert_eq!(call.responses.next().await.unwrap(), None);
    assert_eq!(call.responses.status().await.unwrap().code, Code::InvalidArgument);

    plane.write("more.yaml", &service("b"));
    assert_eq!(next(&mut bystander).await.unwrap().sent, [cluster("b")]);
}

#[tokio::test]
async fn a_grpc_library_needs_only_an_id_and_the_generator() {
    let plane = Plane::start(&(service("a") + &service("b"))).await;
    let mut client = plane.plaintext(Variant::StateOfTheWorld, node("sidecar", "one", &[("GENERATOR", "grpc")])).await;
    let served = ["a:80", "xds.istio.io/grpc/lds/inbound/0.0.0.0:7070"];
    let nonsense = ["unknown:80", "a:port", ":", "xds.istio.io/grpc/lds/inbound/nowhere"];
    client.subscribe(Listener, served.into_iter().chain(nonsense));
    until_it_has(&mut client, Listener, served[1]).await;
    assert_eq!(held(&client, Listener), served);
    for kind in [Route, Cluster, Endpoints] {
        client.subscribe(kind, [cluster("a"), cluster("b")]);
        until_it_has(&mut client, kind, &cluster("a")).await;
        assert_eq!(held(&client, kind), [cluster("a")]);
    }
}
