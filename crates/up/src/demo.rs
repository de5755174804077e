//! The application of a workload that has no command. It says who it is, and who has called.

use std::convert::Infallible;
use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use http::{HeaderMap, Request, Response, StatusCode, header};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::net::{TcpListener, TcpStream};

use crate::network::accept_each;

const MAX_DELAY: Duration = Duration::from_secs(300);

/// Runs until it is killed.
#[tokio::main(flavor = "current_thread")]
pub(crate) async fn serve(ports: &[u16]) -> Result<()> {
    let pod: Arc<str> = std::env::var("POD_NAME").context("POD_NAME is not set")?.into();
    for &port in ports {
        let listener = TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).await;
        let (listener, pod) = (listener.with_context(|| format!("cannot listen on port {port}"))?, pod.clone());
        tokio::spawn(
            async move { accept_each(|| listener.accept(), |(client, _)| converse(pod.clone(), client)).await },
        );
    }
    std::future::pending().await
}

async fn converse(pod: Arc<str>, client: TcpStream) -> io::Result<()> {
    client.set_nodelay(true)?;
    let service = hyper::service::service_fn(|request| respond(pod.clone(), request));
    let server = auto::Builder::new(TokioExecutor::new());
    server.serve_connection(TokioIo::new(client), service).await.map_err(io::Error::other)
}

async fn respond(pod: Arc<str>, request: Request<Incoming>) -> Result<Response<String>, Infallible> {
    let (head, mut body) = request.into_parts();
    while let Some(Ok(_)) = body.frame().await {}
    let target = head.uri.path_and_query().map_or("", |target| target.as_str());
    let from = caller(&head.headers).map(|caller| format!(" from {caller}")).unwrap_or_default();
    let mut response = Response::new(format!("{pod} got {} {target}{from}\n", head.method));
    response.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static("text/plain; charset=utf-8"));
    match head.uri.path().rsplit('/').collect::<Vec<_>>()[..] {
        ["headers", ..] => response.body_mut().extend(
            head.headers.iter().map(|(name, value)| format!("{name}: {}\n", String::from_utf8_lossy(value.as_bytes()))),
        ),
        [code, "status", ..] => {
            let code = code.parse::<StatusCode>().ok().filter(|code| !code.is_informational());
            *response.status_mut() = code.unwrap_or(StatusCode::BAD_REQUEST);
        }
        [seconds, "delay", ..] => match seconds.parse().map(Duration::try_from_secs_f64) {
            Ok(Ok(delay)) if delay <= MAX_DELAY => tokio::time::sleep(delay).await,
            _ => *response.status_mut() = StatusCode::BAD_REQUEST,
        },
        _ => {}
    }
    Ok(response)
}

/// The identity that the sidecar has verified, which it adds last.
fn caller(headers: &HeaderMap) -> Option<&str> {
    let hops = headers.get_all("x-forwarded-client-cert").iter().next_back()?.to_str().ok()?;
    hops.rsplit_once("URI=")?.1.split([';', ',']).next()
}
