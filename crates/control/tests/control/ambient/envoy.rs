//! Real Envoy calls through HBONE.

use std::{
    net::SocketAddr,
    sync::{Arc, mpsc},
};

use bytes::Bytes;
use lateen_compile::{Claims, Meters};
use lateen_xds::Variant;
use tokio::{net::TcpSocket, runtime::Runtime};
use tokio_rustls::{
    TlsAcceptor, TlsConnector,
    rustls::{
        ClientConfig, RootCertStore, ServerConfig,
        crypto::aws_lc_rs::default_provider,
        pki_types::{CertificateDer, pem::PemObject},
    },
};

use super::{BOUND, MESH, waypoint};
use crate::{
    acceptance::assert_accepted,
    support::{
        envoy::Envoy,
        generator::{Generator, seeds},
        http::get,
        isolation::isolated,
        pki::{MESH_CA, SELF_SIGNED, credential},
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
    let provider = Arc::new(default_provider());
    let tls = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let tls =
        TlsAcceptor::from(Arc::new(tls.with_no_client_auth().with_single_cert(issued.chain, issued.key).unwrap()));
    let (_within, socket) = (runtime.enter(), TcpSocket::new_v4().unwrap());
    // A waypoint has the same port on every address.
    socket.set_reuseport(true).unwrap();
    socket.bind(SocketAddr::new(ip.parse().unwrap(), lateen_model::HBONE_PORT)).unwrap();
    let listener = socket.listen(16).unwrap();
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

/// The status that a request gets inside a tunnel to the waypoint, or `None` if the tunnel is refused.
async fn call(account: &str, authority: &str, path: &str) -> Option<String> {
    let (issued, mut roots) = (credential(&MESH_CA, "two", account), RootCertStore::empty());
    roots.add(CertificateDer::from_pem_slice(SELF_SIGNED.certificate.as_bytes()).unwrap()).unwrap();
    let tls = ClientConfig::builder_with_provider(Arc::new(default_provider()))
        .with_safe_default_protocol_versions()
        .unwrap();
    let tls = TlsConnector::from(Arc::new(
        tls.with_root_certificates(roots).with_client_auth_cert(issued.chain, issued.key).unwrap(),
    ));
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 5], 0).into()).unwrap();
    let socket = socket.connect(([127, 0, 0, 1], lateen_model::HBONE_PORT).into()).await.unwrap();
    let socket = tls.connect("example.com".try_into().unwrap(), socket).await.unwrap();
    let (mut tunnels, connection) = h2::client::handshake(socket).await.unwrap();
    tokio::spawn(connection);
    let (answer, mut sending) =
        tunnels.send_request(http::Request::connect(authority).body(()).unwrap(), false).unwrap();
    let mut answer = Some(answer.await.unwrap()).filter(|it| it.status() == 200)?.into_body();
    let request = format!("GET {path} HTTP/1.1\r\nhost: a\r\nx-forwarded-for: 10.9.9.9\r\n\r\n");
    sending.send_data(request.into(), false).unwrap();
    Some(String::from_utf8_lossy(&answer.data().await.unwrap().unwrap()).split(' ').nth(1).unwrap().into())
}

#[test]
fn an_envoy_waypoint_judges_the_tunnels_peer_and_routes_what_it_allows() {
    let rules = r#"
        VirtualService one/a {hosts: [a], http: [{match: [{uri: {exact: /tea}}], directResponse: {status: 418}},
          {route: [{destination: {host: a}}]}]}
        AuthorizationPolicy one/a {targetRefs: [{kind: Service, name: a}], rules: [
          {from: [{source: {serviceAccounts: [two/friend]}}], to: [{operation: {ports: ["80"]}}]},
          {from: [{source: {ipBlocks: [127.0.0.5]}}], to: [{operation: {paths: [/near]}}]},
          {from: [{source: {ipBlocks: [10.9.9.9]}}]}]}"#;
    isolated(|| {
        let (runtime, (report, asked)) = (Runtime::new().unwrap(), mpsc::channel());
        serve(&runtime, "127.0.0.2", "web", report);
        let mesh = [&MESH.replace("10.1.0.", "127.0.0."), BOUND, rules].concat();
        let mut envoy = Envoy::start(Variant::Delta);
        let view = World::of(&mesh).view_of(Claims { native: false, ..waypoint() });
        envoy.follow(&view).unwrap();
        for (account, authority, path, expected) in [
            ("friend", "10.0.0.1:80", "/tea", Some("418")),
            ("stranger", "10.0.0.1:80", "/tea", Some("403")),
            ("stranger", "10.0.0.1:80", "/near", Some("200")),
            ("friend", "10.0.0.1:81", "/", None),
        ] {
            assert_eq!(
                runtime.block_on(call(account, authority, path)).as_deref(),
                expected,
                "{account}, {authority}{path}"
            );
        }
        assert_eq!(Vec::from_iter(asked.try_iter()), ["CONNECT 127.0.0.2:8080"]);
    });
}

#[test]
fn random_ambient_meshes_are_accepted() {
    let envoys = [dual_stack(sidecar("one")), Claims { native: false, ..waypoint() }];
    let views = |claims: Claims| {
        seeds(0..6).map(move |seed| {
            let mut generator = Generator::ambient(seed);
            generator.mesh();
            let claims = Claims { meters: Meters::Stock, ..claims.clone() };
            (format!("seed {seed}"), World::new(generator.resources()).view_of(claims))
        })
    };
    isolated(|| envoys.clone().into_iter().for_each(|claims| assert_accepted(Variant::Delta, views(claims))));
}
