//! What a route does to a request on its way to the upstream.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use lateen_model::{Abort, Fault, Forward, HttpSettings, Route, evaluate::Router};

use super::{Call, Head, Local, edits::Edits, headers, wish};
use crate::{
    happens,
    record::{Reason, Record, Trouble},
    upstream::{Upstream, Wish},
};

/// No caller waits for a mirror, so nothing else would end a call to one that hangs.
const MIRROR_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) async fn inject(fault: &Fault, route: &Route, record: &mut Record) -> Result<(), Local> {
    if let Some(delay) = fault.delay.filter(|delay| happens(delay.share)) {
        record.aside = Some(Reason::Delayed);
        tokio::time::sleep(delay.time).await;
    }
    let Some((abort, _)) = fault.abort.filter(|(_, share)| happens(*share)) else { return Ok(()) };
    let mut answer = Local::from(Reason::Aborted.by(route.origin.clone()));
    Err(match abort {
        Abort::Http(status) => answer.with_status(status),
        Abort::Grpc(status) => {
            answer.grpc_status = Some(status);
            answer.with_status(200)
        }
    })
}

pub(super) struct Rewriter<'a> {
    pub(super) router: &'a Router,
    pub(super) route: &'a Route,
    pub(super) forward: &'a Forward,
    pub(super) leg: usize,
    pub(super) settings: &'a HttpSettings,
}

impl Rewriter<'_> {
    /// A head that is shared is copied only if the route changes it.
    pub(super) fn rewrite(&self, head: &mut Arc<Head>, record: &Record) -> Result<(), Trouble> {
        let Self { router, route, forward, leg, settings } = *self;
        let edits = Edits::new(route.edits(Some(leg)).map(|headers| &headers.request), record);
        if !edits.is_empty() {
            edits.apply(&mut Arc::make_mut(head).headers);
        }
        if let Some(timeout) = forward.timeout.filter(|timeout| settings.debug_headers && !timeout.is_zero()) {
            Arc::make_mut(head).headers.insert(headers::EXPECTED_TIMEOUT, (timeout.as_millis() as u64).into());
        }
        if let Some(authority) = forward.authority.as_ref().or(forward.legs[leg].authority.as_ref()) {
            let head = Arc::make_mut(head);
            if forward.forwarded_host {
                headers::append_item(&mut head.headers, headers::FORWARDED_HOST, head.authority.as_str());
            }
            head.authority =
                authority.parse().map_err(|error| Reason::BadRoute.by(route.origin.clone()).because(error))?;
        }
        if let Some(rewrite) = &forward.path {
            let head = Arc::make_mut(head);
            if settings.debug_headers {
                headers::set(&mut head.headers, headers::ORIGINAL_PATH, head.target.as_str());
            }
            let target = router.rewrite(rewrite, &route.matches, head.target.as_str());
            head.set_target(target).map_err(|trouble| trouble.or_by(route.origin.as_ref()))?;
        }
        Ok(())
    }
}

pub(super) fn mirror(record: &Record, head: &Arc<Head>, upstream: Arc<Upstream>, timeout: Option<Duration>) {
    let Some(counted) = upstream.count_mirror() else { return };
    let (session, head, introduction) = (record.session.clone(), head.clone(), record.reporter().introduction.clone());
    let send = move |body: Bytes| {
        tokio::spawn(async move {
            let wish = Wish { introduction: Some(&introduction), ..wish(&session, &upstream, &head) };
            let call = Call { wish, upstream, head: &head, body };
            let limit = timeout.filter(|limit| !limit.is_zero()).unwrap_or(MIRROR_TIMEOUT);
            let _ = tokio::time::timeout(limit, call.make(0)).await;
            drop(counted);
        });
    };
    match &record.upload {
        Some(upload) => upload.when_whole(send),
        None => send(Bytes::new()),
    }
}
