//! The application's probes. The kubelet has no mesh identity, so injection points them here.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http::{Request, StatusCode};
use lateen_xds::grpc::Channel;
use prost::Message;
use serde::Deserialize;
use tokio::net::{TcpSocket, TcpStream};

use super::client::{probe_connector, send_request};

const HEALTH_CHECK: &str = "/grpc.health.v1.Health/Check";
const SERVING: i32 = 1;

/// By the path at which each is asked for.
pub(crate) struct Probes(BTreeMap<String, Probe>);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Probe {
    #[serde(flatten)]
    action: Action,
    #[serde(default)]
    timeout_seconds: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Action {
    HttpGet(HttpGet),
    TcpSocket { port: u16 },
    Grpc { port: u16, service: Option<String> },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct HttpGet {
    port: u16,
    #[serde(default)]
    path: String,
    #[serde(default)]
    scheme: String,
    #[serde(default)]
    http_headers: Vec<Header>,
}

#[derive(Deserialize)]
struct Header {
    name: String,
    value: String,
}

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

impl Probes {
    pub(crate) fn parse(json: &str) -> Result<Self> {
        let probes: BTreeMap<String, Probe> = serde_json::from_str(json)?;
        for path in probes.keys() {
            let is_probe = ["/app-health/", "/app-lifecycle/"].iter().any(|prefix| path.starts_with(prefix));
            ensure!(is_probe, "{path} is not under /app-health or /app-lifecycle");
        }
        Ok(Self(probes))
    }

    pub(super) fn get(&self, path: &str) -> Option<&Probe> {
        self.0.get(path)
    }
}

impl Probe {
    /// The status for the kubelet. The application's body is not passed on, since anyone may ask.
    pub(super) async fn run(&self, pod: IpAddr, headers: &HeaderMap) -> Result<StatusCode> {
        let probe = async {
            match &self.action {
                Action::HttpGet(get) => get.run(pod, headers).await,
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
        let timeout = Duration::from_secs(self.timeout_seconds.max(1).into());
        tokio::time::timeout(timeout, probe).await.context("the application does not answer")?
    }
}

impl HttpGet {
    async fn run(&self, pod: IpAddr, received: &HeaderMap) -> Result<StatusCode> {
        let mut request = Request::get(format!("/{}", self.path.strip_prefix('/').unwrap_or(&self.path))).body(())?;
        *request.headers_mut() = self.headers(pod, received)?;
        let socket = connect(pod, self.port).await?;
        let (response, _) = if self.scheme.eq_ignore_ascii_case("https") {
            send_request(probe_connector()?.connect(pod.into(), socket).await?, request).await?
        } else {
            send_request(socket, request).await?
        };
        // The kubelet counts a redirect as success, but would follow it to this port.
        Ok(if response.status().is_redirection() { StatusCode::OK } else { response.status() })
    }

    /// The probe's own headers, over the kubelet's.
    fn headers(&self, pod: IpAddr, received: &HeaderMap) -> Result<HeaderMap> {
        let mut headers = received.clone();
        for framing in [header::CONTENT_LENGTH, header::TRANSFER_ENCODING, header::UPGRADE, header::EXPECT] {
            headers.remove(framing);
        }
        headers.insert(header::CONNECTION, HeaderValue::from_static("close"));
        headers.insert(header::HOST, SocketAddr::new(pod, self.port).to_string().parse()?);
        let mut own = HeaderMap::new();
        for Header { name, value } in &self.http_headers {
            own.try_append(name.parse::<HeaderName>()?, value.parse()?)?;
        }
        headers.extend(own);
        Ok(headers)
    }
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
