//! Looking at a connection's first bytes, without stalling a caller that waits for the server to speak.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use lateen_model::{
    Direction, HttpServer, Inspection, Listener, Routes, UpstreamId,
    evaluate::{Arrival, Opening},
};
use tokio::time::{sleep, timeout};

use super::{HANDSHAKE_TIMEOUT, Session};
use crate::{
    after, idle_limit,
    io::Pipe,
    tcp,
    wire::{Parsed, proxy_protocol, sniff::sniff},
};

/// After so much silence the upstream is dialled, in case it is to speak first. A caller in the mesh may be slow to
/// start its handshake, and must not be greeted in plaintext, so it is given longer.
const OUTBOUND_SILENCE: Duration = Duration::from_millis(50);
const INBOUND_SILENCE: Duration = Duration::from_millis(300);
const GREETING_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) enum Inspected {
    Opening(Opening),
    Greeted(Box<tcp::Opened>),
}

pub(super) async fn proxy_header(pipe: &mut Pipe) -> io::Result<Option<SocketAddr>> {
    let header = timeout(HANDSHAKE_TIMEOUT, peek_until(pipe, proxy_protocol::parse)).await??.flatten();
    let header = header.ok_or_else(|| io::Error::other("the connection does not start with a PROXY header"))?;
    pipe.skip(header.length);
    Ok(header.source)
}

/// `silent` gives the session that the connection would have if the caller said nothing.
pub(super) async fn inspect(
    pipe: &mut Pipe,
    listener: &Listener,
    inspection: Inspection,
    silent: impl FnOnce() -> Arc<Session>,
) -> io::Result<Inspected> {
    if inspection == Inspection::default() {
        return Ok(Inspected::Opening(Opening::Other));
    }
    let inspected = async {
        if pipe.peeked().is_empty() {
            let is_own = listener.direction == Direction::Outbound;
            tokio::select! {
                biased;
                // A caller that leaves without a word, as a health check does, has asked for no upstream.
                more = pipe.peek() => more?.then_some(()).ok_or(io::ErrorKind::UnexpectedEof)?,
                Some(opened) = greeting(if is_own { OUTBOUND_SILENCE } else { INBOUND_SILENCE }, silent) => {
                    return Ok(Inspected::Greeted(opened));
                }
            }
        }
        let opening = timeout(HANDSHAKE_TIMEOUT, peek_until(pipe, |bytes| sniff(bytes, inspection))).await;
        Ok(Inspected::Opening(opening.unwrap_or(Ok(None))?.unwrap_or_default()))
    };
    tokio::select! {
        biased;
        inspected = inspected => inspected,
        () = after(listener.sniff_timeout) => Ok(Inspected::Opening(Opening::Other)),
        () = after(idle_limit(None)) => Err(io::ErrorKind::TimedOut.into()),
    }
}

async fn greeting(silence: Duration, silent: impl FnOnce() -> Arc<Session>) -> Option<Box<tcp::Opened>> {
    sleep(silence).await;
    let session = Some(silent()).filter(|session| !is_for_http_service(session))?;
    Box::pin(timeout(GREETING_TIMEOUT, tcp::await_greeting(session))).await.ok()?
}

/// A port that is declared as HTTP is sniffed only for the sake of other addresses. Its services never speak first.
fn is_for_http_service(session: &Session) -> bool {
    let (entry, destination) = (session.review().0, session.caller.destination);
    let passes = entry.relays_only_to(&UpstreamId::Passthrough);
    let for_http = entry.gate.entry(Arrival { destination, opening: &Opening::Http });
    let Some(HttpServer { routes: Routes::Table(table), .. }) = for_http.http() else { return false };
    passes && session.shared.config().lists_address(table, destination.ip())
}

/// Gives `None` if the stream ends first.
async fn peek_until<T>(pipe: &mut Pipe, parse: impl Fn(&[u8]) -> Parsed<T>) -> io::Result<Option<T>> {
    loop {
        if let Parsed::Done(value) = parse(pipe.peeked()) {
            return Ok(Some(value));
        }
        if !pipe.peek().await? {
            return Ok(None);
        }
    }
}
