//! The monitoring port: metrics, readiness and the state of the certificate authority.

use std::{convert::Infallible, net::SocketAddr, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, header::CONTENT_TYPE};
use http_body_util::Full;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use prometheus_client::{encoding::text::encode, registry::Registry};
use tokio::{net::TcpListener, task::JoinSet};

const MAX_CONNECTIONS: usize = 256;
/// Accepting fails while the process is out of descriptors, and would at once fail again.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub(crate) struct Admin {
    pub(crate) registry: Registry,
    pub(crate) ca: lateen_ca::Ca,
    pub(crate) xds: lateen_xds::Server,
}

impl Admin {
    /// It is only started once the first load is complete, so answering at all means being ready.
    pub(crate) async fn serve(self, listener: TcpListener) {
        let (admin, mut connections) = (Arc::new(self), JoinSet::new());
        loop {
            tokio::select! {
                Some(_) = connections.join_next() => {}
                accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                    Ok((socket, peer)) => {
                        let admin = admin.clone();
                        let answer = service_fn(move |request| std::future::ready(Ok::<_, Infallible>(admin.answer(&request, peer))));
                        connections.spawn(http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(socket), answer));
                    }
                    Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
                },
            }
        }
    }

    fn answer<B>(&self, request: &Request<B>, peer: SocketAddr) -> Response<Full<Bytes>> {
        const TEXT: &str = "text/plain; charset=utf-8";
        let (status, media_type, body) = match (request.method(), request.uri().path()) {
            (&Method::GET | &Method::HEAD, "/ready") => (StatusCode::OK, TEXT, "ready\n".into()),
            (&Method::GET | &Method::HEAD, "/metrics") => {
                let mut text = String::new();
                let status =
                    encode(&mut text, &self.registry).map_or(StatusCode::INTERNAL_SERVER_ERROR, |()| StatusCode::OK);
                (status, "application/openmetrics-text; version=1.0.0; charset=utf-8", text)
            }
            (&Method::GET, "/ca/status") => (
                StatusCode::OK,
                "application/json",
                self.ca.status_json(&self.xds, peer.ip().to_canonical().is_loopback()),
            ),
            _ => (StatusCode::NOT_FOUND, TEXT, "try GET /ready, /metrics or /ca/status\n".into()),
        };
        let mut response = Response::new(body.into());
        *response.status_mut() = status;
        response.headers_mut().insert(CONTENT_TYPE, http::HeaderValue::from_static(media_type));
        response
    }
}
