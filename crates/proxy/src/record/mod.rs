//! What happened to a connection or request. It is reported when it is dropped, so however it ends it has one entry.

mod attributes;
mod format;
mod operators;
mod peers;
mod trouble;

use std::{
    net::SocketAddr,
    sync::{Arc, atomic::Ordering},
    time::{Instant, SystemTime},
};

use ::http::{HeaderMap, StatusCode};
pub(crate) use format::Format;
use lateen_model::{Direction, Route};
pub(crate) use trouble::{Flags, Reason, Trouble};

use crate::{
    config::{Entry, Site},
    connection::Session,
    http::{Head, Upload, grpc},
    telemetry::{Peer, Reporter, Span},
    upstream::{Link, Member, Upstream},
};

pub(crate) struct Record {
    pub(crate) session: Arc<Session>,
    pub(crate) entry: Entry,
    pub(crate) is_logged: bool,
    /// A connection has been joined to its upstream, and counted as opened.
    pub(crate) is_relayed: bool,
    pub(crate) start: Instant,
    /// The client, as trusted proxies in front have reported it.
    pub(crate) remote: SocketAddr,
    pub(crate) request: Option<Arc<Head>>,
    /// Of the request's head as it came.
    pub(crate) head_size: u64,
    pub(crate) upload: Option<Upload>,
    pub(crate) route: Option<(Arc<Site>, usize)>,
    pub(crate) upstream: Option<Arc<Upstream>>,
    pub(crate) member: Option<Arc<Member>>,
    pub(crate) link: Option<Arc<Link>>,
    /// What the proxies on either side have said of themselves.
    pub(crate) caller: Option<Arc<Peer>>,
    pub(crate) callee: Option<Arc<Peer>>,
    pub(crate) span: Option<Box<Span>>,
    pub(crate) attempts: u32,
    pub(crate) response: Option<Answered>,
    pub(crate) trouble: Option<Trouble>,
    /// Something that happened beside what decided the outcome.
    pub(crate) aside: Option<Reason>,
    pub(crate) received: u64,
    pub(crate) sent: u64,
}

pub(crate) struct Answered {
    pub(crate) status: StatusCode,
    /// Empty unless something reads them, as are the trailers.
    pub(crate) headers: HeaderMap,
    pub(crate) head_size: u64,
    pub(crate) grpc_status: Option<u8>,
    pub(crate) length: Option<u64>,
    pub(crate) trailers: Option<HeaderMap>,
    pub(crate) at: Instant,
}

impl Answered {
    fn grpc_status_or_implied(&self) -> u8 {
        self.grpc_status.unwrap_or_else(|| grpc::status_for_http(self.status.as_u16()))
    }
}

impl Record {
    pub(crate) fn new(session: Arc<Session>) -> Self {
        Self::under(session.review().0, session)
    }

    pub(crate) fn under(entry: Entry, session: Arc<Session>) -> Self {
        if entry.gate.listener.direction == Direction::Inbound {
            session.shared.arrivals.fetch_add(1, Ordering::Relaxed);
        }
        Self {
            remote: session.caller.remote,
            caller: session.caller.introduced.clone(),
            session,
            entry,
            is_logged: true,
            is_relayed: false,
            start: Instant::now(),
            head_size: 0,
            callee: None,
            span: None,
            request: None,
            upload: None,
            route: None,
            upstream: None,
            member: None,
            link: None,
            attempts: 0,
            response: None,
            trouble: None,
            aside: None,
            received: 0,
            sent: 0,
        }
    }

    pub(crate) fn route(&self) -> Option<&Route> {
        self.route.as_ref().and_then(|(site, position)| site.router.host().routes.get(*position))
    }

    pub(crate) fn reporter(&self) -> &Arc<Reporter> {
        &self.entry.gate.reporter
    }

    pub(crate) fn needs_response_headers(&self) -> bool {
        self.reporter().reads_headers() || self.session.shared.telemetry.tap.is_on()
    }

    pub(crate) fn start_time(&self) -> SystemTime {
        SystemTime::now() - self.start.elapsed()
    }

    /// 0 without a response.
    pub(crate) fn status(&self) -> u16 {
        self.response.as_ref().map_or(0, |response| response.status.as_u16())
    }

    /// Every gRPC call has one, and no other request.
    pub(crate) fn grpc_outcome(&self) -> Option<u8> {
        let status = || self.response.as_ref().map_or(grpc::status_for_http(0), Answered::grpc_status_or_implied);
        self.request.as_ref()?.is_grpc().then(status)
    }

    pub(crate) fn flags(&self) -> Flags {
        Flags([self.aside, self.trouble.as_ref().map(Trouble::reason)])
    }

    fn code_details(&self) -> Option<String> {
        self.request.as_ref().map(|_| self.trouble.as_ref().map_or_else(|| "via_upstream".into(), Trouble::to_string))
    }

    fn transport_failure(&self) -> Option<&str> {
        self.trouble.as_ref().filter(|trouble| trouble.reason() == Reason::ConnectFailed)?.cause()
    }

    pub(crate) fn bytes_received(&self) -> u64 {
        self.received + self.upload.as_ref().map_or(0, Upload::received)
    }

    pub(crate) fn request_size(&self) -> u64 {
        self.head_size + self.bytes_received()
    }

    pub(crate) fn response_size(&self) -> u64 {
        self.response.as_ref().map_or(0, |response| response.head_size) + self.sent
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        if !self.is_logged {
            return;
        }
        if self.request.is_some() && self.response.is_none() {
            self.trouble = Some(Reason::CallerLeft.into());
        }
        if let Some(trouble) = &self.trouble {
            tracing::debug!(source = %self.session.caller.source, destination = %self.session.caller.destination, "{trouble}");
        }
        self.session.shared.telemetry.tap.publish(self);
        self.reporter().report(self);
    }
}
