//! One discovery stream: carries messages between the wire, the protocol's state machine and the control plane.

use std::pin::pin;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bytes::{Buf, Bytes};
use h2::server::SendResponse;
use lateen_proto::envoy::config::core::v3 as wire;
use prost::Message;
use tokio::time::{Instant, sleep_until, timeout};

use super::connection::Stopping;
use super::feed::Latest;
use super::metrics::{Counted, labels};
use super::{Event, Feed, Peer, Server, StreamId, Uptake, debug};
use crate::grpc::{self, Code, Frame, Reader, Status};
use crate::protocol::{Demand, MAX_REQUEST_BYTES, Request, Session};
use crate::{Node, ResourceType, Table, Variant};

const FIRST_REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) async fn serve(
    server: Server,
    variant: Variant,
    body: h2::RecvStream,
    mut respond: SendResponse<Frame>,
    peer: Peer,
    mut stopping: Stopping,
) {
    let Ok(mut responses) = respond.send_response(grpc::response_head(), false) else { return };
    let mut requests = Reader::new(body, MAX_REQUEST_BYTES);
    let address = peer.address;
    let run = async {
        let first = timeout(FIRST_REQUEST_TIMEOUT, requests.next()).await;
        let first = first.map_err(|_| Status::new(Code::DeadlineExceeded, "no request came"))??;
        let Some(first) = first else { return Ok(()) };
        if let Some(debugger) = &server.services.debugger
            && Request::parse(variant, &first)?.is_debug()
        {
            return Box::pin(debug::serve(&**debugger, variant, &peer, first, &mut requests, &mut responses)).await;
        }
        let mut stream = Stream::open(server, variant, peer, first)?;
        stream.run(&mut requests, &mut responses).await
    };
    let outcome = tokio::select! {
        biased;
        _ = stopping.changed() => Err(Status::new(Code::Unavailable, "the server is shutting down")),
        outcome = run => outcome,
    };
    let status = outcome.err().unwrap_or_else(|| Status::new(Code::Ok, ""));
    match status.code {
        Code::Ok | Code::Unavailable => tracing::debug!(%address, %status, "an xDS stream ended"),
        _ => tracing::warn!(%address, %status, "ended an xDS stream"),
    }
    // This fails only if the client has already gone.
    let _ = responses.send_trailers(status.to_trailers());
}

struct Stream {
    server: Server,
    id: StreamId,
    variant: Variant,
    session: Session,
    feed: Feed,
    may_have_secrets: bool,
    /// What the roster says.
    trust_bundle: Uptake,
    /// How many receipts went with the view that the session has, and how many are honoured.
    receipts: u64,
    honoured: u64,
    /// When the latest change came, and the earliest that the client has yet to accept.
    changed_at: Option<std::time::Instant>,
    unaccepted: Option<std::time::Instant>,
    _counted: Counted,
}

impl Stream {
    fn open(server: Server, variant: Variant, peer: Peer, first: Bytes) -> Result<Self, Status> {
        let request = Request::parse(variant, &first)?;
        let node = request.node.ok_or_else(|| Status::new(Code::InvalidArgument, "the first request has no node"))?;
        let node = Node::from(wire::Node::decode(node)?);
        let mut stream = Self {
            id: StreamId(server.shared.next_stream.fetch_add(1, Ordering::Relaxed)),
            variant,
            session: Session::new(variant),
            feed: Feed::default(),
            may_have_secrets: peer.identity.is_some(),
            trust_bundle: Uptake::Unsubscribed,
            receipts: 0,
            honoured: 0,
            changed_at: None,
            unaccepted: None,
            _counted: Counted::new(&server.shared.metrics.streams),
            server,
        };
        stream.server.shared.roster.add(stream.id, &node.id, peer.identity.clone());
        stream.report(Event::Opened { stream: stream.id, node, peer, feed: stream.feed.clone() });
        stream.receive(request)?;
        Ok(stream)
    }

    async fn run(&mut self, requests: &mut Reader, responses: &mut h2::SendStream<Frame>) -> Result<(), Status> {
        let mut feed = self.feed.0.subscribe();
        feed.mark_changed();
        let mut writing = None;
        let mut timer = pin!(sleep_until(Instant::now()));
        let mut deadline = None;
        loop {
            tokio::select! {
                biased;
                Some(_) = async { Some(writing.as_mut()?.await) } => writing = None,
                Ok(()) = feed.changed() => {
                    let latest = feed.borrow_and_update().clone();
                    self.update(latest)?;
                }
                request = requests.next() => match request? {
                    Some(request) => self.receive(Request::parse(self.variant, &request)?)?,
                    None => return Ok(()),
                },
                () = &mut timer, if deadline.is_some() => {}
            }
            while let Some(Demand { kind, names, serial }) = self.session.next_demand() {
                self.report(Event::Demand { stream: self.id, kind, names, serial });
            }
            // One response at a time: the next is worked out when the connection can take it.
            let (now, metrics) = (Instant::now(), &self.server.shared.metrics);
            if writing.is_none()
                && let Some(response) = self.session.poll(now)
            {
                metrics.push_time.get_or_create(&labels(response.kind)).observe(now.elapsed().as_secs_f64());
                metrics.push_size.get_or_create(&labels(response.kind)).observe(response.remaining() as f64);
                metrics.pushes[response.kind].inc();
                metrics.sent_bytes[response.kind].inc_by(response.remaining() as u64);
                writing = Some(grpc::send(responses, response)?);
            }
            if let Some(since) = self.unaccepted.take_if(|_| self.session.has_accepted_view(now)) {
                metrics.convergence_time.observe(since.elapsed().as_secs_f64());
            }
            if self.honoured < self.receipts && self.session.has_accepted_view(Instant::now()) {
                self.honoured = self.receipts;
                self.feed.honour(self.honoured);
            }
            self.feed.stand(self.session.standings());
            let uptake = self.session.uptake(ResourceType::TrustBundle);
            if std::mem::replace(&mut self.trust_bundle, uptake) != uptake {
                self.server.shared.roster.update(self.id, uptake);
            }
            deadline = self.session.deadline().filter(|_| writing.is_none());
            if let Some(deadline) = deadline {
                timer.as_mut().reset(deadline);
            }
        }
    }

    fn update(&mut self, Latest { mut published, refusal, receipts, changed_at, .. }: Latest) -> Result<(), Status> {
        if std::mem::replace(&mut self.changed_at, changed_at) != changed_at {
            self.unaccepted = self.unaccepted.or(changed_at);
        }
        self.receipts = receipts;
        if !self.may_have_secrets {
            published.view = published.view.map(|view| view.with(ResourceType::Secret, Table::default()));
        }
        self.session.publish(published);
        refusal.map_or(Ok(()), Err)
    }

    fn receive(&mut self, request: Request<'_>) -> Result<(), Status> {
        self.session.receive(&request)?;
        if let (Some(kind), Some(message)) = (request.kind, request.rejection) {
            self.server.shared.metrics.rejects[kind].inc();
            self.report(Event::Rejected { stream: self.id, kind, message });
        }
        Ok(())
    }

    fn report(&self, event: Event) {
        (self.server.shared.report)(event);
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.feed.honour(u64::MAX);
        self.server.shared.roster.remove(self.id);
        self.report(Event::Closed { stream: self.id });
    }
}
