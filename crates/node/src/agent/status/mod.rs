//! The status port: readiness, the application's probes, metrics, and the pod's own requests to drain and quit.

mod client;
mod metrics;
mod page;
mod probes;
mod quiet;

use std::convert::Infallible;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use http::request::Parts;
use http::{Method, Request, Response, StatusCode};
use http_body_util::Either;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use lateen_handoff::{probes::QUIET_PATH, scrape::MERGED_PATH};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

pub(super) use client::call_within_pod;
pub(super) use metrics::{Counts as ScrapeCounts, alone as metrics_page};
pub(super) use page::Page;
pub(super) use probes::parse as parse_probes;

use super::{Agent, ambient, envoy, native, serve};

pub(super) const READY_PATH: &str = "/healthz/ready";
const MAX_HEAD_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Phase {
    #[default]
    Serving,
    /// After `/drain`.
    Drained,
    /// After a signal.
    Stopping,
    /// After `/quitquitquit`.
    Quitting,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    Everything,
    Readiness,
    /// The native proxy's own ports.
    Admin,
    Metrics,
}

pub(super) fn start(agent: &Arc<Agent>, services: &mut JoinSet<()>) -> Result<()> {
    let settings = &agent.settings;
    // Envoy has the readiness port if it runs, and passes its requests here.
    let readiness = (!settings.envoy.is_enabled).then_some((settings.envoy.status_port, Scope::Readiness));
    let own = [(settings.proxy.proxy_admin_port, Scope::Admin), (settings.envoy.prometheus_port, Scope::Metrics)];
    let own = own
        .into_iter()
        .filter(|(_, scope)| agent.native.is_some() || agent.ambient.is_some() && *scope == Scope::Admin);
    let ports = [(settings.proxy.status_port, Scope::Everything)].into_iter().chain(readiness).chain(own);
    for (port, scope) in ports.filter(|(port, _)| *port != 0) {
        let bind = |ip: IpAddr| serve::bind_tcp(SocketAddr::new(ip, port));
        let listener = match scope {
            Scope::Admin => bind(settings.pod.loopback()),
            _ => bind(Ipv6Addr::UNSPECIFIED.into()).or_else(|_| bind(Ipv4Addr::UNSPECIFIED.into())),
        };
        let (listener, agent) = (listener.with_context(|| format!("cannot listen on port {port}"))?, agent.clone());
        let task = move |(socket, client): (_, SocketAddr)| connection(agent.clone(), socket, client.ip(), scope);
        services.spawn(async move { serve::each(|| listener.accept(), task).await });
    }
    Ok(())
}

async fn connection(agent: Arc<Agent>, socket: TcpStream, client: IpAddr, scope: Scope) {
    let agent = &agent;
    let service = service_fn(|request: Request<_>| async move {
        let (request, _) = request.into_parts();
        let (status, text) = match page(agent, &request, client, scope).await {
            Some(Ok(page)) => return Ok(page.map(Either::Right)),
            Some(Err(refusal)) => refusal,
            None => answer(agent, &request, client, scope).await,
        };
        let mut response = Response::new(Either::Left(text));
        *response.status_mut() = status;
        Ok::<_, Infallible>(response)
    });
    let mut server = http1::Builder::new();
    // The timer brings a deadline for each request's head.
    server.timer(TokioTimer::new()).max_buf_size(MAX_HEAD_BYTES);
    if let Err(error) = server.serve_connection(TokioIo::new(socket), service).await {
        tracing::debug!(%error, "a status connection has failed");
    }
}

/// The answers that are streamed.
async fn page(
    agent: &Arc<Agent>,
    request: &Parts,
    client: IpAddr,
    scope: Scope,
) -> Option<Result<Response<Page>, (StatusCode, String)>> {
    let is_admin = scope == Scope::Admin && is_in_pod(client) && request.method == Method::GET;
    if let Some(ambient) = &agent.ambient {
        let is_metrics = scope == Scope::Everything && ["/metrics", MERGED_PATH].contains(&request.uri.path());
        return is_metrics.then(|| Ok(ambient::metrics(ambient)));
    }
    match (request.uri.path(), &agent.native) {
        (MERGED_PATH, _) if scope == Scope::Everything => Some(Ok(metrics::merged(agent.clone(), request).await)),
        (MERGED_PATH, Some(native)) if is_admin || scope == Scope::Metrics => {
            Some(Ok(metrics::alone(native.proxy.metrics())))
        }
        ("/tap", Some(native)) if is_admin => Some(native::tap(native)),
        _ => None,
    }
}

async fn answer(agent: &Agent, request: &Parts, client: IpAddr, scope: Scope) -> (StatusCode, String) {
    let empty = |status| (status, String::new());
    match (scope, &agent.native, &agent.ambient) {
        (Scope::Admin, ..) if !is_in_pod(client) => return empty(StatusCode::FORBIDDEN),
        (Scope::Admin, Some(native), _) => return native::answer(agent, native, request),
        (Scope::Admin, _, Some(ambient)) => return ambient::answer(ambient, request),
        _ => {}
    }
    let verdict =
        |outcome: Result<StatusCode>, failure| outcome.map_or_else(|error| (failure, format!("{error:#}\n")), empty);
    match request.uri.path() {
        _ if scope == Scope::Metrics => empty(StatusCode::NOT_FOUND),
        READY_PATH => verdict(check_ready(agent).await.map(|()| StatusCode::OK), StatusCode::SERVICE_UNAVAILABLE),
        _ if scope == Scope::Readiness => empty(StatusCode::NOT_FOUND),
        "/quitquitquit" | "/drain" if !is_in_pod(client) => empty(StatusCode::FORBIDDEN),
        "/quitquitquit" | "/drain" if request.method != Method::POST => empty(StatusCode::METHOD_NOT_ALLOWED),
        "/quitquitquit" => {
            agent.phase.send_replace(Phase::Quitting);
            empty(StatusCode::OK)
        }
        "/drain" => verdict(drain(agent).await.map(|()| StatusCode::OK), StatusCode::INTERNAL_SERVER_ERROR),
        QUIET_PATH => {
            quiet::wait(agent).await;
            empty(StatusCode::OK)
        }
        path => match agent.settings.probes.get(path) {
            Some(probe) => verdict(
                probes::run(probe, agent.settings.pod.ip, &request.headers).await,
                StatusCode::INTERNAL_SERVER_ERROR,
            ),
            None => empty(StatusCode::NOT_FOUND),
        },
    }
}

/// The sidecar passes on strangers' connections from a loopback address of its own.
fn is_in_pod(client: IpAddr) -> bool {
    let client = client.to_canonical();
    client.is_loopback() && client != probes::passthrough_source(client)
}

async fn check_ready(agent: &Agent) -> Result<()> {
    let settings = &agent.settings;
    ensure!(matches!(*agent.phase.borrow(), Phase::Serving | Phase::Drained), "the agent is stopping");
    let identity = agent.store.current().context("the workload has no certificate yet")?;
    ensure!(!identity.certificate.remaining().is_zero(), "the workload's certificate has expired");
    ensure!(settings.certificates.output.is_none() || agent.store.is_exported(), "the certificate is not written yet");
    ensure!(settings.dns.is_none() || agent.names.borrow().is_some(), "the DNS proxy has no names yet");
    agent.check_own_proxy().map_err(anyhow::Error::msg)?;
    if settings.envoy.is_enabled { envoy::check_ready(settings).await } else { Ok(()) }
}

async fn drain(agent: &Agent) -> Result<()> {
    agent.native.iter().for_each(|native| native.proxy.drain());
    if agent.settings.envoy.is_enabled {
        envoy::drain(&agent.settings).await?;
    }
    agent.phase.send_modify(|phase| {
        if *phase == Phase::Serving {
            *phase = Phase::Drained;
        }
    });
    Ok(())
}
