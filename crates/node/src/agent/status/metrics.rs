//! One page of metrics for the pod: the agent's, the proxy's and the application's.
//!
//! It is passed on in whole lines as it is read, so its size costs no memory and a source that breaks off spoils no
//! other. A source that fails is left out and counted, since the rest may say why.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode, Uri, header};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use lateen_handoff::scrape::{MERGED_PATH, Target};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};

use super::Page;
use super::client::{connect_within_pod, send_request};
use crate::agent::Agent;

const TEXT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
const TEXT: HeaderValue = HeaderValue::from_static(TEXT_TYPE);
const OPEN_METRICS: &str = "application/openmetrics-text";
const OPEN_METRICS_OR_TEXT: HeaderValue =
    HeaderValue::from_static("application/openmetrics-text; version=1.0.0, text/plain; version=0.0.4; q=0.5");
const END: &[u8] = b"# EOF";
const TIMEOUT_HEADER: &str = "x-prometheus-scrape-timeout-seconds";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_LINE_BYTES: usize = 1 << 20;
const MAX_REDIRECTS: usize = 3;

#[derive(Default)]
pub(crate) struct Counts {
    scrapes: AtomicU64,
    application_failures: AtomicU64,
    envoy_failures: AtomicU64,
}

#[derive(Clone, Copy)]
enum Source {
    Envoy,
    Application,
}

/// A response that is being read, and its connection.
type Opened = (Response<Incoming>, JoinSet<hyper::Result<()>>);

pub(super) async fn merged(agent: Arc<Agent>, request: &Parts) -> Response<Page> {
    agent.scrapes.scrapes.fetch_add(1, Ordering::Relaxed);
    // The scraper gives up at its timeout, and should have the healthy sources' metrics by then.
    let (start, timeout) = (Instant::now(), timeout(&request.headers));
    let (heads_due, bodies_due) = (start + timeout.mul_f32(0.8), start + timeout.mul_f32(0.95));
    let mut calls = JoinSet::new();
    for (index, (source, target, headers)) in sources(&agent, request).enumerate() {
        calls.spawn(async move {
            let opened = timeout_at(heads_due, open(target, headers)).await.context("it does not answer");
            (index, source, opened.flatten())
        });
    }
    let mut calls = calls.join_all().await;
    calls.sort_by_key(|(index, ..)| *index);

    let formats = calls.iter().filter_map(|(.., opened)| opened.as_ref().ok()?.0.headers().get(header::CONTENT_TYPE));
    let open_metrics = formats.into_iter().find(|format| format.as_bytes().starts_with(OPEN_METRICS.as_bytes()));
    let open_metrics = open_metrics.filter(|_| offers_open_metrics(&agent, &request.headers)).cloned();
    let end = if open_metrics.is_some() { "# EOF\n" } else { "" };
    let mut response = Page::written(TEXT_TYPE, |sender| async move {
        if let Some(native) = &agent.native {
            pass_on_native(native.proxy.metrics(), &sender).await;
        }
        for (_, source, opened) in calls {
            let passed = async { pass_on(opened?, &sender, bodies_due).await }.await;
            if let (Err(error), false) = (passed, sender.is_closed()) {
                agent.scrapes.fail(source, &error);
            }
        }
        let _ = sender.send((agent.scrapes.text() + end).into()).await;
    });
    response.headers_mut().insert(header::CONTENT_TYPE, open_metrics.unwrap_or(TEXT));
    response
}

/// The native proxy's, and no others.
pub(crate) fn alone(metrics: impl Iterator<Item = String> + Send + 'static) -> Response<Page> {
    Page::written(TEXT_TYPE, |sender| async move { pass_on_native(metrics, &sender).await })
}

async fn pass_on_native(metrics: impl Iterator<Item = String>, page: &mpsc::Sender<Bytes>) {
    for lines in metrics {
        if page.send(lines.into()).await.is_err() {
            return;
        }
    }
}

fn timeout(headers: &HeaderMap) -> Duration {
    let given = || Duration::try_from_secs_f64(headers.get(TIMEOUT_HEADER)?.to_str().ok()?.parse().ok()?).ok();
    given().unwrap_or(DEFAULT_TIMEOUT).min(MAX_TIMEOUT)
}

/// Several applications might not agree on it, and all can give plain text.
fn offers_open_metrics(agent: &Agent, headers: &HeaderMap) -> bool {
    let mut accepted = headers.get_all(header::ACCEPT).iter().filter_map(|accepted| accepted.to_str().ok());
    agent.settings.scrape_targets.len() == 1 && accepted.any(|formats| formats.contains(OPEN_METRICS))
}

fn sources<'a>(agent: &'a Agent, request: &'a Parts) -> impl Iterator<Item = (Source, Target, HeaderMap)> + 'a {
    let settings = &agent.settings;
    let path = request.uri.query().map_or(MERGED_PATH.into(), |query| format!("{MERGED_PATH}?{query}"));
    let envoy = settings.envoy.is_enabled.then_some((
        Source::Envoy,
        Target { port: settings.envoy.prometheus_port, path },
        TEXT,
    ));
    let accepted = if offers_open_metrics(agent, &request.headers) { OPEN_METRICS_OR_TEXT } else { TEXT };
    let applications =
        settings.scrape_targets.iter().map(move |target| (Source::Application, target.clone(), accepted.clone()));
    envoy.into_iter().chain(applications).map(|(source, target, accepted)| {
        let kept = request.headers.iter().filter(|(name, _)| *name == header::USER_AGENT || *name == TIMEOUT_HEADER);
        let kept = kept.map(|(name, value)| (name.clone(), value.clone()));
        (source, target, kept.chain([(header::ACCEPT, accepted)]).collect())
    })
}

/// Frameworks redirect `/metrics` to `/metrics/`. Only the path is followed, so the call stays on its port.
async fn open(Target { port, mut path }: Target, headers: HeaderMap) -> Result<Opened> {
    for _ in 0..=MAX_REDIRECTS {
        let mut request = Request::get(&path).header(header::HOST, format!("localhost:{port}")).body(())?;
        request.headers_mut().extend(headers.clone());
        let socket = connect_within_pod(port).await.with_context(|| format!("cannot connect to port {port}"))?;
        let (response, connection) = send_request(socket, request).await?;
        let location =
            response.headers().get(header::LOCATION).and_then(|location| Uri::try_from(location.as_bytes()).ok());
        match (response.status(), location.as_ref().and_then(Uri::path_and_query)) {
            (StatusCode::OK, _) => return Ok((response, connection)),
            (status, Some(next)) if status.is_redirection() => path = next.to_string(),
            (status, _) => bail!("port {port} answers {path} with {status}"),
        }
    }
    bail!("port {port} redirects more than {MAX_REDIRECTS} times")
}

async fn pass_on((response, _connection): Opened, page: &mpsc::Sender<Bytes>, due: Instant) -> Result<()> {
    let (mut body, mut pending) = (response.into_body(), Vec::new());
    while let Some(frame) = timeout_at(due, body.frame()).await.context("its answer is too slow")? {
        pending.extend(frame?.into_data().unwrap_or_default());
        let whole = pending.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1);
        page.send(lines(pending.drain(..whole).as_slice())).await?;
        ensure!(pending.len() <= MAX_LINE_BYTES, "a line is longer than {} MiB", MAX_LINE_BYTES >> 20);
    }
    Ok(page.send(lines(&pending)).await?)
}

/// Without what OpenMetrics forbids in the middle of a page: its end, and empty lines.
fn lines(text: &[u8]) -> Bytes {
    let kept = text.split(|byte| *byte == b'\n').filter(|line| ![END, b""].contains(&line.trim_ascii()));
    kept.flat_map(|line| [line, b"\n"]).collect::<Vec<_>>().concat().into()
}

impl Counts {
    fn fail(&self, source: Source, error: &anyhow::Error) {
        let (count, whose) = match source {
            Source::Envoy => (&self.envoy_failures, "Envoy's"),
            Source::Application => (&self.application_failures, "the application's"),
        };
        count.fetch_add(1, Ordering::Relaxed);
        tracing::warn!("cannot read {whose} metrics: {error:#}");
    }

    fn text(&self) -> String {
        let [scrapes, application, envoy] = [&self.scrapes, &self.application_failures, &self.envoy_failures]
            .map(|count| count.load(Ordering::Relaxed));
        format!(
            "# TYPE istio_agent_scrapes_total counter\n\
             istio_agent_scrapes_total {scrapes}\n\
             # TYPE istio_agent_scrape_failures_total counter\n\
             istio_agent_scrape_failures_total{{type=\"application\"}} {application}\n\
             istio_agent_scrape_failures_total{{type=\"envoy\"}} {envoy}\n"
        )
    }
}
