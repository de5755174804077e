//! The monitoring port: metrics, readiness and the state of the certificate authority.

use std::{future::ready, net::SocketAddr, sync::Arc};

use http::{Method, Request, StatusCode};
use prometheus_client::{encoding::text::encode, registry::Registry};
use tokio::net::TcpListener;

use crate::http::{JSON, Response, TEXT, accept, converse, response};

pub(crate) struct Admin {
    pub(crate) registry: Registry,
    pub(crate) ca: lateen_ca::Ca,
    pub(crate) xds: lateen_xds::Server,
}

impl Admin {
    /// It is only started once the first load is complete, so answering at all means being ready.
    pub(crate) async fn serve(self, listener: TcpListener) {
        let admin = Arc::new(self);
        accept(listener, |socket, peer| {
            let admin = admin.clone();
            converse(socket, move |request| ready(admin.answer(&request, peer)))
        })
        .await;
    }

    fn answer<B>(&self, request: &Request<B>, peer: SocketAddr) -> Response {
        match (request.method(), request.uri().path()) {
            (&Method::GET | &Method::HEAD, "/ready") => response(StatusCode::OK, TEXT, "ready\n"),
            (&Method::GET | &Method::HEAD, "/metrics") => {
                let mut text = String::new();
                let status =
                    encode(&mut text, &self.registry).map_or(StatusCode::INTERNAL_SERVER_ERROR, |()| StatusCode::OK);
                response(status, "application/openmetrics-text; version=1.0.0; charset=utf-8", text)
            }
            (&Method::GET, "/ca/status") => {
                response(StatusCode::OK, JSON, self.ca.status_json(&self.xds, peer.ip().to_canonical().is_loopback()))
            }
            _ => response(StatusCode::NOT_FOUND, TEXT, "try GET /ready, /metrics or /ca/status\n"),
        }
    }
}
