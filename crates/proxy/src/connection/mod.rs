//! From an accepted socket to the handler of its chain.

mod carrier;
mod opening;
mod session;

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use carrier::Reach;
use lateen_model::{
    Binding, Direction, Text,
    evaluate::{Arrival, Opening},
};
pub(crate) use session::{Secured, Session, Standing};

use crate::{
    Shared,
    config::{self, Entry},
    http,
    io::Pipe,
    tcp,
    telemetry::Peer,
    tls,
    wire::alpn,
};

/// For a PROXY header, a TLS handshake and the start of HTTP/2, each.
pub(crate) const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub(crate) struct Caller {
    /// The name of the listener that accepted it.
    socket: Text,
    pub(crate) source: SocketAddr,
    /// The source, or the client that a PROXY header names.
    pub(crate) remote: SocketAddr,
    pub(crate) destination: SocketAddr,
    pub(crate) opening: Opening,
    /// What its proxy said of itself as it connected.
    pub(crate) introduced: Option<Arc<Peer>>,
}

impl Caller {
    pub(crate) fn new(socket: Text, source: SocketAddr, destination: SocketAddr) -> Self {
        Self { socket, source, remote: source, destination, opening: Opening::Other, introduced: None }
    }

    fn arrival(&self) -> Arrival<'_> {
        Arrival { destination: self.destination, opening: &self.opening }
    }
}

enum Admitted {
    Plain(Arc<Session>, Pipe),
    /// The upstream spoke before the caller did.
    Greeted(Box<tcp::Opened>, Pipe),
    Carrier(carrier::Carrier, Pipe),
}

/// What lasts as long as the connection is boxed apart from what does not, to keep an idle one small.
pub(crate) async fn serve(shared: Arc<Shared>, pipe: Pipe, caller: Caller) {
    let (source, destination) = (caller.source, caller.destination);
    match Box::pin(admit(shared, pipe, caller)).await {
        Ok(Admitted::Plain(session, pipe)) => handle(session, pipe).await,
        Ok(Admitted::Greeted(opened, pipe)) => Box::pin(opened.relay(pipe)).await,
        Ok(Admitted::Carrier(carrier, pipe)) => Box::pin(carrier.serve(pipe)).await,
        Err(error) => tracing::debug!(%source, %destination, %error, "a connection was not admitted"),
    }
}

async fn handle(session: Arc<Session>, pipe: Pipe) {
    if session.is_http {
        Box::pin(http::serve(session, pipe)).await;
    } else if let Some(opened) = Box::pin(tcp::open(session)).await {
        Box::pin(opened.relay(pipe)).await;
    }
}

async fn admit(shared: Arc<Shared>, mut pipe: Pipe, mut caller: Caller) -> io::Result<Admitted> {
    let (gate, config) = config::load(&shared, |config| config.gate(&caller.socket, caller.destination)).await?;
    let gate = gate.ok_or_else(|| io::Error::other("the listener is gone"))?;
    let (admission, trust, mesh_tls) =
        (config.admission, config.trust, config.local.as_ref().and_then(|it| it.mesh_tls.clone()));
    let is_tunnel = config.is_tunnel(&caller.socket);
    drop(config);
    let listener = &gate.listener;
    let secure = async |pipe, settings: Arc<_>, protocols| {
        let handshake = tokio::time::timeout(HANDSHAKE_TIMEOUT, tls::accept(&*shared, pipe, &settings, protocols));
        let (pipe, handshake) = handshake.await??;
        io::Result::Ok((pipe, Arc::new(Secured { handshake, settings, trust, description: Default::default() })))
    };

    let is_sidecars = matches!(listener.binding, Binding::Capture { .. }) && listener.direction == Direction::Inbound;
    let reach = match is_sidecars && shared.options.hbone_port == Some(caller.destination.port()) {
        true => Some(Reach::Workload),
        false => is_tunnel.then_some(Reach::Waypoint),
    };
    if let Some(reach) = reach {
        let settings = mesh_tls.ok_or_else(|| io::Error::other("the proxy has no settings for mutual TLS"))?;
        let (pipe, secured) = secure(pipe, settings, &[alpn::HTTP2][..]).await?;
        return Ok(Admitted::Carrier(carrier::Carrier::new(shared, caller, secured, reach), pipe));
    }
    if listener.proxy_protocol {
        caller.remote = opening::proxy_header(&mut pipe).await?.unwrap_or(caller.source);
    }
    let inspection = listener.inspection_of(caller.destination.port());
    let silent = || Session::new(shared.clone(), caller.clone(), None, gate.clone().entry(caller.arrival()), admission);
    caller.opening = match opening::inspect(&mut pipe, listener, inspection, silent).await? {
        opening::Inspected::Opening(opening) => opening,
        opening::Inspected::Greeted(opened) => return Ok(Admitted::Greeted(opened, pipe)),
    };

    let entry = gate.entry(caller.arrival());
    let Some(settings) = entry.chain().tls.clone() else {
        return Ok(Admitted::Plain(Session::new(shared, caller, None, entry, admission), pipe));
    };
    let (mut pipe, secured) = secure(pipe, settings, protocols(&entry)).await?;
    if secured.handshake.protocol == Some(alpn::PEER_EXCHANGE) {
        caller.introduced = entry.gate.reporter.introduction.exchange(&mut pipe).await?;
    }
    Ok(match secured.handshake.protocol {
        Some(alpn::TUNNEL) => Admitted::Carrier(carrier::Carrier::new(shared, caller, secured, Reach::Dialled), pipe),
        _ => Admitted::Plain(Session::new(shared, caller, Some(secured), entry, admission), pipe),
    })
}

/// Requests can share a connection only if they are parsed here. A relay must be given what the application sent.
fn protocols(entry: &Entry) -> &'static [&'static [u8]] {
    match entry.chain().tls.as_deref().is_some_and(session::is_mesh) {
        true if entry.http().is_some() => &[alpn::SHARED_HTTP1, alpn::TUNNEL, alpn::HTTP2, alpn::HTTP1],
        true => &[alpn::TUNNEL, alpn::PEER_EXCHANGE, alpn::HTTP2, alpn::HTTP1],
        false => &[alpn::HTTP2, alpn::HTTP1],
    }
}
