//! A mutual TLS connection whose CONNECT streams each stand for a connection: HBONE, or another native proxy's tunnel.
//!
//! Each stream is admitted by itself, under the configuration of that moment.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use ::http::{Method, Request, Response, StatusCode};
use bytes::Bytes;
use h2::{RecvStream, server::SendResponse};
use lateen_model::{
    Binding, Inspection,
    evaluate::{Announced, Opening},
};

use super::{Caller, Secured, Session, Standing, handle, opening};
use crate::{
    Shared,
    config::{Found, Gate},
    http,
    io::{Carried, Pipe},
    tcp,
    telemetry::{Acquaintance, Spelling},
    tls::Sources,
};

/// Makes a new session's first review a full one.
const NEVER_REVIEWED: u64 = 0;

/// Where a carrier's streams may go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    /// The address that the carrier itself came to.
    Dialled,
    /// Any port of the sidecar's own workload.
    Workload,
    /// Whatever the waypoint has a listener for.
    Waypoint,
}

pub(super) struct Carrier {
    shared: Arc<Shared>,
    caller: Caller,
    secured: Arc<Secured>,
    reach: Reach,
    acquaintance: Acquaintance,
}

impl Carrier {
    pub(super) fn new(shared: Arc<Shared>, caller: Caller, secured: Arc<Secured>, reach: Reach) -> Self {
        Self { shared, caller, secured, reach, acquaintance: Acquaintance::default() }
    }

    pub(super) async fn serve(self, pipe: Pipe) {
        let this = Arc::new(self);
        let mut trust = this.secured.trust;
        let outdated = this.shared.until(|| {
            let config = this.shared.config();
            let sources = Sources { shared: &this.shared, config: &config };
            config.is_draining
                || std::mem::replace(&mut trust, config.trust) != config.trust
                    && this.secured.standing(sources, &this.secured.settings) != Standing::Current
        });
        let terms = http::Terms { is_trusted: true, idle_timeout: None::<Duration> };
        let is_expired = || this.secured.has_expired();
        http::serve_streams(pipe, terms, outdated, is_expired, |request, respond| {
            this.clone().stream(request, respond)
        })
        .await;
    }

    /// Says whether the stream was answered.
    async fn stream(self: Arc<Self>, request: Request<RecvStream>, mut respond: SendResponse<Bytes>) -> bool {
        let admitted = self.destination(&request).and_then(|destination| {
            let Found::Loaded(gate) = self.shared.config().gate(&self.caller.socket, destination) else {
                return Err(StatusCode::SERVICE_UNAVAILABLE);
            };
            (gate.listener.binding != Binding::Tunnel).then_some((gate, destination)).ok_or(StatusCode::NOT_FOUND)
        });
        let mut response = Response::new(());
        *response.status_mut() = admitted.as_ref().err().copied().unwrap_or(StatusCode::OK);
        if let Ok((gate, _)) = &admitted {
            gate.reporter.introduction.add_to(response.headers_mut(), Spelling::Baggage);
        }
        let Ok(send) = respond.send_response(response, admitted.is_err()) else { return false };
        if let Ok((gate, destination)) = admitted {
            let introduced = self.acquaintance.read_baggage(request.headers());
            let caller = Caller { destination, introduced, ..self.caller.clone() };
            self.carry(Carried { send, receive: request.into_body(), _hold: None }.into(), gate, caller).await;
        }
        true
    }

    fn destination(&self, request: &Request<RecvStream>) -> Result<SocketAddr, StatusCode> {
        if request.method() != Method::CONNECT {
            return Err(StatusCode::METHOD_NOT_ALLOWED);
        }
        if self.reach == Reach::Dialled {
            return Ok(self.caller.destination);
        }
        let named = request.uri().authority().and_then(|authority| authority.as_str().parse::<SocketAddr>().ok());
        let named = named.ok_or(StatusCode::BAD_REQUEST)?;
        let options = &self.shared.options;
        let is_own = options.addresses.contains(&named.ip()) && Some(named.port()) != options.hbone_port;
        (is_own || self.reach == Reach::Waypoint)
            .then_some(SocketAddr::new(named.ip(), named.port()))
            .ok_or(StatusCode::FORBIDDEN)
    }

    /// What a waypoint is sent is what an application would send its sidecar.
    async fn carry_onward(&self, mut pipe: Pipe, gate: Arc<Gate>, caller: Caller) {
        let session = |opening| {
            let caller = Caller { opening, ..caller.clone() };
            let entry = gate.clone().entry(caller.arrival());
            Session::new(self.shared.clone(), caller, Some(self.secured.clone()), entry, NEVER_REVIEWED)
        };
        let inspection = gate.listener.inspection_of(caller.destination.port());
        let chosen =
            match Box::pin(opening::inspect(&mut pipe, &gate.listener, inspection, || session(Opening::Other))).await {
                Ok(opening::Inspected::Opening(opening)) => session(opening),
                Ok(opening::Inspected::Greeted(opened)) => return Box::pin(opened.relay(pipe)).await,
                Err(_) => return,
            };
        drop((gate, caller));
        handle(chosen, pipe).await;
    }

    async fn carry(&self, mut pipe: Pipe, gate: Arc<Gate>, caller: Caller) {
        if self.reach == Reach::Waypoint {
            return Box::pin(self.carry_onward(pipe, gate, caller)).await;
        }
        let session = |announced| {
            let opening = Opening::Tls { server_name: caller.opening.server_name().map(Into::into), announced };
            let caller = Caller { opening, ..caller.clone() };
            let entry = gate.clone().entry(caller.arrival());
            Session::new(self.shared.clone(), caller, Some(self.secured.clone()), entry, NEVER_REVIEWED)
        };
        let mut chosen = session(Some(Announced::Tcp));
        // HBONE does not say what it carries.
        if self.reach == Reach::Workload && !chosen.is_http && session(Some(Announced::Http)).is_http {
            let inspection = Inspection { tls: false, http: true };
            match Box::pin(opening::inspect(&mut pipe, &gate.listener, inspection, || chosen.clone())).await {
                Ok(opening::Inspected::Opening(Opening::Http)) => chosen = session(Some(Announced::Http)),
                Ok(opening::Inspected::Opening(_)) => {}
                Ok(opening::Inspected::Greeted(opened)) => return Box::pin(tcp::Opened::relay(opened, pipe)).await,
                Err(_) => return,
            }
        }
        drop((gate, caller));
        handle(chosen, pipe).await;
    }
}
