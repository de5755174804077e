//! Real Envoy calls through HBONE.

use std::{
    net::SocketAddr,
    sync::{Arc, mpsc},
};

use bytes::Bytes;
use lateen_compile::{Claims, Meters};
use lateen_xds::Variant;
use tokio::{net::TcpListener, runtime::Runtime};
use tokio_rustls::{TlsAcceptor, rustls::ServerConfig};

use super::{BOUND, MESH};
use crate::{
    acceptance::assert_accepted,
    support::{
        envoy::Envoy,
        generator::{Generator, seeds},
        http::get,
        isolation::isolated,
        pki::{MESH_CA, credential},
        world::{World, dual_stack, gateway, sidecar},
    },
};

const EDGE: &str = r#"
    Gateway two/edge {selector: {app: a}, servers: [{port: {number: 8000, name: http, protocol: HTTP}, hosts: ["*"]}]}
    VirtualService two/edge {hosts: ["*"], gateways: [edge],
      http: [{route: [{destination: {host: a.one.svc.cluster.local}}], retries: {attempts: 0}}]}"#;

/// Answers the first request in each tunnel, and reports where the tunnel was to lead.
fn serve(runtime: &Runtime, ip: &str, account: &str, asked: mpsc::Sender<String>) {
    let issued = credential(&MESH_CA, "one", account);
    let provider = Arc::new(tokio_rustls::rustls::crypto::aws_lc_rs::default_provider());
    let tls = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let tls =
        TlsAcceptor::from(Arc::new(tls.with_no_client_auth().with_single_cert(issued.chain, issued.key).unwrap()));
    let listener = runtime.block_on(TcpListener::bind((ip, lateen_model::HBONE_PORT))).unwrap();
    let connection = move |socket| {
        let (tls, asked) = (tls.clone(), asked.clone());
        async move {
            let mut connection = h2::server::handshake(tls.accept(socket).await.ok()?).await.ok()?;
            while let Some(Ok((request, mut respond))) = connection.accept().await {
                asked.send(format!("{} {}", request.method(), request.uri())).ok()?;
                let mut answer = respond.send_response(http::Response::new(()), false).ok()?;
                tokio::spawn(async move {
                    let mut body = request.into_body();
                    body.data().await;
                    let response = b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\nconnection: close\r\n\r\n";
                    drop(answer.send_data(Bytes::from_static(response), false));
                    while let Some(Ok(_)) = body.data().await {}
                });
            }
            Some(())
        }
    };
    runtime.spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(connection(socket));
        }
    });
}

#[test]
fn a_tunnel_leads_to_the_pod_or_its_waypoint_and_only_to_the_right_identity() {
    isolated(|| {
        let (runtime, (report, asked)) = (Runtime::new().unwrap(), mpsc::channel());
        serve(&runtime, "127.0.0.2", "web", report.clone());
        serve(&runtime, "127.0.0.9", "default", report);
        let mesh = [&MESH.replace("10.1.0.", "127.0.0."), EDGE].concat();
        let through = BOUND.replace("w}", r#"w, istio.io/ingress-use-waypoint: "true"}"#);
        for (fixture, status, expected) in [
            (mesh.clone(), 200, &["CONNECT 127.0.0.2:8080"][..]),
            (mesh.replace("serviceAccountName: web", "serviceAccountName: other"), 503, &[]),
            (format!("{mesh}\n{through}"), 200, &["CONNECT 10.0.0.1:80"]),
        ] {
            // A new one each time, since Envoy does not say when it has taken new endpoints.
            let mut envoy = Envoy::start(Variant::Delta);
            envoy.follow(&World::of(&fixture).view_of(gateway("two"))).unwrap();
            assert_eq!(get(SocketAddr::from(([127, 0, 0, 1], 8000)), "/").unwrap().0, status, "{expected:?}");
            assert_eq!(Vec::from_iter(asked.try_iter()), expected);
        }
    });
}

#[test]
fn random_ambient_meshes_are_accepted() {
    let views = seeds(0..8).map(|seed| {
        let mut generator = Generator::ambient(seed);
        generator.mesh();
        let claims = Claims { meters: Meters::Stock, ..dual_stack(sidecar("one")) };
        (format!("seed {seed}"), World::new(generator.resources()).view_of(claims))
    });
    isolated(|| assert_accepted(Variant::Delta, views));
}
