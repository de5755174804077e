//! The monitoring port: metrics, readiness, the state of the certificate authority, and reports for the console.

use std::sync::Arc;

use http::{Method, Request, StatusCode};
use lateen_console::report;
use lateen_web::{JSON, Response, TEXT, accept, converse, names_this_machine, response};
use prometheus_client::{encoding::text::encode, registry::Registry};
use tokio::net::TcpListener;

use crate::inspect::Inspector;

pub(crate) struct Admin {
    pub(crate) registry: Registry,
    pub(crate) ca: lateen_ca::Ca,
    pub(crate) xds: lateen_xds::Server,
    pub(crate) inspector: Inspector,
}

impl Admin {
    /// It is only started once the first load is complete, so answering at all means being ready.
    pub(crate) async fn serve(self, listener: TcpListener) {
        let admin = Arc::new(self);
        let serving = accept(listener, |socket, peer| {
            let admin = admin.clone();
            let is_local =
                peer.ip().to_canonical().is_loopback() || socket.local_addr().is_ok_and(|own| own.ip() == peer.ip());
            async move { converse(socket, |request| admin.answer(request.map(drop), is_local)).await }
        });
        tokio::join!(serving, admin.inspector.tidy());
    }

    async fn answer(&self, request: Request<()>, is_local: bool) -> Response {
        match (request.method(), request.uri().path()) {
            (&Method::GET | &Method::HEAD, "/ready") => response(StatusCode::OK, TEXT, "ready\n"),
            (&Method::GET | &Method::HEAD, "/metrics") => {
                let mut text = String::new();
                let status =
                    encode(&mut text, &self.registry).map_or(StatusCode::INTERNAL_SERVER_ERROR, |()| StatusCode::OK);
                response(status, "application/openmetrics-text; version=1.0.0; charset=utf-8", text)
            }
            (&Method::GET, "/ca/status") => response(StatusCode::OK, JSON, self.ca.status_json(&self.xds, is_local)),
            (&Method::GET, path) if path.starts_with(report::PREFIX) => {
                if !is_local || !names_this_machine(&request) {
                    return response(StatusCode::FORBIDDEN, TEXT, "this is only for callers on the same machine\n");
                }
                match self.inspector.answer(request.uri()).await {
                    Ok(json) => response(StatusCode::OK, JSON, json),
                    Err(error) => response(StatusCode::BAD_REQUEST, TEXT, format!("{error:#}\n")),
                }
            }
            _ => response(StatusCode::NOT_FOUND, TEXT, "try GET /ready, /metrics or /ca/status\n"),
        }
    }
}
