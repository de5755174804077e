//! The port that the API server calls: `/validate` for the mesh's resources, and `/inject` for pods.

mod inject;
mod metrics;
mod review;
mod validate;

use std::{sync::Arc, time::Duration};

use http::{Method, Request, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
pub(crate) use inject::Injection;
use lateen_web::{JSON, Response, TEXT, accept, converse, response};
use prometheus_client::registry::Registry;
use review::Review;
use tokio::{net::TcpListener, sync::Semaphore, time::timeout};
use tokio_rustls::{TlsAcceptor, rustls::ServerConfig};

/// The API server takes objects of 3 MiB, and a review has the old one too.
const MAX_BODY_BYTES: usize = 8 << 20;
/// Any pod can reach this port, and must not be able to fill the memory with bodies.
const MAX_BYTES_AT_ONCE: usize = 64 << 20;
/// For a handshake, and for a request. The API server waits 10 s.
const TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Webhooks {
    injection: Injection,
    room: Semaphore,
    metrics: metrics::Metrics,
}

impl Webhooks {
    pub(crate) fn new(injection: Injection, registry: &mut Registry) -> Self {
        Self { injection, room: Semaphore::new(MAX_BYTES_AT_ONCE), metrics: metrics::Metrics::register(registry) }
    }

    pub(crate) async fn serve(self, listener: TcpListener, tls: Arc<ServerConfig>) {
        let (webhooks, tls) = (Arc::new(self), TlsAcceptor::from(tls));
        accept(listener, |socket, _| {
            drop(socket.set_nodelay(true));
            let (webhooks, handshake) = (webhooks.clone(), tls.accept(socket));
            async move {
                let Ok(Ok(socket)) = timeout(TIMEOUT, handshake).await else { return };
                converse(socket, |request| async {
                    let outcome = timeout(TIMEOUT, webhooks.answer(request)).await;
                    let outcome = outcome.unwrap_or_else(|_| Err((StatusCode::REQUEST_TIMEOUT, "too slow".into())));
                    outcome.unwrap_or_else(|(status, reason)| response(status, TEXT, reason + "\n"))
                })
                .await;
            }
        })
        .await;
    }

    async fn answer(&self, request: Request<Incoming>) -> Result<Response, (StatusCode, String)> {
        let webhook = match (request.method(), request.uri().path()) {
            (&Method::POST, "/validate") => "validate",
            (&Method::POST, "/inject") => "inject",
            _ => return Err((StatusCode::NOT_FOUND, "try POST /validate or /inject".into())),
        };
        let too_large = || (StatusCode::PAYLOAD_TOO_LARGE, format!("a review may have {} MiB", MAX_BODY_BYTES >> 20));
        let size = request.body().size_hint().upper().unwrap_or(MAX_BODY_BYTES as u64);
        let size = u32::try_from(size).ok().filter(|size| *size as usize <= MAX_BODY_BYTES).ok_or_else(too_large)?;
        let _room = self.room.acquire_many(size).await;
        let body = Limited::new(request.into_body(), MAX_BODY_BYTES).collect().await.map_err(|error| {
            if error.is::<LengthLimitError>() { too_large() } else { (StatusCode::BAD_REQUEST, error.to_string()) }
        })?;
        let Review { request } = serde_json::from_slice(&body.to_bytes())
            .map_err(|error| (StatusCode::BAD_REQUEST, format!("this is not an AdmissionReview: {error}")))?;
        let verdict = match &request.object {
            None => review::Verdict::default(),
            Some(object) if webhook == "inject" => self.injection.judge(&request.namespace, object).await,
            Some(object) => validate::judge(object, request.old_object.as_deref()),
        };
        self.metrics.count(webhook, &verdict);
        Ok(response(StatusCode::OK, JSON, verdict.answer(&request.uid).to_string()))
    }
}
