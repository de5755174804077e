//! The application's probes. The kubelet has no mesh identity, so injection points them here.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http::{Request, StatusCode};
use lateen_handoff::probes::{Action, Header, HttpGet, Probe, Probes, Scheme};
use lateen_xds::grpc::Channel;
use prost::Message;
use tokio::net::{TcpSocket, TcpStream};

use super::client::{probe_connector, send_request};

const HEALTH_CHECK: &str = "/grpc.health.v1.Health/Check";
const SERVING: i32 = 1;

#[derive(Message)]
struct HealthCheckRequest {
    #[prost(string, tag = "1")]
    service: String,
}

#[derive(Message)]
struct HealthCheckResponse {
    #[prost(int32, tag = "1")]
    status: i32,
}

pub(crate) fn parse(json: &str) -> Result<Probes> {
    let probes: Probes = serde_json::from_str(json)?;
    for path in probes.keys() {
        let is_probe = ["/app-health/", "/app-lifecycle/"].iter().any(|prefix| path.starts_with(prefix));
        ensure!(is_probe, "{path} is not under /app-health or /app-lifecycle");
    }
    Ok(probes)
}

/// The status for the kubelet. The application's body is not passed on, since anyone may ask.
pub(super) async fn run(probe: &Probe, pod: IpAddr, headers: &HeaderMap) -> Result<StatusCode> {
    let attempt = async {
        match &probe.action {
            Action::HttpGet(get) => http_get(get, pod, headers).await,
            Action::TcpSocket { port } => connect(pod, *port).await.map(|_| StatusCode::OK),
            Action::Grpc { port, service } => {
                let channel = Channel::connect(connect(pod, *port).await?).await?;
                let request = HealthCheckRequest { service: service.clone().unwrap_or_default() };
                let response: HealthCheckResponse = channel.unary(HEALTH_CHECK, HeaderMap::new(), &request).await?;
                ensure!(response.status == SERVING, "the application is not serving");
                Ok(StatusCode::OK)
            }
        }
    };
    let timeout = Duration::from_secs(probe.timeout_seconds.max(1).into());
    tokio::time::timeout(timeout, attempt).await.context("the application does not answer")?
}

async fn http_get(get: &HttpGet, pod: IpAddr, received: &HeaderMap) -> Result<StatusCode> {
    let mut request = Request::get(format!("/{}", get.path.strip_prefix('/').unwrap_or(&get.path))).body(())?;
    *request.headers_mut() = headers(get, pod, received)?;
    let socket = connect(pod, get.port).await?;
    let (response, _) = if get.scheme == Scheme::Https {
        send_request(probe_connector()?.connect(pod.into(), socket).await?, request).await?
    } else {
        send_request(socket, request).await?
    };
    // The kubelet counts a redirect as success, but would follow it to this port.
    Ok(if response.status().is_redirection() { StatusCode::OK } else { response.status() })
}

/// The probe's own headers, over the kubelet's.
fn headers(get: &HttpGet, pod: IpAddr, received: &HeaderMap) -> Result<HeaderMap> {
    let mut headers = received.clone();
    for framing in [header::CONTENT_LENGTH, header::TRANSFER_ENCODING, header::UPGRADE, header::EXPECT] {
        headers.remove(framing);
    }
    headers.insert(header::CONNECTION, HeaderValue::from_static("close"));
    headers.insert(header::HOST, SocketAddr::new(pod, get.port).to_string().parse()?);
    let mut own = HeaderMap::new();
    for Header { name, value } in &get.http_headers {
        own.try_append(name.parse::<HeaderName>()?, value.parse()?)?;
    }
    headers.extend(own);
    Ok(headers)
}

/// The address that the capture rules let through to the application.
pub(super) fn passthrough_source(family_of: IpAddr) -> IpAddr {
    if family_of.is_ipv4() { Ipv4Addr::new(127, 0, 0, 6).into() } else { Ipv6Addr::from_bits(6).into() }
}

async fn connect(pod: IpAddr, port: u16) -> Result<TcpStream> {
    let socket = if pod.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // ::6 exists only where traffic is captured, and is not needed elsewhere.
    let _ = socket.bind(SocketAddr::new(passthrough_source(pod), 0));
    Ok(socket.connect(SocketAddr::new(pod, port)).await?)
}
