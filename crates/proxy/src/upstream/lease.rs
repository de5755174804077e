//! One call to the member that was picked for it.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use ::http::{Method, Request, Response, StatusCode, Version, header};
use lateen_model::{HttpVersion, Tunnel};
use tokio::sync::OwnedSemaphorePermit;

use super::{
    Link, Member, Outcome, Upstream, Wish,
    dial::{Dial, Purpose},
    http1::{Download, Http1},
    http2::Seat,
    lane::Connection,
    limits::Counted,
};
use crate::{
    http::{Added, Body, Head},
    io::{Carried, Pipe},
    record::{Reason, Trouble},
    telemetry::{Peer, Spelling, take_headers},
    wire::alpn,
};

/// A call that the peer cannot have acted on is moved to another connection, up to so many times.
const MAX_REDIALS: usize = 3;

/// It counts toward the member's load and the upstream's limits until it is dropped.
pub(crate) struct Lease {
    upstream: Arc<Upstream>,
    pub(crate) member: Arc<Member>,
    request: Option<Counted>,
    connection: Option<OwnedSemaphorePermit>,
    seat: Option<Seat>,
}

pub(crate) struct Stream {
    pub(crate) pipe: Pipe,
    pub(crate) link: Arc<Link>,
    pub(crate) peer: Option<Arc<Peer>>,
    pub(crate) hold: Lease,
}

pub(crate) struct Sending<'a, F> {
    pub(crate) head: &'a Head,
    /// Added to the head's.
    pub(crate) attempt_count: Option<u32>,
    /// Gives the body from its start, if that is still possible.
    pub(crate) body: F,
}

pub(crate) struct Sent {
    pub(crate) response: Response<Body>,
    pub(crate) link: Arc<Link>,
    /// After `101 Switching Protocols`.
    pub(crate) upgraded: Option<Pipe>,
    pub(crate) peer: Option<Arc<Peer>>,
}

impl Sent {
    fn new(mut response: Response<Body>, link: Arc<Link>, upgraded: Option<Pipe>, dial: &Dial) -> Self {
        let said = take_headers(response.headers_mut()).filter(|_| dial.reaches_proxy());
        let peer = said.and_then(|said| link.acquaintance.read_metadata(&said)).or_else(|| link.native_peer().cloned());
        Self { response, link, upgraded, peer }
    }
}

impl Link {
    /// A native proxy that has answered remembers this one, so neither need say any more.
    fn native_peer(&self) -> Option<&Arc<Peer>> {
        self.acquaintance.known().filter(|_| self.protocol() == Some(alpn::SHARED_HTTP1))
    }
}

impl Lease {
    pub(super) fn new(upstream: Arc<Upstream>, member: Arc<Member>) -> Self {
        member.active.fetch_add(1, Relaxed);
        Self { upstream, member, request: None, connection: None, seat: None }
    }

    pub(crate) fn note(&self, outcome: Outcome) {
        self.upstream.note(&self.member, outcome);
    }

    pub(crate) async fn send(
        &mut self,
        wish: &Wish<'_>,
        Sending { head, attempt_count, mut body }: Sending<'_, impl FnMut() -> Option<Body>>,
    ) -> Result<Sent, Trouble> {
        let spec = &*self.upstream.spec;
        let purpose = match spec.http {
            _ if head.is_upgrade => Purpose::Upgrade,
            _ if wish.needs_http2 => Purpose::Http2,
            HttpVersion::Http2 => Purpose::Http2,
            HttpVersion::SameAsCaller if head.version == Version::HTTP_2 => Purpose::Http2,
            HttpVersion::Http1 | HttpVersion::SameAsCaller => Purpose::Http1,
        };
        self.request = Some(self.upstream.count_request()?);
        if purpose != Purpose::Http2 {
            self.connection = self.upstream.count_connection(true).await?;
        }
        let dial = Dial::new(spec, &self.member, wish, purpose);
        let lane = self.member.lanes.get(&dial.manner);
        let introduction = wish.introduction.filter(|_| dial.reaches_proxy());
        let added =
            |link: &Link| Added { attempt_count, introduction: introduction.filter(|_| link.native_peer().is_none()) };
        let mut trouble = None;
        for _ in 0..=MAX_REDIALS {
            let connection = lane.connection(&dial, head.method.is_safe()).await?;
            let Some(body) = body() else { break };
            let was_idle = matches!(connection, Connection::Reused(_));
            let connection = match connection {
                Connection::Shared(seat) => match seat.send(head.to_http2(added(seat.link()), body)?).await {
                    Ok(response) => {
                        let link = seat.link().clone();
                        self.seat = Some(seat);
                        return Ok(Sent::new(response, link, None, &dial));
                    }
                    Err(error) if is_unprocessed(&error) => {
                        trouble = Some(error);
                        continue;
                    }
                    Err(error) => return Err(error),
                },
                Connection::Reused(connection) => connection,
                Connection::Fresh(pipe, link) => Box::pin(Http1::start(pipe, link, spec.preserve_header_case)).await?,
            };
            let link = connection.link.clone();
            match connection.send(head.to_http1(added(&link), body)).await {
                Ok((response, connection)) if response.status() == StatusCode::SWITCHING_PROTOCOLS => {
                    if !head.is_upgrade {
                        return Err(Trouble::from(Reason::BadResponse).because("an upgrade that was not asked for"));
                    }
                    let upgraded = Some(connection.into_pipe().await);
                    return Ok(Sent::new(response.map(|_| Body::Empty), link, upgraded, &dial));
                }
                Ok((response, connection)) => {
                    let response = response.map(|body| Download::body(body, connection, lane));
                    return Ok(Sent::new(response, link, None, &dial));
                }
                Err(error) if was_idle && matches!(error.reason(), Reason::Unsent | Reason::Reset) => {
                    lane.distrust_idle();
                    if !is_unprocessed(&error) && !head.method.is_safe() {
                        return Err(error);
                    }
                    trouble = Some(error);
                }
                Err(error) => return Err(error),
            }
        }
        Err(trouble.unwrap_or_else(|| Reason::Reset.into()))
    }

    pub(crate) async fn open(mut self, wish: &Wish<'_>, tunnel: Option<&Tunnel>) -> Result<Stream, Trouble> {
        self.connection = self.upstream.count_connection(false).await?;
        let opened = self.open_pipe(wish, tunnel).await;
        self.note(if opened.is_ok() { Outcome::Answered(200) } else { Outcome::Failed });
        let (pipe, link, peer);
        (pipe, link, peer, self.seat) = opened?;
        Ok(Stream { pipe, link, peer, hold: self })
    }

    async fn open_pipe(
        &self,
        wish: &Wish<'_>,
        tunnel: Option<&Tunnel>,
    ) -> Result<(Pipe, Arc<Link>, Option<Arc<Peer>>, Option<Seat>), Trouble> {
        let spec = &*self.upstream.spec;
        let purpose = match tunnel {
            None => Purpose::Stream,
            Some(_) if spec.http == HttpVersion::Http2 => Purpose::Http2,
            Some(_) => Purpose::Upgrade,
        };
        let dial = Dial::new(spec, &self.member, wish, purpose);
        let lane = self.member.lanes.get(&dial.manner);
        let failed = |cause: &dyn std::fmt::Display| Reason::ConnectFailed.by(spec.origin.clone()).because(cause);
        let (authority, is_post) = tunnel.map_or(("peer", false), |tunnel| (&tunnel.authority, tunnel.post));
        let mut redials = 0..MAX_REDIALS;
        loop {
            match lane.connection(&dial, true).await? {
                Connection::Shared(seat) => {
                    let uri = if is_post { format!("http://{authority}/") } else { authority.into() };
                    let head = Request::builder().method(if is_post { Method::POST } else { Method::CONNECT }).uri(uri);
                    let mut head = head.body(()).map_err(|error| failed(&error))?;
                    let introduction = wish.introduction.filter(|_| dial.is_in_mesh());
                    introduction.inspect(|it| it.add_to(head.headers_mut(), Spelling::Baggage));
                    match seat.open(head).await {
                        Ok((response, send)) if response.status().is_success() => {
                            let peer =
                                introduction.and_then(|_| seat.link().acquaintance.read_baggage(response.headers()));
                            let pipe = Carried { send, receive: response.into_body(), _hold: None }.into();
                            return Ok((pipe, seat.link().clone(), peer, Some(seat)));
                        }
                        Ok((response, _)) => return Err(failed(&response.status())),
                        // Nothing of the caller's has been sent yet.
                        Err(_) if redials.next().is_some() => {}
                        Err(error) => return Err(error),
                    }
                }
                Connection::Fresh(mut pipe, link) if tunnel.is_none() => {
                    let peer = match wish.introduction.filter(|_| link.protocol() == Some(alpn::PEER_EXCHANGE)) {
                        Some(introduction) => introduction.exchange(&mut pipe).await.map_err(|error| failed(&error))?,
                        None => None,
                    };
                    return Ok((pipe, link, peer, None));
                }
                Connection::Fresh(..) if is_post => return Err(failed(&"a tunnel by POST needs an HTTP/2 port")),
                Connection::Fresh(pipe, link) => {
                    let connection = Http1::start(pipe, link.clone(), false).await?;
                    let pipe = Box::pin(tunnel_through(connection, authority)).await;
                    return Ok((pipe.map_err(|cause| failed(&cause))?, link, None, None));
                }
                Connection::Reused(_) => {}
            }
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.member.active.fetch_sub(1, Relaxed);
    }
}

fn is_unprocessed(trouble: &Trouble) -> bool {
    matches!(trouble.reason(), Reason::Unsent | Reason::Refused)
}

async fn tunnel_through(connection: Box<Http1>, authority: &str) -> std::io::Result<Pipe> {
    let request = Request::connect(authority).header(header::HOST, authority).body(Body::Empty);
    let (response, connection) = connection.send(request.map_err(std::io::Error::other)?).await?;
    match response.status() {
        status if status.is_success() => Ok(connection.into_pipe().await),
        status => Err(std::io::Error::other(status.to_string())),
    }
}
