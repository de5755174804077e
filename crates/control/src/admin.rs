//! The monitoring port: metrics, readiness, the state of the certificate authority, reports for the console, the debug
//! pages and the log's levels.

use std::sync::Arc;

use http::{Method, Request, StatusCode, header::AUTHORIZATION};
use hyper::body::Incoming;
use lateen_console::{debug, report};
use lateen_web::{JSON, Response, TEXT, accept, converse, names_this_machine, response};
use lateen_xds::{Code, Status};
use prometheus_client::{encoding::text::encode, registry::Registry};
use tokio::net::TcpListener;

use crate::{
    debug::{Debug, Reach},
    inspect::Inspector,
    logging,
};

pub(crate) struct Admin {
    pub(crate) registry: Registry,
    pub(crate) ca: lateen_ca::Ca,
    pub(crate) xds: lateen_xds::Server,
    pub(crate) inspector: Arc<Inspector>,
    pub(crate) debug: Arc<Debug>,
}

impl Admin {
    /// It is only started once the first load is complete, so answering at all means being ready.
    pub(crate) async fn serve(self, listener: TcpListener) {
        let admin = Arc::new(self);
        let serving = accept(listener, |socket, peer| {
            let admin = admin.clone();
            let is_local =
                peer.ip().to_canonical().is_loopback() || socket.local_addr().is_ok_and(|own| own.ip() == peer.ip());
            async move { converse(socket, |request| admin.answer(request, is_local)).await }
        });
        tokio::join!(serving, admin.inspector.tidy());
    }

    async fn answer(&self, request: Request<Incoming>, is_local: bool) -> Response {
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
            (method, path)
                if method == Method::GET && path.starts_with(debug::PREFIX) || path.starts_with(debug::SCOPES) =>
            {
                self.guarded(request, is_local).await.unwrap_or_else(|status| refusal(&status))
            }
            _ => response(StatusCode::NOT_FOUND, TEXT, "try GET /ready, /metrics, /ca/status or /debug\n"),
        }
    }

    async fn guarded(&self, request: Request<Incoming>, is_local: bool) -> Result<Response, Status> {
        let is_local = is_local && names_this_machine(&request);
        let (head, body) = request.into_parts();
        let identity =
            if head.headers.contains_key(AUTHORIZATION) { Some(self.xds.identify(&head).await?) } else { None };
        let reach = self.debug.admit(identity.as_ref(), is_local).await?;
        match head.uri.path_and_query().and_then(|target| target.as_str().strip_prefix(debug::PREFIX)) {
            Some(page) => {
                Ok(response(StatusCode::OK, JSON, self.debug.page(reach, page.trim_start_matches('/')).await?))
            }
            None if reach == Reach::Everything => Ok(logging::answer(Request::from_parts(head, body)).await),
            None => {
                Err(Status::new(Code::PermissionDenied, "only an administrator may see or change the log's levels"))
            }
        }
    }
}

fn refusal(Status { code, message }: &Status) -> Response {
    let status = match code {
        Code::InvalidArgument => StatusCode::BAD_REQUEST,
        Code::Unauthenticated => StatusCode::UNAUTHORIZED,
        Code::PermissionDenied => StatusCode::FORBIDDEN,
        Code::NotFound => StatusCode::NOT_FOUND,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    };
    response(status, TEXT, format!("{message}\n"))
}
