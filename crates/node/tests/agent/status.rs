//! The status port.

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use lateen_identity::Authority;
use lateen_node::agent::hooks;
use lateen_xds::grpc::{self, Reader};
use serde_json::json;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::plane::new_root;
use crate::workload::{POD_IP, Workload, eventually, http, in_pod};

async fn serve<Task: Future<Output = ()> + Send + 'static>(
    port: u16,
    task: impl Fn(TcpStream) -> Task + Send + 'static,
) {
    let listener = TcpListener::bind((POD_IP, port)).await.unwrap();
    tokio::spawn(async move {
        while let Ok((socket, client)) = listener.accept().await {
            assert_eq!(client.ip().to_string(), "127.0.0.6");
            tokio::spawn(task(socket));
        }
    });
}

/// Answers `/NNN` with that status, if the request is for the host `app`.
async fn answer_http(mut socket: impl AsyncRead + AsyncWrite + Unpin) {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        let Ok(byte) = socket.read_u8().await else { return };
        head.push(byte.into());
    }
    let status = if head.contains("host: app\r\n") { &head[5..8] } else { "421" };
    socket.write_all(format!("HTTP/1.1 {status} X\r\ncontent-length: 6\r\n\r\nsecret").as_bytes()).await.unwrap();
    socket.flush().await.unwrap();
}

/// Only the service without a name is serving.
async fn answer_grpc(socket: TcpStream) {
    let mut connection = h2::server::Builder::new().handshake(socket).await.unwrap();
    while let Some(Ok((request, mut respond))) = connection.accept().await {
        tokio::spawn(async move {
            let service = Reader::new(request.into_body(), 100).next().await.unwrap().unwrap();
            grpc::answer(&mut respond, Bytes::from(vec![8, if service.is_empty() { 1 } else { 2 }])).unwrap();
        });
    }
}

pub(crate) async fn start(variables: &[&str]) -> Workload {
    let mut workload = Workload::new(&new_root(), 0);
    workload.start(variables);
    eventually("the port is open", async || http("127.0.0.1", 15020, "GET /healthz/ready").await.0 == 503).await;
    workload
}

#[test]
fn probes_reach_the_application() {
    in_pod(async {
        let mut tls = Arc::new(Authority::self_signed("other").unwrap()).server_config(&["other"]).unwrap();
        Arc::make_mut(&mut tls).alpn_protocols.clear();
        let tls = TlsAcceptor::from(tls);
        serve(80, answer_http).await;
        serve(81, answer_grpc).await;
        serve(443, move |socket| {
            let accept = tls.accept(socket);
            async { answer_http(accept.await.unwrap()).await }
        })
        .await;
        let get = |port, scheme, path| json!({"httpGet": {"port": port, "scheme": scheme, "path": path, "httpHeaders": [{"name": "Host", "value": "app"}]}});
        let cases = [
            (get(80, "HTTP", "/200?full"), 200),
            (get(80, "HTTP", "503"), 503),
            (get(80, "HTTP", "/302"), 200),
            (get(443, "HTTPS", "/200"), 200),
            (get(82, "HTTP", "/200"), 500),
            (json!({"tcpSocket": {"port": 80}}), 200),
            (json!({"tcpSocket": {"port": 82}}), 500),
            (json!({"grpc": {"port": 81, "service": null}}), 200),
            (json!({"grpc": {"port": 81, "service": "down"}}), 500),
        ];
        let mut probes = json!({});
        for (number, (probe, _)) in cases.iter().enumerate() {
            let path = format!("/app-health/{number}/readyz");
            probes[&path] = probe.clone();
            probes[&path]["timeoutSeconds"] = 20.into();
        }
        let _workload = start(&[&format!("ISTIO_KUBE_APP_PROBERS={probes}")]).await;
        for (number, (probe, expected)) in cases.iter().enumerate() {
            let (status, response) = http(POD_IP, 15020, &format!("GET /app-health/{number}/readyz")).await;
            assert!(status == *expected && !response.contains("secret"), "{probe}: {response}");
        }
        assert_eq!(http(POD_IP, 15020, "GET /app-health/other/readyz").await.0, 404);
    });
}

#[test]
fn only_the_pod_may_drain_or_end_the_agent() {
    in_pod(async {
        let mut workload = start(&[]).await;
        for path in ["/drain", "/quitquitquit"] {
            for (from, port, method, expected) in [
                (POD_IP, 15020, "POST", 403),
                ("127.0.0.6", 15020, "POST", 403),
                ("127.0.0.1", 15021, "POST", 404),
                ("127.0.0.1", 15020, "GET", 405),
                ("127.0.0.1", 15020, "POST", 200),
            ] {
                assert_eq!(http(from, port, &format!("{method} {path}")).await.0, expected, "{path} from {from}");
            }
        }
        assert_eq!(workload.exit().await, ExitCode::SUCCESS);
    });
}

#[test]
fn the_hooks_say_why_they_fail() {
    in_pod(async {
        assert!(format!("{:#}", hooks::drain(15020).await.unwrap_err()).contains("nothing listens on port 15020"));
        let _workload = start(&[]).await;
        let error = hooks::wait(15020, Duration::from_millis(200)).await.unwrap_err();
        assert!(format!("{error:#}").contains("the workload has no certificate yet"), "{error:#}");
        hooks::drain(15020).await.unwrap();
    });
}
