//! What happened to a connection or request. It is logged when it is dropped, so however it ends it has one entry.

mod format;
mod log;
mod operators;
mod trouble;

use std::{net::SocketAddr, sync::Arc, time::Instant};

use ::http::{HeaderMap, StatusCode};
pub(crate) use format::Format;
use lateen_model::Route;
pub(crate) use log::{Log, Logs};
pub(crate) use trouble::{Reason, Trouble};

use crate::{
    config::{Entry, Site},
    connection::Session,
    http::{Head, Upload},
    upstream::{Link, Member, Upstream},
};

pub(crate) struct Record {
    pub(crate) session: Arc<Session>,
    pub(crate) entry: Entry,
    pub(crate) is_logged: bool,
    start: Instant,
    /// The client, as trusted proxies in front have reported it.
    pub(crate) remote: SocketAddr,
    pub(crate) request: Option<Arc<Head>>,
    pub(crate) upload: Option<Upload>,
    pub(crate) route: Option<(Arc<Site>, usize)>,
    pub(crate) upstream: Option<Arc<Upstream>>,
    pub(crate) member: Option<Arc<Member>>,
    pub(crate) link: Option<Arc<Link>>,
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
    pub(crate) headers: HeaderMap,
    pub(crate) length: Option<u64>,
    pub(crate) trailers: Option<HeaderMap>,
    pub(crate) at: Instant,
}

impl Record {
    pub(crate) fn new(session: Arc<Session>) -> Self {
        Self::under(session.review().0, session)
    }

    pub(crate) fn under(entry: Entry, session: Arc<Session>) -> Self {
        Self {
            remote: session.caller.remote,
            session,
            entry,
            is_logged: true,
            start: Instant::now(),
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
        if let Some(log) = &self.entry.gate.log {
            log.write(self);
        }
    }
}
